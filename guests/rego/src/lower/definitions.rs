//! The rules and functions that the policies define.

use std::collections::{HashMap, HashSet};

use regorus::unstable::{Rule, RuleHead};

use crate::policies::{self, Policy};
use crate::syntax;

/// What the policies define between them, each by its path from `data`.
#[derive(Default)]
pub struct Definitions {
    /// The first part of every rule's name.
    pub(super) rules: HashSet<String>,
    /// Every function, with the number of its parameters.
    pub(super) functions: HashMap<String, usize>,
    /// Rules such as `by_type[type] contains x`, which regorus leaves undefined when they are empty.
    pub(super) groupings: HashSet<String>,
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
