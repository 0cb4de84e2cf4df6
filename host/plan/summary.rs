//! Builds the [`Plan`] that people read.

use std::collections::HashSet;

use super::diff::{self, Noise};
use super::drift::Drift;
use super::edit::{self, Edit, EditKey, MaskReason, Masking, Shown};
use super::mask::Mask;
use super::raw::{RawChange, RawPlan, ResourceChange};
use super::schemas::Schemas;
use super::sides::{Sides, UNKNOWN};
use super::{Action, Change, FailedCheck, OutputChange, Plan};
use crate::report::Result;
use crate::secret::Secrets;
use crate::value::json::Node;
use crate::{Diagnostic, printable};

impl RawPlan {
    /// `warnings` are the CLI's, from when it made the plan.
    pub fn summary(&self, secrets: &Secrets, warnings: &[Diagnostic]) -> Plan {
        let mask = Mask::new(self, secrets);
        let changes: Vec<_> = self
            .resource_changes
            .iter()
            .filter_map(|resource| planned(&mask, resource))
            .chain(
                self.refreshed_moves()
                    .map(|moved| change(&mask, moved, Action::Move, Vec::new())),
            )
            .collect();
        let output_changes: Vec<_> = self
            .output_changes
            .iter()
            .filter_map(|(name, change)| output(&mask, name, change))
            .collect();
        let invocations: Vec<_> = self
            .action_invocations
            .iter()
            .map(|invocation| mask.address(&invocation.address))
            .collect();

        let mut plan = Plan {
            has_changes: !(changes.is_empty()
                && output_changes.is_empty()
                && invocations.is_empty()),
            changes,
            drift: Vec::new(),
            in_sync: false,
            output_changes,
            invocations,
            assumed_inputs: Vec::new(),
            pending_inputs: Vec::new(),
            failed_checks: self.failed_checks(&mask),
            warnings: self.other_warnings(&mask, warnings),
            is_partial: self.complete == Some(false) && !self.has_failed(),
            errored: self.has_failed(),
            knows_secrets: true,
            has_doubtful_drift: false,
        };
        self.add_drift(&mut plan, &mask, None);
        plan
    }

    /// Judges the drift of `plan`, its summary, again. `schemas` is what `providers schema -json` prints.
    pub fn settle_drift(&self, plan: &mut Plan, secrets: &Secrets, schemas: &[u8]) -> Result<()> {
        let schemas = Schemas::parse(schemas)?;
        self.add_drift(plan, &Mask::new(self, secrets), Some(&schemas));
        Ok(())
    }

    fn add_drift(&self, plan: &mut Plan, mask: &Mask, schemas: Option<&Schemas<'_>>) {
        let Drift {
            resources,
            has_doubt,
        } = Drift::find(self, mask, schemas);
        let drifted = |(resource, action, edits)| change(mask, resource, action, edits);
        plan.drift = resources.into_iter().map(drifted).collect();
        plan.has_doubtful_drift = has_doubt;
        plan.in_sync = plan.drift.is_empty()
            && plan.invocations.is_empty()
            && plan
                .changes
                .iter()
                .all(|change| change.action == Action::Read)
            && self.outputs_only_follow(!plan.changes.is_empty());
    }

    /// Whether each output that changes only waits for a read, or passes on a value that a refresh has found.
    fn outputs_only_follow(&self, has_reads: bool) -> bool {
        let changed = self
            .output_changes
            .values()
            .filter(|change| change.action() != Ok(None));
        let mut changed = changed.map(Sides::from_change).peekable();
        let drifted = self
            .resource_drift
            .iter()
            .filter(|_| changed.peek().is_some());
        let refreshed: HashSet<Vec<_>> = drifted
            .flat_map(|resource| Sides::from_change(&resource.change).split().into_values())
            .map(|attribute| attribute.values().map(|value| value.as_str()).collect())
            .collect();

        changed.all(|output| {
            let values: Vec<_> = output.values().map(|value| value.as_str()).collect();
            (has_reads && output.flags_within(UNKNOWN))
                || (values.len() == 2 && refreshed.contains(&values))
        })
    }

    /// The moves of a plan that only refreshes, which lists them among its drift alone.
    fn refreshed_moves(&self) -> impl Iterator<Item = &ResourceChange> {
        let planned: HashSet<_> = self
            .resource_changes
            .iter()
            .filter_map(ResourceChange::moved_from)
            .collect();
        self.resource_drift.iter().filter(move |resource| {
            !resource.lists("delete")
                && resource
                    .moved_from()
                    .is_some_and(|from| !planned.contains(from))
        })
    }

    fn failed_checks(&self, mask: &Mask) -> Vec<FailedCheck> {
        let checks = self.checks.iter().flatten();
        let instances = checks.flat_map(|check| match &check.instances[..] {
            [] => std::slice::from_ref(check),
            instances => instances,
        });
        let failed = instances.filter(|check| matches!(&*check.status, "fail" | "error"));
        failed
            .map(|check| {
                let address = check
                    .address
                    .get("to_display")
                    .map(|address| address.to_text());
                FailedCheck {
                    address: mask.address(&address.unwrap_or_default()),
                    messages: check
                        .problems
                        .iter()
                        .map(|problem| mask.text(&problem.message))
                        .collect(),
                }
            })
            .collect()
    }

    /// Masks the warnings, and leaves out each that only repeats the message of a failed check.
    fn other_warnings(&self, mask: &Mask, warnings: &[Diagnostic]) -> Vec<Diagnostic> {
        let failed = self.failed_checks(mask);
        let messages: HashSet<_> = failed.iter().flat_map(|check| &check.messages).collect();
        let masked = warnings.iter().cloned().map(|mut warning| {
            for text in warning.texts() {
                *text = mask.text(text);
            }
            warning.address = warning.address.map(|address| mask.address(&address));
            warning
        });
        masked
            .filter(|warning| {
                warning
                    .detail
                    .as_ref()
                    .is_none_or(|detail| !messages.contains(detail))
            })
            .collect()
    }
}

fn planned(mask: &Mask, resource: &ResourceChange) -> Option<Change> {
    let action = resource.action()?;
    let edits = match action {
        Action::Import | Action::Move | Action::Forget => Vec::new(),
        Action::Update => unless_empty(|noise| diff::of_resource(mask, &resource.change, noise)),
        _ => diff::of_resource(mask, &resource.change, Noise::Empty),
    };
    Some(change(mask, resource, action, edits))
}

fn output(mask: &Mask, name: &str, change: &RawChange) -> Option<OutputChange> {
    let action = change.action().ok()??;
    let edits = unless_empty(|noise| diff::of_output(mask, name, change, noise));
    Some(OutputChange {
        name: printable(name),
        action,
        attributes: edit::flatten(&edits),
        edits,
    })
}

/// The edits less their noise, unless that is all that there is to explain an update.
fn unless_empty(edits: impl Fn(Noise) -> Vec<Edit>) -> Vec<Edit> {
    match edits(Noise::Empty) {
        telling if telling.is_empty() => edits(Noise::Nothing),
        telling => telling,
    }
}

fn change(mask: &Mask, resource: &ResourceChange, action: Action, mut edits: Vec<Edit>) -> Change {
    if resource.r#type == "terraform_data" {
        let output = EditKey::Name("output".to_owned());
        edits
            .iter_mut()
            .filter(|edit| edit.key == output)
            .for_each(explain_restored_marks);
    }

    let importing = resource.change.importing.as_ref();
    let import_id = importing.and_then(|importing| importing.node().member("id"));
    Change {
        address: mask.address(&resource.address),
        action,
        actions: resource.change.actions.clone(),
        previous_address: resource.moved_from().map(|address| mask.address(address)),
        importing: importing.is_some(),
        import_id: import_id
            .filter(|&id| id.is_string() && !mask.hides(id) && !is_marked_id(&resource.change))
            .map(|id| id.to_text().into_owned()),
        deposed: resource.deposed.as_deref().map(printable),
        action_reason: resource.action_reason.as_deref().map(printable),
        attributes: edit::flatten(&edits),
        edits,
    }
}

/// Whether the ID of an import may be a secret, as that of a `random_password` is the password.
fn is_marked_id(change: &RawChange) -> bool {
    let id = change
        .importing
        .as_ref()
        .and_then(|importing| importing.node().member("id"));
    id.is_some_and(|id| has_withheld_value_in(&id.to_text(), Sides::from_change(change), 0))
}

fn has_withheld_value_in(text: &str, sides: Sides<'_>, depth: usize) -> bool {
    if !sides.is_withheld_within() {
        return false;
    }
    let children = sides.children(depth);
    if children.is_empty() {
        let mut values = sides.values().flat_map(Node::scalars).map(Node::to_text);
        return values.any(|value| !value.is_empty() && text.contains(&*value));
    }
    let mut children = children.into_values();
    children.any(|child| has_withheld_value_in(text, child, depth + 1))
}

fn explain_restored_marks(edit: &mut Edit) {
    if edit.masking.is_none() && [&edit.before, &edit.after].contains(&&Shown::Sensitive) {
        edit.masking = Some(Box::new(Masking {
            reason: MaskReason::CopyOfInput,
            before: None,
            after: None,
            secret_changes: false,
        }));
    }
    edit.parts.iter_mut().for_each(explain_restored_marks);
}
