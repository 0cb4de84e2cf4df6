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
}

#[derive(Deserialize)]
struct ResourceChange {
    address: String,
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
    pub fn mask(self, has_changes: bool, secrets: &Secrets) -> Result<Plan> {
        if self.format_version.split('.').next() != Some("1") {
            return Err(unknown(&format!("format version {}", self.format_version)));
        }
        let mut differ = Differ::new(secrets);
        let resources = self.resource_changes.iter().map(|resource| &resource.change);
        for change in resources.chain(self.output_changes.values()) {
            differ.learn(Sides::of(change));
        }

        let mut plan = Plan { has_changes, changes: Vec::new(), output_changes: Vec::new() };
        for resource in self.resource_changes {
            let importing = resource.change.importing.is_some();
            let moved = resource.previous_address.filter(|previous| *previous != resource.address);
            let unchanged =
                importing.then_some(Action::Import).or(moved.as_ref().map(|_| Action::Move));
            let Some(action) = resource.change.action()?.or(unchanged) else { continue };
            let shows_values = !matches!(action, Action::Import | Action::Move | Action::Forget);
            plan.changes.push(Change {
                address: secrets.clean(&resource.address),
                action,
                previous_address: moved.map(|address| secrets.clean(&address)),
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
