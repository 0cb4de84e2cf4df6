//! What a name stands for. Each declared variable gets a name of its own, since in regorus one
//! does not shadow a rule or an outer variable.

use std::collections::{HashMap, HashSet};

use regorus::unstable::{Expr, Rule, RuleHead};

use super::Lowering;
use crate::policies::{self, Policy};
use crate::syntax;

/// What the policies define between them, each by its path from `data`.
#[derive(Default)]
pub struct Definitions {
    /// The first part of every rule's name.
    rules: HashSet<String>,
    /// Every function, with the number of its parameters.
    pub(super) functions: HashMap<String, usize>,
    /// Rules such as `by_type[type] contains x`, which regorus leaves undefined when they are empty.
    groupings: HashSet<String>,
}

impl Definitions {
    pub fn from_policies(policies: &[Policy]) -> Self {
        let mut definitions = Self::default();
        for policy in policies {
            let full = |name: &str| format!("data.{}.{name}", policy.package.join("."));
            definitions.rules.extend(
                policy
                    .rules()
                    .filter_map(|(name, _)| policies::root(name))
                    .map(full),
            );

            for rule in &policy.module.policy {
                match &**rule {
                    Rule::Spec {
                        head: RuleHead::Func { refr, args, .. },
                        ..
                    }
                    | Rule::Default { refr, args, .. }
                        if !args.is_empty() || matches!(**rule, Rule::Spec { .. }) =>
                    {
                        if let Some(name) = syntax::path(refr) {
                            definitions.functions.insert(full(&name), args.len());
                        }
                    }
                    Rule::Spec {
                        head: RuleHead::Set { refr, .. } | RuleHead::Compr { refr, .. },
                        ..
                    } if syntax::path(refr).is_none() => {
                        let mut prefixes = std::iter::successors(Some(&**refr), |name| {
                            Some(syntax::step(name)?.0)
                        });
                        if let Some(name) = prefixes.find_map(syntax::path) {
                            definitions.groupings.insert(full(&name));
                        }
                    }
                    _ => {}
                }
            }
        }
        definitions
    }

    /// Whether `path` is a rule's value or part of it, as opposed to a package or `input`.
    pub(super) fn is_in_rule(&self, path: &str) -> bool {
        self.rules.contains(path)
            || path
                .match_indices('.')
                .any(|(at, _)| self.rules.contains(&path[..at]))
    }
}

/// A variable in scope: its name in the policy, and the name that is written for it.
#[derive(Clone)]
pub(super) struct Local<'a> {
    name: &'a str,
    written: String,
    pub binding: Binding,
}

/// Whether a variable has a value at this point of the query.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binding {
    Unbound,
    /// The variable has been an index, which may have bound it.
    Indexed,
    Bound,
}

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
