//! Finds the solutions of a query.

use super::index::Index;
use super::state::{Doubt, Evaluator, Flow, Frame, Mock, Next, Stop, World, finish};
use crate::outcome::{self, Cause, Miss, Outcome, holds, require};
use crate::tree::{Action, Filter, Override, Pattern, Query, Step, Term};
use crate::value::{Object, Value};

/// How deeply loops, rules and functions may nest between them, to stay within the stack.
const MAX_DEPTH: usize = 128;

impl Evaluator<'_> {
    /// Calls `next` for each solution.
    pub(super) fn solve(
        &self,
        steps: &[Step],
        frame: &mut Frame,
        doubt: Doubt<'_>,
        next: Next<'_>,
    ) -> Flow {
        let depth = self.trace.depth.get();
        if depth >= MAX_DEPTH
            && let Some(first) = steps.first()
        {
            let reason =
                format!("this depends on itself, or on rules and loops more than {MAX_DEPTH} deep");
            return Err(Stop::Error(Cause::new(&reason).at(&first.place)));
        }
        self.trace.depth.set(depth + 1);
        let flow = self.take_steps(steps, frame, doubt, next);
        self.trace.depth.set(depth);
        flow
    }

    /// Only a step that loops takes more of the stack.
    fn take_steps(
        &self,
        steps: &[Step],
        frame: &mut Frame,
        doubt: Doubt<'_>,
        next: Next<'_>,
    ) -> Flow {
        let mut doubt = doubt.cloned();
        for (position, step) in steps.iter().enumerate() {
            let outcome = match &step.action {
                Action::Test(term) => self.value(term, frame).and_then(|value| value.test()),
                Action::Match(term, pattern) => {
                    let value = self.value(term, frame);
                    self.match_outcome(pattern, value, frame)
                }
                Action::Not(query) => {
                    holds(self.succeeds(query, frame)).and_then(|holds| require(!holds))
                }
                Action::Every(collection, patterns, body) => {
                    self.every(collection, patterns, body, frame)
                }
                Action::Scan(..) | Action::Names(..) | Action::Walk(..) | Action::With(..) => {
                    return self.repeat(step, frame, &mut |frame, outcome| {
                        let mut doubt = doubt.clone();
                        match goes_on(step, outcome, &mut doubt)? {
                            true => self.solve(&steps[position + 1..], frame, doubt.as_ref(), next),
                            false => Ok(()),
                        }
                    });
                }
            };
            if !goes_on(step, outcome, &mut doubt)? {
                return Ok(());
            }
        }
        next(frame, doubt.as_ref())
    }

    /// Runs a step that loops, and calls `round` with the outcome of each round.
    fn repeat(
        &self,
        step: &Step,
        frame: &mut Frame,
        round: &mut dyn FnMut(&mut Frame, Outcome<()>) -> Flow,
    ) -> Flow {
        let (miss, patterns): (_, &[Pattern]) = match &step.action {
            Action::Scan(collection, patterns, filters) => {
                let scanned = self.value(collection, frame).and_then(|collection| {
                    let candidates = self.candidates(&collection, filters, frame);
                    let mut visit = |key: &Value, value: &Value| {
                        let outcome = self.match_pair(patterns, key, value, frame);
                        round(frame, outcome)
                    };
                    Ok(match candidates {
                        Some(pairs) => pairs.iter().try_for_each(|(key, value)| visit(key, value)),
                        None => collection
                            .pairs()?
                            .try_for_each(|(key, value)| visit(&key, value)),
                    })
                });
                match scanned {
                    Ok(flow) => return flow,
                    Err(miss) => (miss, patterns),
                }
            }
            Action::Names(package, slot) => match self.names(package, frame) {
                Ok(names) => {
                    return names.into_iter().try_for_each(|name| {
                        frame[*slot] = name;
                        round(frame, Ok(()))
                    });
                }
                Err(miss) => (miss, &[Pattern::Bind(*slot)]),
            },
            Action::Walk(root, patterns) => match self.value(root, frame) {
                Ok(root) => return self.walk(&root, &mut Vec::new(), patterns, frame, round),
                Err(miss) => (miss, patterns),
            },
            Action::With(overrides, query) => {
                let world = match self.overridden(overrides, frame) {
                    Ok(world) => world,
                    Err(Miss::Doubt(cause)) => return Err(Stop::Error(cause.at(&step.place))),
                    Err(miss) => return round(frame, Err(miss)),
                };
                return Self::in_world(self.program, self.trace, world).solve(
                    &query.0,
                    frame,
                    None,
                    &mut |frame, doubt| round(frame, outcome::unless(doubt.cloned())),
                );
            }
            Action::Test(_) | Action::Match(..) | Action::Not(_) | Action::Every(..) => {
                return Ok(());
            }
        };

        // One doubtful round stands for all that a hidden collection could have.
        let matches = patterns
            .iter()
            .map(|pattern| self.match_outcome(pattern, Err(miss.clone()), frame));
        let outcome = outcome::each(matches);
        round(frame, outcome)
    }

    /// The keys and members that may pass a scan's filters, or `None` if all must be tried.
    fn candidates(
        &self,
        collection: &Value,
        filters: &[Filter],
        frame: &mut Frame,
    ) -> Option<Vec<(Value, Value)>> {
        if !Index::is_worthwhile(collection, filters) {
            return None;
        }
        let scan = filters.as_ptr();
        if !self
            .indexes
            .borrow()
            .get(&scan)
            .is_some_and(|index| index.is_of(collection))
        {
            self.indexes
                .borrow_mut()
                .insert(scan, Index::new(collection));
            return None;
        }

        let wanted = filters
            .iter()
            .map(|filter| self.value(&filter.wanted, frame)?.shown().cloned());
        match outcome::all(wanted) {
            Ok(wanted) => Some(
                self.indexes
                    .borrow_mut()
                    .get_mut(&scan)?
                    .find(filters, &wanted),
            ),
            Err(Miss::Undefined) => Some(Vec::new()),
            Err(_) => None,
        }
    }

    /// Succeeds if the query surely has a solution, and is undefined if it surely has none.
    fn succeeds(&self, query: &Query, frame: &mut Frame) -> Outcome<()> {
        let mut outcome = Err(Miss::Undefined);
        finish(self.solve(&query.0, frame, None, &mut |_, doubt| {
            outcome = outcome::unless(doubt.cloned());
            doubt.map(drop).ok_or(Stop::Enough)
        }))?;
        outcome
    }

    fn every(
        &self,
        collection: &Term<Query>,
        patterns: &[Pattern; 2],
        body: &Query,
        frame: &mut Frame,
    ) -> Outcome<()> {
        let collection = self.value(collection, frame)?;
        outcome::each(collection.pairs()?.map(|(key, value)| {
            self.match_pair(patterns, &key, value, frame)?;
            self.succeeds(body, frame)
        }))
    }

    fn overridden(&self, overrides: &[Override<Query>], frame: &mut Frame) -> Outcome<World> {
        let mut world = self.world.clone();
        for with in overrides {
            match with {
                Override::Input(path, term) => {
                    world.input = patch(&world.input, path, self.value(term, frame)?)?
                }
                Override::Data(path, term) => {
                    world.data = patch(&world.data, path, self.value(term, frame)?)?;
                    world.replaced.push(path.clone());
                }
                Override::Result(callee, term) => world
                    .mocks
                    .push((*callee, Mock::Result(self.value(term, frame)?))),
                Override::Function(callee, other) => {
                    world.mocks.push((*callee, Mock::Function(*other)))
                }
            }
        }
        Ok(world)
    }
}

/// Whether a query goes on after `step` has had `outcome`. It keeps the first doubt that it meets.
fn goes_on(step: &Step, outcome: Outcome<()>, doubt: &mut Option<Cause>) -> Result<bool, Stop> {
    match outcome {
        Ok(()) => Ok(true),
        Err(Miss::Undefined) => Ok(false),
        Err(Miss::Doubt(cause)) => {
            doubt.get_or_insert_with(|| cause.at(&step.place));
            Ok(true)
        }
        Err(Miss::Error(cause)) => Err(Stop::Error(cause.at(&step.place))),
    }
}

/// Returns `document` with `value` at `path`. What is in the way and no object is replaced by one.
fn patch(document: &Value, path: &[Value], value: Value) -> Outcome<Value> {
    let [key, rest @ ..] = path else {
        return Ok(value);
    };
    let mut object =
        outcome::optional(document.object())?.map_or_else(Object::default, Object::clone);
    let member = patch(object.get(key).unwrap_or(&Value::Null), rest, value)?;
    object.insert(key.clone(), member);
    Ok(object.into())
}
