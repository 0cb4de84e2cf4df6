//! Tells what somebody changed outside Terraform from the rest of what a refresh finds.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use super::Action;
use super::attachments::{Attachments, References};
use super::diff::{self, Noise};
use super::edit::{Edit, EditKey, EditKind, Shown};
use super::mask::Mask;
use super::raw::{RawPlan, ResourceChange};
use super::schemas::Schemas;
use super::sides::{Key, Sides, UNKNOWN};
use crate::literal::address;
use crate::value::json::Node;

#[derive(Default)]
pub(super) struct Drift<'a> {
    pub resources: Vec<(&'a ResourceChange, Action, Vec<Edit>)>,
    /// Whether a changed value was judged without knowing if anyone but its provider can set it.
    pub has_doubt: bool,
}

impl<'a> Drift<'a> {
    /// A deletion is drift, and so is a changed attribute that the plan would change back. Any other
    /// attribute is, unless the stack's own resources have changed it or only its provider can.
    /// Without `schemas`, an attribute that the module does not write is taken for the provider's.
    pub fn find(plan: &'a RawPlan, mask: &Mask, schemas: Option<&Schemas<'_>>) -> Self {
        let current = plan
            .resource_changes
            .iter()
            .filter(|resource| resource.deposed.is_none());
        let planned: LazyCell<HashMap<_, _>, _> = LazyCell::new(|| {
            current
                .map(|resource| (&resource.address, resource))
                .collect()
        });
        let blocks = LazyCell::new(|| plan.resource_blocks());
        let references = LazyCell::new(|| References::of(plan));

        let mut drift = Self::default();
        for resource in &plan.resource_drift {
            let Ok(Some(action)) = resource.change.action() else {
                continue;
            };
            let mut edits = diff::of_resource(mask, &resource.change, Noise::EmptyOrZero);
            if action != Action::Update {
                drift.resources.push((resource, action, edits));
                continue;
            } else if edits.is_empty() {
                continue;
            }

            let schema =
                schemas.and_then(|all| all.block(&resource.provider_name, &resource.r#type));
            if let Some(schema) = &schema {
                schema.retain_settable(&mut edits);
            }

            let reverted = planned
                .get(&resource.address)
                .map(|planned| known_changes(planned));
            let block = blocks.get(&address::without_keys(&resource.address));
            let attachments = references.to(resource);
            let found = resource.change.after.as_ref();
            edits.retain_mut(|edit| {
                let EditKey::Name(name) = edit.key.clone() else {
                    return true;
                };
                if reverted.as_ref().is_some_and(|names| names.contains(&name)) {
                    return true;
                }

                let is_written = block.is_none_or(|block| block.expressions.contains_key(&name));
                let value = found.and_then(|values| values.node().member(&name));
                if is_respelt(edit)
                    || attachments.manage(&name)
                    || !retain_unexplained(edit, &name, value, &attachments, is_written)
                {
                    return false;
                }
                drift.has_doubt |= schema.is_none();
                is_written || schema.is_some()
            });
            if !edits.is_empty() {
                drift.resources.push((resource, action, edits));
            }
        }
        drift
    }
}

/// The attributes to which an update gives another value, which is known. Of a replacement, only
/// those that force it count, since all others go back to how the module spells them.
fn known_changes(planned: &ResourceChange) -> HashSet<String> {
    if planned.action() == Some(Action::Replace) {
        let paths = planned.change.replace_paths.iter();
        let paths = paths.flat_map(|paths| paths.node().items());
        return paths
            .filter_map(|path| Some(path.items().first()?.to_text().into_owned()))
            .collect();
    }

    let sides = Sides::from_change(&planned.change);
    let attributes = sides
        .split()
        .into_iter()
        .filter(|_| sides.values().count() == 2);
    let changed =
        attributes.filter(|(_, attribute)| !attribute.is_unchanged() && !attribute.flags(UNKNOWN));
    changed
        .filter_map(|(key, _)| match key {
            Key::Name(name) => Some(name.into_owned()),
            Key::Index(_) => None,
        })
        .collect()
}

/// Whether a provider has only read back the same value in its own spelling: JSON in another layout,
/// a name in another case, or 0 for the -1 that means "all".
fn is_respelt(edit: &Edit) -> bool {
    match (&edit.before, &edit.after) {
        _ if edit.is_document => edit.parts.is_empty(),
        (Shown::Known(before), Shown::Known(after)) => {
            let texts = (before.as_str(), after.as_str());
            texts == ("-1", "0") || texts.0.eq_ignore_ascii_case(texts.1)
        }
        _ => false,
    }
}

/// Drops what the `attachments` account for from the edit of an attribute that now has `value`.
/// Returns whether anything is left.
fn retain_unexplained(
    edit: &mut Edit,
    attribute: &str,
    value: Option<Node<'_>>,
    attachments: &Attachments<'_>,
    is_written: bool,
) -> bool {
    let Some(value) = value.filter(|_| attachments.exist()) else {
        return true;
    };
    let sources = attachments.sources_of(attribute);
    if !value.is_list() || edit.parts.is_empty() {
        return !sources.explain(value);
    }

    let members = value.items();
    let is_attached_to = LazyCell::new(|| members.iter().any(|&member| sources.explain(member)));
    edit.parts.retain(|part| match part.key {
        // An apply has removed the resource that had attached it, or that resource has drifted itself.
        _ if part.kind == EditKind::Removed => is_written || !*is_attached_to,
        EditKey::Index(index) => members
            .get(index)
            .is_none_or(|&member| !sources.explain(member)),
        EditKey::Name(_) => true,
    });
    !edit.parts.is_empty()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::secret::Secrets;

    #[test]
    fn a_removal_is_in_doubt_unless_the_stack_attaches_to_that_list() {
        let resource = |r#type: &str, action: &str, before: &Value, after: &Value| {
            json!({
                "address": format!("{type}.a"), "mode": "managed", "type": r#type, "name": "a",
                "change": { "actions": [action], "before": before, "after": after },
            })
        };
        let own = json!({ "role": "app", "policy_arn": "arn:read" });
        let after =
            json!({ "id": "app", "attached": ["arn:read"], "inline": [{ "name": "kept" }] });
        let is_in_doubt = |attribute: &str, removed: Value| {
            let mut before = after.clone();
            before[attribute].as_array_mut().unwrap().push(removed);
            let plan = json!({
                "format_version": "1.2",
                "planned_values": {},
                "resource_changes": [resource("aws_attachment", "no-op", &own, &own)],
                "resource_drift": [resource("aws_role", "update", &before, &after)],
                "configuration": { "root_module": { "resources": [{ "address": "aws_role.a" }] } },
            });
            let plan = RawPlan::from_cli(plan.to_string().into()).unwrap();
            Drift::find(&plan, &Mask::new(&plan, &Secrets::default()), None).has_doubt
        };
        assert!(!is_in_doubt("attached", json!("arn:old")));
        assert!(is_in_doubt("inline", json!({ "name": "guardrail" })));
    }
}
