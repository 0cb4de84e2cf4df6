//! Builds the [`Plan`] that people read.

use super::mask::Mask;
use super::raw::{RawPlan, ResourceChange};
use super::{Action, AttributeChange, Change, OutputChange, Plan, Shown, diff};
use crate::printable;
use crate::secret::Secrets;

impl RawPlan {
    pub fn summary(&self, secrets: &Secrets) -> Plan {
        let mask = Mask::new(self, secrets);
        let changes: Vec<_> = self
            .resource_changes
            .iter()
            .filter_map(|resource| change(&mask, resource))
            .collect();
        let output_changes = self.output_changes.iter().filter_map(|(name, change)| {
            let name = printable(name);
            Some(OutputChange {
                action: change.action().ok()??,
                attributes: diff::attributes(&mask, &name, change),
                name,
            })
        });
        let output_changes: Vec<_> = output_changes.collect();
        let invocations: Vec<_> = self
            .action_invocations
            .iter()
            .map(|invocation| mask.address(&invocation.address))
            .collect();

        Plan {
            has_changes: !(changes.is_empty()
                && output_changes.is_empty()
                && invocations.is_empty()),
            drift: self
                .resource_drift
                .iter()
                .filter_map(|resource| drifted(&mask, resource))
                .collect(),
            changes,
            output_changes,
            invocations,
            assumed_inputs: Vec::new(),
            pending_inputs: Vec::new(),
        }
    }
}

fn change(mask: &Mask<'_>, resource: &ResourceChange) -> Option<Change> {
    let action = resource.action()?;
    let shows_values = !matches!(action, Action::Import | Action::Move | Action::Forget);
    Some(Change {
        address: mask.address(&resource.address),
        action,
        actions: resource.change.actions.clone(),
        previous_address: resource.moved_from().map(|address| mask.address(address)),
        importing: resource.change.importing.is_some(),
        deposed: resource.deposed.as_deref().map(printable),
        action_reason: resource.action_reason.as_deref().map(printable),
        attributes: if shows_values {
            diff::attributes(mask, "", &resource.change)
        } else {
            Vec::new()
        },
    })
}

/// Describes a resource's drift, less the changes between null and an empty value. Providers often
/// read back an empty collection where they had stored null, and nobody changed that.
fn drifted(mask: &Mask<'_>, resource: &ResourceChange) -> Option<Change> {
    let is_empty = |side: &Shown| match side {
        Shown::Known(value) => matches!(value.as_str(), "{}" | "[]" | "\"\""),
        other => *other == Shown::Absent,
    };
    let mut change = change(mask, resource).filter(|change| change.action != Action::Move)?;
    change
        .attributes
        .retain(|AttributeChange { before, after, .. }| !is_empty(before) || !is_empty(after));
    (change.action != Action::Update || !change.attributes.is_empty()).then_some(change)
}
