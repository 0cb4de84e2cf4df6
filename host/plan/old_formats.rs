//! Plans of Terraform 0.12 to 0.14, which have today's fields but no marks.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::raw::{RawChange, RawPlan};
use super::sides::{Key, Sides, UNKNOWN};
use crate::Json;
use crate::secret::is_credential_name;
use crate::value::json::Node;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    planned_values: PlannedValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PlannedValues {
    outputs: BTreeMap<String, PlannedOutput>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PlannedOutput {
    sensitive: bool,
}

impl RawPlan {
    /// Withholds what those versions would have hidden, as far as `json` tells: sensitive outputs,
    /// and attributes that are named like credentials.
    pub(super) fn doubt_unmarked_credentials(&mut self, json: &str) {
        let is_unmarked = |change: &RawChange| {
            change.before_sensitive.is_none() && change.after_sensitive.is_none()
        };
        let resources = self
            .resource_changes
            .iter_mut()
            .chain(&mut self.resource_drift);
        for change in resources.map(|resource| &mut resource.change) {
            if is_unmarked(change) {
                change.unvouched = Some(credential_flags(Sides::from_change(change), 0));
            }
        }

        let planned = serde_json::from_str::<Document>(json).unwrap_or_default();
        let planned = planned.planned_values.outputs.into_iter();
        let mut sensitive: Vec<_> = planned
            .filter(|(_, output)| output.sensitive)
            .map(|(name, _)| name)
            .collect();
        let stored = self.prior_state().unwrap_or_default().outputs.into_iter();
        let stored = stored.filter(|(_, output)| {
            output
                .sensitive
                .as_ref()
                .is_some_and(|flag| flag.node().is_true())
        });
        sensitive.extend(stored.map(|(name, _)| name));
        for name in sensitive {
            if let Some(change) = self
                .output_changes
                .get_mut(&name)
                .filter(|change| is_unmarked(change))
            {
                change.after_sensitive = Some(flag(true));
            }
        }
    }
}

/// A tree of the shape of `sides`, with `true` for each string that is named like a credential.
fn credential_flags(mut sides: Sides<'_>, depth: usize) -> Json {
    // A value that becomes unknown still has its old parts.
    sides.0[UNKNOWN] = None;
    if !sides.can_split(depth) {
        let mut texts = sides.values().flat_map(Node::texts);
        return flag(texts.any(|(text, is_key)| is_key && is_credential_name(&text)));
    }

    let mut members = Vec::new();
    let mut items = Vec::new();
    for (key, child) in sides.children(depth) {
        match key {
            Key::Name(name)
                if is_credential_name(&name) && child.values().any(|value| value.is_string()) =>
            {
                members.push((name, flag(true)));
            }
            Key::Name(name) => members.push((name, credential_flags(child, depth + 1))),
            Key::Index(_) => items.push(credential_flags(child, depth + 1)),
        }
    }
    match (members.is_empty(), items.is_empty()) {
        (true, true) => flag(false),
        (true, false) => Json::list(&items),
        (false, _) => Json::object(members),
    }
}

fn flag(is_set: bool) -> Json {
    Json::from_compact(is_set.to_string())
}
