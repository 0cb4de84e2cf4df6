//! The section `planned_values`. Each value is hidden at least as far as in its change.

use std::collections::HashMap;

use super::members::{is_sensitive, map_items, map_members, rebuild};
use super::secrecy::Secrecy;
use crate::Json;
use crate::plan::raw::{RawChange, RawPlan};
use crate::plan::sides::{AFTER, BEFORE, MARKS, Sides, UNVOUCHED, has_flag};
use crate::secret::MASK;
use crate::value::json::Node;

struct PlannedValues<'a> {
    plan: &'a RawPlan,
    secrecy: &'a Secrecy,
    changes: HashMap<&'a str, &'a RawChange>,
}

pub(super) fn masked(plan: &RawPlan, secrecy: &Secrecy, section: Node<'_>) -> Json {
    let current = plan
        .resource_changes
        .iter()
        .filter(|resource| resource.deposed.is_none());
    let values = PlannedValues {
        plan,
        secrecy,
        changes: current
            .map(|resource| (&*resource.address, &resource.change))
            .collect(),
    };
    rebuild(section, |members, key, value| match key {
        "outputs" => members.add(
            key,
            map_members(value, |name, output| values.output(name, output)),
        ),
        "root_module" => members.add(key, values.module(value)),
        _ => members.withhold(key, value),
    })
}

impl PlannedValues<'_> {
    fn module(&self, module: Node<'_>) -> Json {
        rebuild(module, |members, key, value| match key {
            "address" => members.add(key, self.address(value)),
            "resources" => members.add(key, map_items(value, |resource| self.resource(resource))),
            "child_modules" => members.add(key, map_items(value, |child| self.module(child))),
            _ => members.withhold(key, value),
        })
    }

    fn resource(&self, resource: Node<'_>) -> Json {
        let secrecy = self.secrecy;
        let address = resource
            .member("address")
            .map(Node::to_text)
            .unwrap_or_default();
        let own_marks = resource.member("sensitive_values");
        let change = self
            .changes
            .get(&*address)
            .map(|change| Sides::from_change(change));

        // Its own marks are passed on. Those of both sides of its change hide as they do there.
        let mut marks = Sides::marked(None, own_marks);
        if let Some(change) = change {
            let unvouched = change.0[UNVOUCHED].filter(|&flags| has_flag(flags));
            marks.0[MARKS[AFTER]] = change.0[MARKS[AFTER]];
            marks.0[UNVOUCHED] = unvouched.or(change.0[MARKS[BEFORE]]);
        }
        let own = Sides::marked(resource.member("values"), own_marks);
        let holds_secret =
            secrecy.holds_secret(own) || change.is_some_and(|change| secrecy.holds_secret(change));
        let is_derived = secrecy.derived_attributes(&address, holds_secret);

        rebuild(resource, |members, key, value| match key {
            "mode"
            | "type"
            | "name"
            | "provider_name"
            | "schema_version"
            | "identity_schema_version" => members.add(key, value.to_json()),
            "address" => members.add(key, self.address(value)),
            "index" => members.add(key, secrecy.key(value)),
            // An identity has no marks, and may be made from any of the resource's values.
            "identity" => members.add_value(&secrecy.mask, (key, value), holds_secret),
            "sensitive_values" => {}
            "values" => {
                let marks =
                    members.add_masked(&secrecy.mask, (key, value), marks, Some(&is_derived));
                if own_marks.is_some() || has_flag(marks.node()) {
                    members.add("sensitive_values", marks);
                }
            }
            _ => members.withhold(key, value),
        })
    }

    fn output(&self, name: &str, output: Node<'_>) -> Json {
        let mask = &self.secrecy.mask;
        let change = self.plan.output_changes.get(name).map(Sides::from_change);
        let is_marked = is_sensitive(output) || change.is_some_and(Sides::is_withheld_within);
        let is_hidden = is_marked
            || output
                .member("value")
                .is_some_and(|value| mask.hides(value));

        rebuild(output, |members, key, value| match key {
            "sensitive" if self.plan.added_marks.outputs.contains(name) => {
                members.add(key, Json::from_compact(false.to_string()))
            }
            "sensitive" => members.add(key, value.to_json()),
            // The type of an object has its keys.
            "type" if !is_hidden || value.is_string() => members.add(key, value.to_json()),
            "type" => members.add(key, Json::string(MASK)),
            "value" => members.add_value(mask, (key, value), is_marked),
            _ => members.withhold(key, value),
        })
    }

    fn address(&self, address: Node<'_>) -> Json {
        Json::string(&self.secrecy.mask.address(&address.to_text()))
    }
}
