//! Holds what a failed apply did against what its plan was to do, and keeps a failed plan with its error.

use std::collections::HashMap;
use std::iter::repeat_n;

use super::mask::Mask;
use super::raw::{RawPlan, ResourceChange};
use super::{Action, Plan};
use crate::report::{ApplyProgress, Attachment, ResourceProgress, ResourceStatus};
use crate::secret::Secrets;
use crate::{Error, printable};

impl RawPlan {
    /// `operations` has each create, update and delete that the CLI began, in order, with its address.
    pub fn progress(
        &self,
        secrets: &Secrets,
        operations: &[(String, Action, ResourceStatus)],
    ) -> ApplyProgress {
        // The CLI's events do not tell an address's deposed objects from its current one. So the
        // deletes at one address share a status, and none is called done unless all are.
        let mut statuses = HashMap::<_, Vec<_>>::new();
        let mut planned = HashMap::<_, usize>::new();
        for (address, action, status) in operations {
            statuses
                .entry((&**address, *action))
                .or_default()
                .push(*status);
        }
        for resource in &self.resource_changes {
            for action in operations_of(resource) {
                *planned.entry((&*resource.address, action)).or_default() += 1;
            }
        }
        let status_of = |operation| {
            let begun = statuses.get(&operation).map_or(&[][..], Vec::as_slice);
            let rest = repeat_n(
                ResourceStatus::NotBegun,
                planned[&operation].saturating_sub(begun.len()),
            );
            overall(begun.iter().copied().chain(rest)).unwrap_or(ResourceStatus::NotBegun)
        };

        let mask = Mask::new(self, secrets);
        let mut resources = Vec::new();
        for resource in &self.resource_changes {
            let entry = |action, status, done| ResourceProgress {
                address: mask.address(&resource.address),
                deposed: resource.deposed.as_deref().map(printable),
                action,
                status,
                done,
            };
            // The CLI begins from a state that has the plan's imports and moves.
            let adoptions = [
                resource.change.importing.as_ref().map(|_| Action::Import),
                resource.moved_from().map(|_| Action::Move),
            ];
            let adopted = adoptions
                .into_iter()
                .flatten()
                .filter(|_| !operations.is_empty());
            resources.extend(adopted.map(|action| entry(action, ResourceStatus::Done, Vec::new())));

            let steps: Vec<_> = operations_of(resource)
                .map(|action| (action, status_of((&*resource.address, action))))
                .collect();
            let (Some(action), Some(status)) = (
                resource.action(),
                overall(steps.iter().map(|&(_, status)| status)),
            ) else {
                continue;
            };

            let done = steps
                .iter()
                .filter(|(_, status)| *status == ResourceStatus::Done);
            resources.push(entry(
                action,
                status,
                done.map(|&(action, _)| action).collect(),
            ));
        }
        ApplyProgress { resources }
    }
}

/// The calls of its provider that change the resource. A replacement is a delete and a create.
fn operations_of(resource: &ResourceChange) -> impl Iterator<Item = Action> {
    resource
        .change
        .actions
        .iter()
        .filter_map(|action| match &**action {
            "create" => Some(Action::Create),
            "update" => Some(Action::Update),
            "delete" => Some(Action::Delete),
            _ => None,
        })
}

/// How far several operations got together, if there are any.
fn overall(statuses: impl Iterator<Item = ResourceStatus>) -> Option<ResourceStatus> {
    statuses.reduce(|one, other| match (one, other) {
        (ResourceStatus::Failed, _) | (_, ResourceStatus::Failed) => ResourceStatus::Failed,
        _ if one == other => one,
        _ => ResourceStatus::Unfinished,
    })
}

impl Attachment for Plan {}

impl Error {
    /// What the CLI had planned when it failed, as when `prevent_destroy` forbids a replacement.
    pub fn plan(&self) -> Option<&Plan> {
        self.attachment()?.downcast_ref()
    }

    pub(crate) fn with_plan(self, plan: Plan) -> Self {
        self.with_attachment(plan)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_object_is_called_deleted_while_another_at_its_address_may_be_meant() {
        let deleted = |deposed: Option<&str>| {
            json!({
                "address": "a_b.c", "mode": "managed", "type": "a_b", "name": "c", "deposed": deposed,
                "change": { "actions": ["delete"], "before": {}, "after": null },
            })
        };
        let changes = [deleted(None), deleted(Some("0a1b"))];
        let plan =
            json!({ "format_version": "1.2", "planned_values": {}, "resource_changes": changes });
        let plan = RawPlan::from_cli(plan.to_string().into()).unwrap();

        use ResourceStatus::{Done, Failed, Unfinished};
        for (begun, expected) in [
            (&[Done][..], Unfinished),
            (&[Done, Failed], Failed),
            (&[Done, Done], Done),
        ] {
            let operation = |&status| ("a_b.c".to_owned(), Action::Delete, status);
            let operations: Vec<_> = begun.iter().map(operation).collect();
            let resources = plan.progress(&Secrets::default(), &operations).resources;
            let statuses: Vec<_> = resources.iter().map(|resource| resource.status).collect();
            assert_eq!(statuses, [expected; 2]);
        }
    }
}
