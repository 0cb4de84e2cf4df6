//! Finds the tests that let a loop look its members up, where it would else try them all.
//!
//! Policies join resources with nested loops, as in `some b in buckets; some a in acls;
//! a.bucket == b.name`. With an index, such a join takes linear time.

use std::collections::{BTreeMap, BTreeSet};

use crate::tree::{Action, Callee, Filter, Pattern, Query, Slot, Step, Term};
use crate::value::Value;

/// Gives each scan among `steps` the filters that the steps after it imply.
pub(super) fn add(steps: &mut [Step]) {
    let mut rest = steps;
    while let [step, later @ ..] = rest {
        if let Action::Scan(_, patterns, filters) = &mut step.action
            && let Pattern::Bind(member) = patterns[1]
        {
            let mut search = Search {
                parts: BTreeMap::from([(member, Vec::new())]),
                varying: BTreeSet::new(),
            };
            patterns.iter().for_each(|pattern| search.note(pattern));
            *filters = search.filters(later);
        }
        rest = later;
    }
}

struct Search {
    /// The variables that hold a part of the loop's member, each with the path to that part.
    parts: BTreeMap<Slot, Vec<Value>>,
    /// The variables that are bound within the loop.
    varying: BTreeSet<Slot>,
}

impl Search {
    fn filters(&mut self, steps: &[Step]) -> Vec<Filter> {
        let mut filters = Vec::new();
        for step in steps {
            match &step.action {
                Action::Test(Term::Call(Callee::Print, _)) | Action::With(..) => break,
                Action::Test(Term::Call(Callee::Builtin(builtin), sides))
                    if builtin.name == "equal" =>
                {
                    filters.extend(self.filter(&sides[0], &sides[1]))
                }
                Action::Match(one, Pattern::Equal(other)) => {
                    filters.extend(self.filter(one, other))
                }
                Action::Match(term, pattern) => {
                    if let (Pattern::Bind(slot), Some(path)) = (pattern, self.path(term)) {
                        self.parts.insert(*slot, path);
                    }
                    self.note(pattern);
                }
                Action::Scan(_, patterns, _) | Action::Walk(_, patterns) => {
                    patterns.iter().for_each(|pattern| self.note(pattern))
                }
                Action::Names(_, slot) => self.note(&Pattern::Bind(*slot)),
                Action::Test(_) | Action::Every(..) | Action::Not(_) => {}
            }
        }
        filters
    }

    fn note(&mut self, pattern: &Pattern) {
        match pattern {
            Pattern::Bind(slot) => self.varying.extend([slot]),
            Pattern::Array(items) => items.iter().for_each(|item| self.note(item)),
            Pattern::Object(entries) => entries.iter().for_each(|(_, value)| self.note(value)),
            Pattern::Any | Pattern::Equal(_) => {}
        }
    }

    fn filter(&self, one: &Term<Query>, other: &Term<Query>) -> Option<Filter> {
        [(one, other), (other, one)]
            .into_iter()
            .find_map(|(part, wanted)| {
                let path = self.path(part).filter(|_| self.is_fixed(wanted))?;
                let wanted = wanted.clone();
                Some(Filter { path, wanted })
            })
    }

    /// The path from the loop's member to `term`, if that is a part of it.
    fn path(&self, term: &Term<Query>) -> Option<Vec<Value>> {
        match term {
            Term::Variable(slot) => self.parts.get(slot).cloned(),
            Term::Index(parent, key) => {
                Some([self.path(parent)?, vec![key.constant()?.clone()]].concat())
            }
            _ => None,
        }
    }

    /// Whether `term` has the same value in every round of the loop.
    fn is_fixed(&self, term: &Term<Query>) -> bool {
        match term {
            Term::Variable(slot) => !self.varying.contains(slot),
            Term::Comprehension(..) => false,
            _ => term.parts().into_iter().all(|part| self.is_fixed(part)),
        }
    }
}
