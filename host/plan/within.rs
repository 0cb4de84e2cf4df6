//! Whether a new plan does anything beyond one that was approved.

use std::collections::{BTreeMap, HashMap};

use super::raw::{RawChange, RawPlan, ResourceChange};
use crate::Json;
use crate::value::json::Node;
use crate::{ResourceProgress, ResourceStatus};

const TAINTED: &str = "replace_because_tainted";

/// A value in a plan, with the marks that say which of its parts only the apply will tell.
#[derive(Clone, Copy, Default)]
struct Planned<'a> {
    value: Option<Node<'a>>,
    unknown: Option<Node<'a>>,
}

impl RawPlan {
    /// Says what this plan would do beyond `approved`, if anything: a new address, another action, or
    /// another value where one was known. `tried` has how this run's earlier applies of that plan went.
    pub fn excess_over(&self, approved: &Self, tried: &[ResourceProgress]) -> Option<String> {
        let approved_changes: HashMap<_, _> = acting(approved)
            .map(|change| ((&change.address, &change.deposed), change))
            .collect();
        let statuses: HashMap<_, _> = tried
            .iter()
            .map(|resource| ((&resource.address, &resource.deposed), resource.status))
            .collect();

        for change in acting(self) {
            let address = &change.address;
            let status = statuses.get(&(address, &change.deposed)).copied();
            let excess = match approved_changes.get(&(address, &change.deposed)) {
                _ if status == Some(ResourceStatus::Done) => {
                    Some(format!("change again {address}"))
                }
                Some(approved) => {
                    excess_of(change, approved, status == Some(ResourceStatus::Failed))
                }
                // A replacement that creates first leaves the old object deposed until it is deleted.
                None if change.deposed.is_some()
                    && statuses
                        .get(&(address, &None))
                        .is_some_and(|status| *status != ResourceStatus::NotBegun) =>
                {
                    None
                }
                None => Some(format!("also change {address}")),
            };
            if let Some(excess) = excess {
                return Some(format!("it would {excess}"));
            }
        }

        let is_new = |(name, change): &(&String, &RawChange)| {
            change.actions != ["no-op"]
                && approved
                    .output_changes
                    .get(*name)
                    .is_none_or(|approved| !keeps(Planned::after(approved), Planned::after(change)))
        };
        if let Some((name, _)) = self.output_changes.iter().find(is_new) {
            return Some(format!("it would give the output `{name}` another value"));
        }
        let mut invocations = self.action_invocations.iter();
        let invocation =
            invocations.find(|invocation| !approved.action_invocations.contains(invocation))?;
        Some(format!("it would also invoke {}", invocation.address))
    }

    /// The resources that it begins by creating, other than in place of a tainted object.
    pub fn fresh_creations(&self) -> impl Iterator<Item = &str> {
        let is_fresh = |change: &&ResourceChange| {
            change
                .change
                .actions
                .first()
                .is_some_and(|action| action == "create")
                && change.action_reason.as_deref() != Some(TAINTED)
        };
        acting(self).filter(is_fresh).map(|change| &*change.address)
    }
}

/// The changes that do something to a resource or to its place in the state.
fn acting(plan: &RawPlan) -> impl Iterator<Item = &ResourceChange> {
    plan.resource_changes.iter().filter(|change| {
        change.mode != "data"
            && (change.change.actions != ["no-op"]
                || change.previous_address.is_some()
                || change.change.importing.is_some())
    })
}

/// Completes "it would ...". What `has_failed` may be finished, or replaced if it was left tainted.
fn excess_of(new: &ResourceChange, approved: &ResourceChange, has_failed: bool) -> Option<String> {
    let (actions, allowed) = (&new.change.actions, &approved.change.actions);
    let is_part = actions.iter().all(|action| allowed.contains(action));
    let is_mending = has_failed && (is_part || new.action_reason.as_deref() == Some(TAINTED));
    let is_same_object = (new.previous_address.is_none()
        || new.previous_address == approved.previous_address)
        && (new.change.importing.is_none() || new.change.importing == approved.change.importing);

    let address = &new.address;
    if !is_same_object || (actions != allowed && !is_mending) {
        return Some(format!("do something else to {address}"));
    }
    let [approved, new] = [approved, new].map(|resource| Planned::after(&resource.change));
    if keeps(approved, new) {
        return None;
    }
    let attribute = first_changed_member(approved, new).map(|name| format!(", in `{name}`"));
    let attribute = attribute.unwrap_or_default();
    Some(format!("give another value to {address}{attribute}"))
}

/// The name of a member in which the object `new` lacks a value that was known in `approved`.
fn first_changed_member(approved: Planned<'_>, new: Planned<'_>) -> Option<String> {
    let (approved, new) = (approved.members(), new.members());
    let member = |members: &BTreeMap<String, _>, key| members.get(key).copied().unwrap_or_default();
    let added = new.keys().filter(|key| !approved.contains_key(*key));
    let mut keys = approved.keys().chain(added);
    keys.find(|key| !keeps(member(&approved, *key), member(&new, *key)))
        .cloned()
}

/// Whether `new` has each value that was known in `approved`.
fn keeps(approved: Planned<'_>, new: Planned<'_>) -> bool {
    if approved.is_unknown() || new.is_unknown() {
        return approved.is_unknown();
    }
    match (approved.value, new.value) {
        (Some(one), Some(other)) if one.is_object() && other.is_object() => {
            first_changed_member(approved, new).is_none()
        }
        (Some(one), Some(other)) if one.is_list() && other.is_list() => {
            let (mut approved_items, mut new_items) = (approved.items(), new.items());
            if approved_items.len() != new_items.len() {
                return false;
            }
            if approved_items
                .iter()
                .zip(&new_items)
                .all(|(one, other)| keeps(*one, *other))
            {
                return true;
            }
            // A set's order follows from its values, and so changes as they become known.
            let take_match = |item: Planned<'_>| {
                new_items
                    .iter()
                    .position(|other| keeps(item, *other))
                    .map(|index| new_items.swap_remove(index))
                    .is_some()
            };
            // What is unknown would match anything, so it takes what is left.
            approved_items.sort_by_key(|item| (item.is_unknown(), item.has_unknown()));
            approved.has_unknown() && approved_items.into_iter().all(take_match)
        }
        (one, other) => one.map_or("null", Node::as_str) == other.map_or("null", Node::as_str),
    }
}

impl<'a> Planned<'a> {
    fn after(change: &'a RawChange) -> Self {
        Self {
            value: change.after.as_ref().map(Json::node),
            unknown: change.after_unknown.as_ref().map(Json::node),
        }
    }

    fn is_unknown(self) -> bool {
        self.unknown.is_some_and(Node::is_true)
    }

    fn has_unknown(self) -> bool {
        self.is_unknown()
            || self.items().into_iter().any(Self::has_unknown)
            || self.members().into_values().any(Self::has_unknown)
    }

    /// An object has no member whose value is unknown; only its marks have.
    fn members(self) -> BTreeMap<String, Self> {
        let of = |node: Option<Node<'a>>| {
            node.filter(|node| node.is_object())
                .map(Node::members)
                .unwrap_or_default()
        };
        let mut members: BTreeMap<_, _> = of(self.value)
            .into_iter()
            .map(|(key, value)| {
                (
                    key.into_owned(),
                    Self {
                        value: Some(value),
                        unknown: None,
                    },
                )
            })
            .collect();
        for (key, unknown) in of(self.unknown) {
            members.entry(key.into_owned()).or_default().unknown = Some(unknown);
        }
        members
    }

    fn items(self) -> Vec<Self> {
        let of = |node: Option<Node<'a>>| {
            node.filter(|node| node.is_list())
                .map(Node::items)
                .unwrap_or_default()
        };
        let marks = of(self.unknown);
        let item = |(index, value)| Self {
            value: Some(value),
            unknown: marks.get(index).copied(),
        };
        of(self.value).into_iter().enumerate().map(item).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_unknown_may_have_any_value() {
        for (approved, new, expected) in [
            (
                [r#"{"a":1}"#, r#"{"id":true}"#],
                [r#"{"a":1,"id":"x"}"#, "{}"],
                true,
            ),
            ([r#"{"a":1}"#, "{}"], [r#"{"a":2}"#, "{}"], false),
            ([r#"{"a":1}"#, "{}"], ["{}", r#"{"a":true}"#], false),
            ([r#"{"a":null}"#, "{}"], [r#"{"a":"x"}"#, "{}"], false),
            (["{}", "{}"], [r#"{"b":1}"#, "{}"], false),
            (
                ["[1,2]", "[false,false]"],
                ["[2,1]", "[false,false]"],
                false,
            ),
            (
                ["[5,null]", "[false,true]"],
                ["[1,5]", "[false,false]"],
                true,
            ),
            (
                ["[5,null]", "[false,true]"],
                ["[1,6]", "[false,false]"],
                false,
            ),
            (["[null]", "[true]"], ["[1,2]", "[]"], false),
        ] {
            let [approved, new] =
                [approved, new].map(|sides| sides.map(|json| Json::parse(json).unwrap()));
            let [one, other] = [&approved, &new].map(|[value, unknown]| Planned {
                value: Some(value.node()),
                unknown: Some(unknown.node()),
            });
            assert_eq!(keeps(one, other), expected, "{approved:?} {new:?}");
        }
    }
}
