//! One rule: which changes it is about, and what it has against them.

use serde::Deserialize;
use tfbox_sdk::Result;
use tfbox_sdk::plan::{self, Invocation, Resource};

use crate::address::without_keys;
use crate::attributes::{self, AttributePath};
use crate::pattern::{Match, OneOrMany, Pattern};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    actions: Option<Vec<Action>>,
    address: Option<OneOrMany<Pattern>>,
    except: Option<OneOrMany<Pattern>>,
    r#type: Option<OneOrMany<Pattern>>,
    provider: Option<OneOrMany<Pattern>>,
    changed: Option<OneOrMany<Pattern>>,
    provisioner: Option<OneOrMany<Pattern>>,
    require: Option<OneOrMany<AttributePath>>,
    /// Passes over resources whose type has no such attribute.
    #[serde(default)]
    if_supported: bool,
    max: Option<usize>,
    pub message: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Create,
    Update,
    Replace,
    Delete,
    Read,
    Import,
    Move,
    Forget,
    Invoke,
}

/// The address that breaks a rule, if a single one does, and the reason.
pub type Violation = (Option<String>, String);

/// A part of the plan that a rule can be about.
pub enum Subject<'a> {
    Resource(&'a Resource<'a>),
    Invocation(&'a Invocation),
}

impl Rule {
    /// Refuses a rule that could never be broken, whatever the plan.
    pub fn check(&self, has_values: bool) -> Result<(), &'static str> {
        let patterns = [
            &self.address,
            &self.except,
            &self.r#type,
            &self.provider,
            &self.changed,
            &self.provisioner,
        ];
        let has_empty_list = patterns.into_iter().flatten().any(|list| list.is_empty())
            || self.actions.as_ref().is_some_and(Vec::is_empty)
            || self.require.as_ref().is_some_and(|list| list.is_empty());
        let leaves_values = |action: &Action| {
            matches!(
                action,
                Action::Create | Action::Update | Action::Replace | Action::Import | Action::Move
            )
        };
        let has_nested_name = self
            .changed
            .as_ref()
            .is_some_and(|list| list.iter().any(Pattern::is_nested));

        if has_empty_list {
            Err("an empty list matches nothing; fill it in or leave it out")
        } else if has_nested_name {
            Err("`changed` takes the names of top-level attributes, with no `.` or `[`")
        } else if self.require.is_some() && !has_values {
            Err("`require` needs values; add `plan_values = true` to the step's `allow`")
        } else if self.require.is_some()
            && self
                .actions
                .as_ref()
                .is_some_and(|actions| !actions.iter().all(leaves_values))
        {
            Err(
                "`require` is about what an apply leaves, so it takes only create, update, replace, import and move",
            )
        } else if self.if_supported && self.require.is_none() {
            Err("`if_supported` goes with `require`")
        } else {
            Ok(())
        }
    }

    /// Returns the changes that break the rule. With `max`, too many count as one violation.
    pub fn broken_by(&self, subjects: &[Subject<'_>]) -> Result<Vec<Violation>> {
        let mut violations = Vec::new();
        for subject in subjects {
            let doubt = match self.selects(subject) {
                Match::No => continue,
                Match::Yes => "",
                Match::Unknown => ", and its key is sensitive, so the rule may be about it",
            };
            if let Some(reason) = self.reason(subject)? {
                violations.push((Some(subject.address().to_owned()), reason + doubt));
            }
        }

        Ok(match self.max {
            None => violations,
            Some(max) if violations.len() <= max => Vec::new(),
            Some(max) => vec![(
                None,
                format!(
                    "the limit for such changes is {max}, and the plan has {}",
                    violations.len()
                ),
            )],
        })
    }

    /// Whether the rule's actions, type, provider and addresses all fit `subject`.
    fn selects(&self, subject: &Subject<'_>) -> Match {
        let (r#type, provider, previous) = match subject {
            Subject::Resource(resource) => (
                &*resource.r#type,
                &*resource.provider_name,
                resource.previous_address.as_deref(),
            ),
            Subject::Invocation(invocation) => {
                (&*invocation.r#type, &*invocation.provider_name, None)
            }
        };
        let is_selected = self
            .actions
            .as_ref()
            .map_or(!subject.does(Action::Read), |all| {
                all.iter().any(|&action| subject.does(action))
            })
            && self.has_type(r#type)
            && self.has_provider(provider);
        if !is_selected {
            return Match::No;
        }

        // Both addresses count, so that a change cannot slip through along with a move.
        let addresses = [subject.address()].into_iter().chain(previous);
        addresses
            .map(|address| self.covers(address))
            .max()
            .unwrap_or(Match::No)
    }

    /// Returns each resource that the rule is about, and after a move would no longer be. The next
    /// plan could then do to it what the rule forbids.
    pub fn escaped_by(&self, subjects: &[Subject<'_>]) -> Vec<Violation> {
        let is_guarded = |address: &str| {
            let names = without_keys(address);
            let r#type = names.rsplit('.').nth(1).unwrap_or_default();
            self.covers(address) != Match::No && self.has_type(r#type)
        };

        let escape = |subject: &Subject<'_>| {
            let Subject::Resource(resource) = subject else {
                return None;
            };
            let from = resource
                .previous_address
                .as_deref()
                .unwrap_or(&resource.address);
            let to = resource
                .next_address
                .as_deref()
                .unwrap_or(&resource.address);
            let escapes = from != to
                && self.has_provider(&resource.provider_name)
                && is_guarded(from)
                && !is_guarded(to);
            let reason = || {
                format!(
                    "the plan would move it from {from} to {to}, which the rule does not cover; change the rule first"
                )
            };
            escapes.then(|| (Some(subject.address().to_owned()), reason()))
        };
        subjects.iter().filter_map(escape).collect()
    }

    fn has_type(&self, r#type: &str) -> bool {
        self.r#type
            .as_ref()
            .is_none_or(|all| all.iter().any(|pattern| pattern.matches(r#type)))
    }

    fn has_provider(&self, provider: &str) -> bool {
        self.provider
            .as_ref()
            .is_none_or(|all| all.iter().any(|pattern| pattern.matches_provider(provider)))
    }

    /// Whether `address` is among the rule's, and not among its exceptions.
    fn covers(&self, address: &str) -> Match {
        let best = |patterns: &[Pattern]| {
            patterns
                .iter()
                .map(|pattern| pattern.matches_address(address))
                .max()
                .unwrap_or(Match::No)
        };
        if self
            .except
            .as_deref()
            .is_some_and(|except| best(except) == Match::Yes)
        {
            return Match::No;
        }
        self.address.as_deref().map_or(Match::Yes, best)
    }

    /// Says what the rule has against a subject that it selects, if anything.
    fn reason(&self, subject: &Subject<'_>) -> Result<Option<String>> {
        let Subject::Resource(resource) = subject else {
            return Ok((self.changed.is_none()
                && self.provisioner.is_none()
                && self.require.is_none())
            .then(|| "it would be invoked".to_owned()));
        };

        let mut reason = format!("the plan would {} it", resource.action);
        if resource.action == plan::Action::Read && resource.change.changed.is_empty() {
            "the plan has read it".clone_into(&mut reason);
        }
        if let Some(patterns) = &self.provisioner {
            let is_named = |name: &&String| patterns.iter().any(|pattern| pattern.matches(name));
            let Some(name) = resource.provisioners.iter().find(is_named) else {
                return Ok(None);
            };
            reason += &format!(", and it has a `{name}` provisioner");
        }
        if let Some(patterns) = &self.changed {
            let changed = resource.change.changed.iter().map(String::as_str);
            let names: Vec<_> = changed
                .filter(|name| patterns.iter().any(|pattern| pattern.matches(name)))
                .collect();
            if names.is_empty() {
                return Ok(None);
            }
            reason = format!("the plan would change `{}`", names.join("`, `"));
        }

        match &self.require {
            Some(_) if matches!(resource.action, plan::Action::Delete | plan::Action::Forget) => {
                Ok(None)
            }
            Some(paths) => attributes::lacking(&resource.change, paths, self.if_supported),
            None => Ok(Some(reason)),
        }
    }
}

impl Subject<'_> {
    fn address(&self) -> &str {
        match self {
            Self::Resource(resource) => &resource.address,
            Self::Invocation(invocation) => &invocation.address,
        }
    }

    /// A replacement also deletes and creates, and an update may also import or move.
    fn does(&self, action: Action) -> bool {
        let Self::Resource(resource) = self else {
            return action == Action::Invoke;
        };
        let lists = |name| resource.change.actions.contains(&name);
        match action {
            Action::Create => lists("create"),
            Action::Update => lists("update"),
            Action::Delete => lists("delete"),
            Action::Read => lists("read"),
            Action::Forget => lists("forget"),
            Action::Replace => resource.action == plan::Action::Replace,
            Action::Import => resource.change.is_importing(),
            Action::Move => resource.previous_address.is_some(),
            Action::Invoke => false,
        }
    }
}
