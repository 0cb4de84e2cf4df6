//! Which variables are bound at the point that is being scheduled.

use std::collections::BTreeSet;

use super::filters;
use crate::outcome::Place;
use crate::tree::{Action, Body, Pattern, Program, Query, Slot, Step, Term};

/// A variable that is needed and has no value. `None` is a `_`.
pub(super) struct Unbound(pub Option<Slot>, pub Place);

pub(super) type Result<T> = std::result::Result<T, Unbound>;

pub(super) struct Scheduler<'a> {
    pub program: &'a Program,
    /// The name of each slot.
    pub names: &'a mut Vec<String>,
    pub bound: BTreeSet<Slot>,
    /// The variables of the bodies around this point. A nested body shares these, and so waits for
    /// them. All its others are its own.
    pub shared: BTreeSet<Slot>,
    /// The steps of the current query so far.
    pub steps: Vec<Step>,
    /// Where the current statement is.
    pub place: Place,
}

impl Scheduler<'_> {
    pub fn emit(&mut self, action: Action) {
        let place = self.place.clone();
        self.steps.push(Step { place, action });
    }

    /// Returns a new slot, which the caller must bind.
    pub fn temporary(&mut self) -> Slot {
        self.names.push(String::new());
        self.bound.insert(self.names.len() - 1);
        self.names.len() - 1
    }

    /// Evaluates `term` at this point, and returns the variable that holds it.
    pub fn store(&mut self, term: Term<Query>) -> Term<Query> {
        let slot = self.temporary();
        self.emit(Action::Match(term, Pattern::Bind(slot)));
        Term::Variable(slot)
    }

    /// Succeeds if all the variables of `term` are bound.
    pub fn check(&self, term: &Term<Query>) -> Result<()> {
        match term {
            Term::Wildcard => Err(Unbound(None, self.place.clone())),
            Term::Variable(slot) if !self.bound.contains(slot) => {
                Err(Unbound(Some(*slot), self.place.clone()))
            }
            _ => term
                .parts()
                .into_iter()
                .try_for_each(|part| self.check(part)),
        }
    }

    /// Succeeds if all the variables that a nested `body` shares are bound.
    pub fn check_shared(&self, body: &Body) -> Result<()> {
        let mut missing = None;
        body.visit(true, &mut |term, _| match term {
            Term::Variable(slot) if self.shared.contains(slot) && !self.bound.contains(slot) => {
                missing = Some(*slot)
            }
            _ => {}
        });
        missing.map_or(Ok(()), |slot| self.check(&Term::Variable(slot)))
    }

    /// Makes a query of the steps that `write` emits.
    pub fn capture(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<Query> {
        let outer = std::mem::take(&mut self.steps);
        let written = write(self);
        let mut steps = std::mem::replace(&mut self.steps, outer);
        written?;
        filters::add(&mut steps);
        Ok(Query(steps))
    }

    /// As [`Self::capture`], and the variables that `write` binds stay inside.
    pub fn nest(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<Query> {
        let outer = (self.bound.clone(), self.shared.clone(), self.place.clone());
        let query = self.capture(write);
        (self.bound, self.shared, self.place) = outer;
        query
    }

    /// Schedules each item in its turn, and those that must wait in a later round.
    pub fn in_rounds<T>(
        &mut self,
        mut items: Vec<T>,
        write: impl Fn(&mut Self, &T) -> Result<()>,
    ) -> Result<()> {
        loop {
            let count = items.len();
            let mut first_failure = None;
            items.retain(|item| {
                let (bound, step_count) = (self.bound.clone(), self.steps.len());
                let Err(unbound) = write(self, item) else {
                    return false;
                };
                self.bound = bound;
                self.steps.truncate(step_count);
                first_failure.get_or_insert(unbound);
                true
            });
            match first_failure {
                None => return Ok(()),
                Some(unbound) if items.len() == count => return Err(unbound),
                Some(_) => {}
            }
        }
    }
}
