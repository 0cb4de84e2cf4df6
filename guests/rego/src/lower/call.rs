//! Calls of functions and built-ins.

use regorus::unstable::{Expr, Ref};

use super::annotation;
use super::scope::{Result, Scope, Term};
use crate::builtins;
use crate::parse::{TEMPLATE_STRING, syntax};
use crate::tree::{Callee, DocumentId, Kind, Shape};
use crate::value::Value;

impl Scope<'_> {
    /// Returns the call, and the argument beyond the function's own if there is one.
    pub(super) fn call(
        &mut self,
        function: &Expr,
        arguments: &[Ref<Expr>],
    ) -> Result<(Term, Option<Term>)> {
        let name = dotted(function);
        let (call, arity) = match (self.callee(function), &*name) {
            (Some((Callee::Print, _)), _) => (
                Term::Call(Callee::Print, self.value_sets(arguments)?),
                arguments.len(),
            ),
            (Some((callee, arity)), _) => {
                let inputs = match arguments.first().map(|first| &**first) {
                    Some(Expr::Array { items, .. }) if name == TEMPLATE_STRING => {
                        vec![Term::Collection(Shape::Array, self.value_sets(items)?)]
                    }
                    _ => self.terms(arguments.iter().take(arity).map(|it| &**it))?,
                };
                (Term::Call(callee, inputs), arity)
            }
            (None, "rego.metadata.rule") => (
                Term::Constant(annotation::of_rule(&self.policy.text, self.rule)?),
                0,
            ),
            // A function without parameters is a rule.
            (None, _) => match self.document(function) {
                Some(id) if self.program.documents[id].kind == Kind::Complete => {
                    (Term::Document(id), 0)
                }
                _ => {
                    let problem =
                        format!("`{name}` is neither defined nor a built-in that tfbox supports");
                    return self.refuse(function, &problem);
                }
            },
        };

        match arguments.get(arity..) {
            Some([]) => Ok((call, None)),
            Some([output]) => Ok((call, Some(self.term(output)?))),
            _ => {
                let problem = format!(
                    "`{name}` is given {} arguments, and takes {arity}",
                    arguments.len()
                );
                self.refuse(function, &problem)
            }
        }
    }

    /// The function that `name` stands for, and its arity. The policies' own shadow the built-ins.
    pub(super) fn callee(&self, name: &Expr) -> Option<(Callee, usize)> {
        if let Some(id) = self.document(name)
            && let Kind::Function(arity) = self.program.documents[id].kind
        {
            return Some((Callee::Function(id), arity));
        }
        match &*dotted(name) {
            "walk" => Some((Callee::Walk, 1)),
            "print" => Some((Callee::Print, 0)),
            name => builtins::find(name).map(|builtin| (Callee::Builtin(builtin), builtin.arity)),
        }
    }

    fn document(&self, name: &Expr) -> Option<DocumentId> {
        self.program
            .find(self.resolve(name)?.strip_prefix(&["data".into()])?)
    }

    /// Makes each argument the set of its values, so that an undefined one does not end the query.
    fn value_sets(&mut self, arguments: &[Ref<Expr>]) -> Result<Vec<Term>> {
        arguments
            .iter()
            .map(|it| self.comprehension(Shape::Set, &[it], None))
            .collect()
    }
}

fn dotted(name: &Expr) -> String {
    let path = syntax::path(name).unwrap_or_default();
    Vec::from_iter(path.iter().map(Value::to_plain_string)).join(".")
}
