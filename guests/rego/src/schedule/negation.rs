//! What a `not` covers.
//!
//! OPA evaluates a negated expression's operands before the `not`, so that `not f(a.b)` fails where
//! `a.b` is undefined. Only a lone reference, and those that `==` or `=` compares, stay inside.

use super::state::{Result, Scheduler};
use crate::tree::{Action, Body, Callee, Form, Pattern, Query, Shape, Term};

impl Scheduler<'_> {
    /// Emits the steps that come before the `not`, and returns the query that must fail.
    pub(super) fn negation(&mut self, form: &Form) -> Result<Query> {
        let action = match form {
            Form::Test(Term::Call(Callee::Builtin(builtin), sides)) if builtin.name == "equal" => {
                Action::Match(self.side(&sides[0])?, Pattern::Equal(self.side(&sides[1])?))
            }
            Form::Unify(one, other) => {
                Action::Match(self.side(one)?, Pattern::Equal(self.side(other)?))
            }
            Form::Output(Term::Call(Callee::Walk, root), output) => {
                let (root, output) = (self.operand(&root[0])?, self.operand(output)?);
                let slots = [self.temporary(), self.temporary()];
                let pair = Term::Collection(Shape::Array, slots.map(Term::Variable).into());
                return self.capture(|inner| {
                    inner.emit(Action::Walk(root, slots.map(Pattern::Bind)));
                    inner.emit(Action::Match(pair, Pattern::Equal(output)));
                    Ok(())
                });
            }
            Form::Output(call, output) => {
                Action::Match(self.negated(call)?, Pattern::Equal(self.operand(output)?))
            }
            Form::Test(term) => Action::Test(self.negated(term)?),
            Form::Some(_) | Form::Every(..) | Form::Not(_) => {
                unreachable!("the parser allows `not` only before an expression")
            }
        };
        self.capture(|inner| {
            inner.emit(action);
            Ok(())
        })
    }

    fn negated(&mut self, term: &Term<Body>) -> Result<Term<Query>> {
        match term {
            Term::Call(callee, arguments) => {
                let arguments = arguments.iter().map(|argument| self.operand(argument));
                Ok(Term::Call(*callee, arguments.collect::<Result<_>>()?))
            }
            _ => self.side(term),
        }
    }

    fn side(&mut self, term: &Term<Body>) -> Result<Term<Query>> {
        match term {
            Term::Index(parent, key) => Ok(Term::Index(
                self.side(parent)?.into(),
                self.operand(key)?.into(),
            )),
            Term::Call(..) | Term::Collection(..) => self.operand(term),
            _ => self.value(term),
        }
    }

    /// Evaluates `term` before the `not`.
    fn operand(&mut self, term: &Term<Body>) -> Result<Term<Query>> {
        let term = match term {
            Term::Constant(_) | Term::Variable(_) => return self.value(term),
            Term::Index(..) => self.side(term)?,
            Term::Collection(shape, parts) => Term::Collection(
                *shape,
                parts
                    .iter()
                    .map(|part| self.operand(part))
                    .collect::<Result<_>>()?,
            ),
            _ => self.value(term)?,
        };
        Ok(self.store(term))
    }
}
