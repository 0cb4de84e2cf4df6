//! Takes the loops out of terms.

use super::state::{Result, Scheduler};
use crate::tree::{Action, Body, Callee, Kind, Pattern, Query, Shape, Term};

impl Scheduler<'_> {
    /// As [`Self::term`], for a term that must have a value.
    pub(super) fn value(&mut self, term: &Term<Body>) -> Result<Term<Query>> {
        let term = self.term(term)?;
        self.check(&term).map(|()| term)
    }

    /// Emits the loops in `term`, and returns what is left. That may still have unbound variables.
    pub(super) fn term(&mut self, term: &Term<Body>) -> Result<Term<Query>> {
        Ok(match term {
            Term::Constant(value) => Term::Constant(value.clone()),
            Term::Variable(slot) => Term::Variable(*slot),
            Term::Wildcard => Term::Wildcard,
            Term::Input => Term::Input,
            Term::Document(id) => Term::Document(*id),
            Term::Index(parent, key) => {
                let parent = self.parent(parent)?;
                self.index(parent, key, false)?
            }
            Term::Collection(shape, parts) => Term::Collection(*shape, self.terms(parts)?),
            Term::Call(Callee::Walk, root) => {
                let root = self.value(&root[0])?;
                let slots = [self.temporary(), self.temporary()];
                self.emit(Action::Walk(root, slots.map(Pattern::Bind)));
                Term::Collection(Shape::Array, slots.map(Term::Variable).into())
            }
            Term::Call(callee, arguments) => Term::Call(*callee, self.terms(arguments)?),
            Term::Comprehension(shape, outputs, body) => {
                self.check_shared(body)?;
                Term::Comprehension(
                    *shape,
                    outputs.clone(),
                    self.nest(|inner| inner.body(body))?,
                )
            }
        })
    }

    /// As in OPA, the loops within calls are the outer ones, which decides the order of solutions.
    fn terms(&mut self, terms: &[Term<Body>]) -> Result<Vec<Term<Query>>> {
        let mut scheduled = vec![Term::Wildcard; terms.len()];
        let (calls, others): (Vec<_>, Vec<_>) = terms
            .iter()
            .enumerate()
            .partition(|(_, term)| has_call(term));
        for (position, term) in calls.into_iter().chain(others) {
            scheduled[position] = self.term(term)?;
        }
        Ok(scheduled)
    }

    /// As [`Self::term`], for a term that is about to be indexed.
    fn parent(&mut self, term: &Term<Body>) -> Result<Term<Query>> {
        let Term::Index(parent, key) = term else {
            return self.term(term);
        };
        let parent = self.parent(parent)?;
        self.index(parent, key, true)
    }

    /// `is_parent` says that another key follows. In `data.checks[name].deny`, only the rules named
    /// `deny` are then evaluated, and not the whole of each package.
    fn index(
        &mut self,
        parent: Term<Query>,
        key: &Term<Body>,
        is_parent: bool,
    ) -> Result<Term<Query>> {
        let key = self.term(key)?;
        if self.check(&key).is_ok() {
            return Ok(Term::Index(parent.into(), key.into()));
        }

        self.check(&parent)?;
        let key = self.pattern(key)?;
        let slot = self.temporary();
        if is_parent && self.may_be_package(&parent) {
            self.emit(Action::Names(parent.clone(), slot));
            self.emit(Action::Match(Term::Variable(slot), key));
            return Ok(Term::Index(parent.into(), Term::Variable(slot).into()));
        }
        self.emit(Action::Scan(parent, [key, Pattern::Bind(slot)], Vec::new()));
        Ok(Term::Variable(slot))
    }

    fn may_be_package(&self, term: &Term<Query>) -> bool {
        match term {
            Term::Document(id) => self.program.documents[*id].kind == Kind::Package,
            Term::Index(parent, _) => self.may_be_package(parent),
            _ => false,
        }
    }

    /// The patterns for a key and a value, which are matched in that order.
    pub(super) fn patterns(
        &mut self,
        key: &Term<Body>,
        value: &Term<Body>,
    ) -> Result<[Pattern; 2]> {
        let (key, value) = (self.term(key)?, self.term(value)?);
        Ok([self.pattern(key)?, self.pattern(value)?])
    }

    /// Makes a pattern that binds the unbound variables of `term`, and compares the rest.
    pub(super) fn pattern(&mut self, term: Term<Query>) -> Result<Pattern> {
        let Err(unbound) = self.check(&term) else {
            return Ok(Pattern::Equal(term));
        };
        Ok(match term {
            Term::Wildcard => Pattern::Any,
            Term::Variable(slot) => {
                self.bound.insert(slot);
                Pattern::Bind(slot)
            }
            Term::Collection(Shape::Array, items) => Pattern::Array(
                items
                    .into_iter()
                    .map(|item| self.pattern(item))
                    .collect::<Result<_>>()?,
            ),
            Term::Collection(Shape::Object, parts) => {
                let entries = parts.chunks(2).map(|entry| {
                    self.check(&entry[0])?;
                    Ok((entry[0].clone(), self.pattern(entry[1].clone())?))
                });
                Pattern::Object(entries.collect::<Result<_>>()?)
            }
            _ => return Err(unbound),
        })
    }
}

fn has_call(term: &Term<Body>) -> bool {
    matches!(term, Term::Call(..)) || term.parts().into_iter().any(has_call)
}
