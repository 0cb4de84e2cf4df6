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
    edit.parts.retain(|part| match part.key {
        // An apply has removed the resource that had attached it, or that resource has drifted itself.
        _ if part.kind == EditKind::Removed => is_written,
        EditKey::Index(index) => members
            .get(index)
            .is_none_or(|&member| !sources.explain(member)),
        EditKey::Name(_) => true,
    });
    !edit.parts.is_empty()
}
