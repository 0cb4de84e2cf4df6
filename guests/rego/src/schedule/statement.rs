//! Bodies and their statements.

use super::state::{Result, Scheduler, Unbound};
use crate::tree::{Action, Body, Callee, Form, Override, Program, Query, Shape, Statement, Term};

/// `names` has the name of each slot, and grows by the temporary ones. The first `arity` are bound.
pub fn schedule(
    program: &Program,
    body: &Body,
    names: &mut Vec<String>,
    arity: usize,
) -> std::result::Result<Query, String> {
    let Some(first) = body.0.first() else {
        return Ok(Query(Vec::new()));
    };
    let mut scheduler = Scheduler {
        program,
        names,
        bound: (0..arity).collect(),
        shared: Default::default(),
        steps: Vec::new(),
        place: first.place.clone(),
    };
    scheduler
        .nest(|inner| inner.body(body))
        .map_err(|Unbound(slot, place)| {
            let name = slot.map_or("_", |slot| &names[slot]);
            format!("{place}: `{name}` is not defined, and nothing gives it a value")
        })
}

impl Scheduler<'_> {
    pub(super) fn body(&mut self, body: &Body) -> Result<()> {
        body.visit(false, &mut |term, is_nested| {
            if let (Term::Variable(slot), false) = (term, is_nested) {
                self.shared.insert(*slot);
            }
        });
        self.in_rounds(body.0.iter().collect(), |this, statement| {
            this.statement(statement)
        })
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        self.place = statement.place.clone();
        if statement.overrides.is_empty() {
            return self.form(&statement.form);
        }

        let overrides = statement.overrides.iter().map(|with| {
            Ok(match with {
                Override::Input(path, term) => Override::Input(path.clone(), self.value(term)?),
                Override::Data(path, term) => Override::Data(path.clone(), self.value(term)?),
                Override::Result(callee, term) => Override::Result(*callee, self.value(term)?),
                Override::Function(callee, other) => Override::Function(*callee, *other),
            })
        });
        let overrides = overrides.collect::<Result<_>>()?;
        let query = self.capture(|inner| inner.form(&statement.form))?;
        self.emit(Action::With(overrides, query));
        Ok(())
    }

    fn form(&mut self, form: &Form) -> Result<()> {
        let action = match form {
            Form::Test(term) => Action::Test(self.value(term)?),
            Form::Unify(one, other) | Form::Output(one, other) => match (one, other) {
                // Matching during the walk saves making the paths that nothing reads.
                (Term::Call(Callee::Walk, root), Term::Collection(Shape::Array, pair))
                | (Term::Collection(Shape::Array, pair), Term::Call(Callee::Walk, root))
                    if pair.len() == 2 =>
                {
                    Action::Walk(self.value(&root[0])?, self.patterns(&pair[0], &pair[1])?)
                }
                _ => {
                    let sides = (self.term(one)?, self.term(other)?);
                    return self.unify(&sides.0, &sides.1);
                }
            },
            Form::Some([key, value, collection]) => Action::Scan(
                self.value(collection)?,
                self.patterns(key, value)?,
                Vec::new(),
            ),
            Form::Every([key, value, collection], body) => {
                let collection = self.value(collection)?;
                self.check_shared(body)?;
                let patterns = self.patterns(key, value)?;
                Action::Every(collection, patterns, self.nest(|inner| inner.body(body))?)
            }
            Form::Not(negated) => Action::Not(self.negation(negated)?),
        };
        self.emit(action);
        Ok(())
    }

    /// Binds what is unbound on one side to the other side. Two literals are unified part by part.
    fn unify(&mut self, one: &Term<Query>, other: &Term<Query>) -> Result<()> {
        let (source, target) = match (self.check(one), self.check(other)) {
            (_, Ok(())) => (other, one),
            (Ok(()), _) => (one, other),
            (_, Err(unbound)) => {
                let pairs = paired_parts(one, other).ok_or(unbound)?;
                return self.in_rounds(pairs, |this, (one, other)| this.unify(one, other));
            }
        };
        let pattern = self.pattern(target.clone())?;
        self.emit(Action::Match(source.clone(), pattern));
        Ok(())
    }
}

/// The parts that correspond in two arrays, or in two objects whose keys are constants.
fn paired_parts<'a, B>(
    one: &'a Term<B>,
    other: &'a Term<B>,
) -> Option<Vec<(&'a Term<B>, &'a Term<B>)>> {
    match (one, other) {
        _ if one.parts().len() != other.parts().len() => None,
        (Term::Collection(Shape::Array, one), Term::Collection(Shape::Array, other)) => {
            Some(one.iter().zip(other).collect())
        }
        (Term::Collection(Shape::Object, one), Term::Collection(Shape::Object, other)) => {
            let pair = |entry: &'a [Term<B>]| {
                let key = entry[0].constant()?;
                let same = other.chunks(2).find(|it| it[0].constant() == Some(key))?;
                Some((&entry[1], &same[1]))
            };
            one.chunks(2).map(pair).collect()
        }
        _ => None,
    }
}
