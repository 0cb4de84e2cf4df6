//! What a name stands for. Each declared variable gets a name of its own, since in regorus one
//! does not shadow a rule or an outer variable.

use regorus::unstable::Expr;

use super::Lowering;
use super::local::{Binding, Local};
use crate::syntax;

impl<'a> Lowering<'a, '_> {
    /// Brings a new variable into scope, and returns the name to write for it.
    pub(super) fn declare(&mut self, name: &'a str, binding: Binding) -> String {
        let written = format!("{name}_{}", self.fresh());
        self.locals.push(Local {
            name,
            written: written.clone(),
            binding,
        });
        written
    }

    /// Records a variable's binding, also if no statement declares that variable.
    pub(super) fn set_binding(&mut self, name: &'a str, binding: Binding) {
        let written = self.written(name);
        self.locals.push(Local {
            name,
            written,
            binding,
        });
    }

    pub(super) fn local(&self, name: &str) -> Option<&Local<'a>> {
        self.locals.iter().rfind(|local| local.name == name)
    }

    pub(super) fn is_declared_since(&self, name: &str, first: usize) -> bool {
        self.locals[first..].iter().any(|local| local.name == name)
    }

    pub(super) fn written(&self, name: &str) -> String {
        self.local(name)
            .map_or(name, |local| &local.written)
            .to_owned()
    }

    /// The variable that `expr` is, if it may have no value yet.
    pub(super) fn free(&self, expr: &'a Expr) -> Option<&'a str> {
        let name = syntax::variable(expr)?;
        self.local(name)
            .map_or_else(
                || self.resolve(expr).is_none(),
                |local| local.binding != Binding::Bound,
            )
            .then_some(name)
    }

    /// The path from `input` or `data` of a reference whose parts are all fixed.
    pub(super) fn resolve(&self, expr: &Expr) -> Option<String> {
        let parts = syntax::parts(expr).filter(|parts| self.local(parts[0]).is_none())?;
        let name = parts.join(".");
        let package = self.policy.package.join(".");
        match parts[0] {
            "input" | "data" => Some(name),
            root if self
                .definitions
                .rules
                .contains(&format!("data.{package}.{root}")) =>
            {
                Some(format!("data.{package}.{name}"))
            }
            _ => self.policy.imported(&name),
        }
    }

    pub(super) fn is_grouping(&self, expr: &Expr) -> bool {
        self.resolve(expr)
            .is_some_and(|path| self.definitions.groupings.contains(&path))
    }
}
