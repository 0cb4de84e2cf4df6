//! Changes of `sensitive` marks alone. The CLI lists each as an update, but calls no provider for it.

use std::collections::BTreeSet;

use super::raw::{RawChange, RawPlan};
use super::sides::Sides;

impl RawPlan {
    /// Turns each such update into a no-op, so that it is no change, drift or finding.
    pub(super) fn drop_changes_of_marks(&mut self) {
        self.resource_drift
            .retain(|resource| !resource.change.is_of_marks_alone());
        for resource in &mut self.resource_changes {
            if resource.change.is_of_marks_alone() {
                resource.change.actions = vec!["no-op".to_owned()];
                self.remarked.insert(resource.address.clone());
            }
        }
        for change in self
            .output_changes
            .values_mut()
            .filter(|change| change.is_of_marks_alone())
        {
            change.actions = vec!["no-op".to_owned()];
            self.has_remarked_outputs = true;
        }
    }

    /// Whether an apply would change anything. `by_cli` is what the CLI's exit code said.
    pub fn has_changes(&self, by_cli: bool) -> bool {
        let has_remarked = self.has_remarked_outputs || !self.remarked.is_empty();
        (by_cli && !has_remarked)
            || !self.planned_actions().is_empty()
            || !self.changed_outputs().is_empty()
    }

    /// Whether a change of marks may be the cause of another. The CLI counts it as an update when it
    /// decides to replace a resource for a trigger, to put off reading data, or to invoke an action.
    pub fn may_act_on_marks(&self) -> bool {
        const FOLLOWING: [&str; 2] = ["replace_by_triggers", "read_because_dependency_pending"];
        let mut reasons = self
            .resource_changes
            .iter()
            .filter_map(|resource| resource.action_reason.as_deref());
        !self.remarked.is_empty()
            && (!self.action_invocations.is_empty()
                || reasons.any(|reason| FOLLOWING.contains(&reason)))
    }

    /// The address of each resource that changes, with its actions, and of each invoked action.
    pub fn planned_actions(&self) -> BTreeSet<(&str, &[String])> {
        let changed = self
            .resource_changes
            .iter()
            .filter(|resource| resource.action().is_some());
        let invoked = self
            .action_invocations
            .iter()
            .map(|invocation| (&*invocation.address, &[][..]));
        changed
            .map(|resource| (&*resource.address, &resource.change.actions[..]))
            .chain(invoked)
            .collect()
    }

    pub fn changed_outputs(&self) -> BTreeSet<String> {
        let changed = self
            .output_changes
            .iter()
            .filter(|(_, change)| change.action() != Ok(None));
        changed.map(|(name, _)| name.clone()).collect()
    }
}

impl RawChange {
    fn is_of_marks_alone(&self) -> bool {
        let sides = Sides::from_change(self);
        self.actions == ["update"]
            && self.before.is_some()
            && sides.is_marked_within()
            && sides.is_unchanged()
    }
}
