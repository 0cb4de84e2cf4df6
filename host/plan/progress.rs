//! Holds what a failed apply did against what its plan was to do, and keeps a failed plan with its error.

use std::collections::HashMap;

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
        let mut unclaimed = HashMap::<_, Vec<_>>::new();
        for (address, action, status) in operations {
            unclaimed
                .entry((&**address, *action))
                .or_default()
                .push(*status);
        }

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
                .map(|action| {
                    let begun = unclaimed.get_mut(&(&*resource.address, action));
                    (
                        action,
                        begun.and_then(Vec::pop).unwrap_or(ResourceStatus::NotBegun),
                    )
                })
                .collect();
            let (Some(action), Some(status)) = (resource.action(), overall(&steps)) else {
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

/// How far a resource got by all its `steps`, if it has any.
fn overall(steps: &[(Action, ResourceStatus)]) -> Option<ResourceStatus> {
    let &(_, first) = steps.first()?;
    let mut statuses = steps.iter().map(|&(_, status)| status);
    Some(
        if statuses
            .clone()
            .any(|status| status == ResourceStatus::Failed)
        {
            ResourceStatus::Failed
        } else if statuses.all(|status| status == first) {
            first
        } else {
            ResourceStatus::Unfinished
        },
    )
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
