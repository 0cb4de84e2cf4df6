//! Builds a [`Plan`] from what `show -json` prints.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::diff::{Differ, Sides};
use super::{Action, Change, OutputChange, Plan};
use crate::error::Result;
use crate::secret::Secrets;
use crate::{Error, ErrorKind, Json};

/// The parts of the CLI's JSON that are used. It holds secrets in the clear.
#[derive(Deserialize)]
pub(crate) struct PlanJson {
    format_version: String,
    #[serde(default)]
    resource_changes: Vec<ResourceChange>,
    #[serde(default)]
    output_changes: BTreeMap<String, RawChange>,
    #[serde(default)]
    action_invocations: Vec<Invocation>,
}

#[derive(Deserialize)]
struct Invocation {
    address: String,
}

#[derive(Deserialize)]
struct ResourceChange {
    address: String,
    r#type: String,
    previous_address: Option<String>,
    deposed: Option<String>,
    action_reason: Option<String>,
    change: RawChange,
}

#[derive(Deserialize)]
pub(super) struct RawChange {
    actions: Vec<String>,
    pub before: Option<Json>,
    pub after: Option<Json>,
    pub after_unknown: Option<Json>,
    pub before_sensitive: Option<Json>,
    pub after_sensitive: Option<Json>,
    pub replace_paths: Option<Json>,
    importing: Option<serde::de::IgnoredAny>,
}

impl PlanJson {
    /// Whether a `terraform_data` is given something marked, which it will hand on unmarked.
    pub fn loses_marks(&self) -> bool {
        let mut all = self.resource_changes.iter().filter(|it| it.r#type == "terraform_data");
        all.any(|it| Sides::of(&it.change).is_marked_within())
    }

    pub fn mask(self, has_changes: bool, secrets: &Secrets) -> Result<Plan> {
        if self.format_version.split('.').next() != Some("1") {
            return Err(unknown(&format!("format version {}", self.format_version)));
        }
        let mut differ = Differ::new(secrets);
        let resources = self.resource_changes.iter().map(|resource| &resource.change);
        for change in resources.chain(self.output_changes.values()) {
            differ.learn(Sides::of(change));
        }

        let invocations =
            self.action_invocations.iter().map(|it| secrets.clean_address(&it.address)).collect();
        let mut plan =
            Plan { has_changes, changes: Vec::new(), output_changes: Vec::new(), invocations };
        for resource in self.resource_changes {
            let importing = resource.change.importing.is_some();
            let moved = resource.previous_address.filter(|previous| *previous != resource.address);
            let unchanged =
                importing.then_some(Action::Import).or(moved.as_ref().map(|_| Action::Move));
            let Some(action) = resource.change.action()?.or(unchanged) else { continue };
            let shows_values = !matches!(action, Action::Import | Action::Move | Action::Forget);
            plan.changes.push(Change {
                address: secrets.clean_address(&resource.address),
                action,
                actions: resource.change.actions.clone(),
                previous_address: moved.map(|address| secrets.clean_address(&address)),
                importing,
                deposed: resource.deposed.map(|key| secrets.clean(&key)),
                action_reason: resource.action_reason.map(|reason| secrets.clean(&reason)),
                attributes: if shows_values {
                    differ.attributes("", &resource.change)
                } else {
                    Vec::new()
                },
            });
        }
        for (name, change) in self.output_changes {
            let Some(action) = change.action()? else { continue };
            let name = secrets.clean(&name);
            plan.output_changes.push(OutputChange {
                attributes: differ.attributes(&name, &change),
                name,
                action,
            });
        }
        Ok(plan)
    }
}

impl RawChange {
    fn action(&self) -> Result<Option<Action>> {
        let actions: Vec<_> = self.actions.iter().map(String::as_str).collect();
        Ok(Some(match actions[..] {
            // OpenTofu lists the opening of an ephemeral resource, which changes nothing.
            ["no-op" | "open"] => return Ok(None),
            ["create"] => Action::Create,
            ["update"] => Action::Update,
            ["delete" | "forget", "create"] | ["create", "delete" | "forget"] => Action::Replace,
            ["delete"] => Action::Delete,
            ["read"] => Action::Read,
            ["forget"] => Action::Forget,
            _ => return Err(unknown(&format!("the action {actions:?}"))),
        }))
    }
}

/// A plan that cannot be shown whole is not shown at all.
fn unknown(what: &str) -> Error {
    Error::new(ErrorKind::Cli, format!("the plan has {what}, which this tfbox does not know"))
        .with_hint("upgrade tfbox, or use an older CLI")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str) -> Result<Plan> {
        serde_json::from_str::<PlanJson>(json).unwrap().mask(true, &Secrets::default())
    }

    #[test]
    fn a_providers_action_is_listed() {
        let plan =
            read(r#"{"format_version": "1.2", "action_invocations": [{"address": "action.a.b"}]}"#);
        assert_eq!(plan.unwrap().invocations, ["action.a.b"]);
    }

    #[test]
    fn a_plan_that_cannot_be_shown_whole_is_refused() {
        assert!(read(r#"{"format_version": "2.0"}"#).is_err());
        assert!(
            read(r#"{"format_version": "1.9", "output_changes": {"o": {"actions": ["melt"]}}}"#)
                .is_err()
        );
    }
}
