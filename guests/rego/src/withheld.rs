//! Makes it an error for a policy to read what the view withholds.
//!
//! To Rego a missing value is undefined, and a rule that meets one passes. So each is given a
//! stand-in, and [`crate::lower`] sends all that a policy reads through functions that fail on one.

use std::collections::HashMap;

use anyhow::bail;
use regorus::Value;
use tfbox_sdk::plan::MASK;
use tfbox_sdk::{Result, json};

use crate::extension::{Function, members};

/// Parts of Terraform's JSON that no grant shows.
const SECTIONS: [&str; 8] = [
    "planned_values",
    "configuration",
    "variables",
    "prior_state",
    "checks",
    "relevant_attributes",
    "deferred_changes",
    "timestamp",
];
const SECTION: &str = "(withheld section)";
const NEVER: &str = "which tfbox withholds from every step; use `input.resource_changes`";

/// Parts of a change that need `plan_values`.
const VALUES: [&str; 5] = [
    "before",
    "after",
    "after_unknown",
    "before_sensitive",
    "after_sensitive",
];
const VALUE: &str = "(withheld value)";
const NEEDS_GRANT: &str = "which needs `plan_values = true` in the step's `allow`";

/// The function that returns its argument, and fails if that is a stand-in.
pub const READ: &str = "tfbox_read";
/// The function that returns its argument, and fails if that holds a stand-in at any depth.
pub const INSPECT: &str = "tfbox_inspect";
/// The function that returns its argument if that is a collection. As in OPA, anything else has no
/// members.
pub const ITERATE: &str = "tfbox_iterate";
/// The function that checks and returns its first argument, which the second is about to index.
pub const INDEXED: &str = "tfbox_indexed";
/// The function that takes the place of the `in` operator.
pub const MEMBER: &str = "tfbox_member";

pub const FUNCTIONS: [Function; 6] = [
    (INDEXED, 2, |arguments| {
        let is_compared = matches!(arguments[0], Value::Set(_)) && members(&arguments[1]).is_some();
        check(&arguments[0], if is_compared { usize::MAX } else { 0 })
            .map(|()| arguments[0].clone())
    }),
    (READ, 1, |arguments| {
        check(&arguments[0], 0).map(|()| arguments[0].clone())
    }),
    (INSPECT, 1, |arguments| {
        check(&arguments[0], usize::MAX).map(|()| arguments[0].clone())
    }),
    (ITERATE, 1, |arguments| {
        Ok(if members(&arguments[0]).is_some() {
            arguments[0].clone()
        } else {
            Value::new_array()
        })
    }),
    (MEMBER, 2, |arguments| {
        is_member(&arguments[0], &arguments[1])
    }),
    ("object.get", 3, |arguments| {
        object_get(&arguments[0], &arguments[1], &arguments[2])
    }),
];

/// Where this plan has stand-ins.
pub struct StandIns<'a> {
    plan: &'a str,
    has_values: bool,
    /// The answers that [`Self::may_be`] has given.
    keys: HashMap<String, bool>,
}

impl<'a> StandIns<'a> {
    /// Parses `plan` and adds the stand-ins. The second result is the policy's `input`.
    pub fn add_to_plan(plan: &'a str) -> Result<(Self, Value)> {
        let mut input = Value::from_json_str(plan)?;
        let has_values = input["plan_values"] == Value::Bool(true);
        add_stand_ins(&mut input, has_values)?;
        Ok((
            Self {
                plan,
                has_values,
                keys: HashMap::new(),
            },
            input,
        ))
    }

    /// Whether `key` has a stand-in anywhere. Reading any other needs no watching.
    pub fn may_be(&mut self, key: &str) -> bool {
        *self.keys.entry(key.to_owned()).or_insert_with(|| {
            SECTIONS.contains(&key)
                || (!self.has_values && VALUES.contains(&key))
                || self.plan.contains(&format!("{}:\"{MASK}\"", json!(key)))
        })
    }

    /// Why `input.KEY` cannot be read, if it cannot.
    pub fn section(&self, key: &str) -> Option<String> {
        SECTIONS
            .contains(&key)
            .then(|| format!("this reads `input.{key}`, {NEVER}"))
    }

    /// Why `change.KEY` cannot be read, if it cannot.
    pub fn part_of_change(&self, key: &str) -> Option<String> {
        (!self.has_values && VALUES.contains(&key))
            .then(|| format!("this reads `change.{key}`, {NEEDS_GRANT}"))
    }
}

fn add_stand_ins(input: &mut Value, has_values: bool) -> Result<()> {
    fill(input, &SECTIONS, &SECTION.into())?;
    if has_values {
        return Ok(());
    }

    let stand_in = VALUE.into();
    for (key, section) in input.as_object_mut()?.iter_mut() {
        match &**key.as_string()? {
            "resource_changes" | "resource_drift" => {
                for resource in section.as_array_mut()?.iter_mut() {
                    if let Some(change) = resource.as_object_mut()?.get_mut(&"change".into()) {
                        fill(change, &VALUES, &stand_in)?;
                    }
                }
            }
            "output_changes" => {
                for (_, change) in section.as_object_mut()?.iter_mut() {
                    fill(change, &VALUES, &stand_in)?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Sets each of `keys` in `object` to `stand_in`.
fn fill(object: &mut Value, keys: &[&str], stand_in: &Value) -> anyhow::Result<()> {
    let object = object.as_object_mut()?;
    for &key in keys {
        object.insert(key.into(), stand_in.clone());
    }
    Ok(())
}

/// Fails if `value` is a stand-in or a mask, or holds one within `depth` levels.
fn check(value: &Value, depth: usize) -> anyhow::Result<()> {
    match value {
        Value::String(text) if **text == *SECTION => {
            bail!("this reads a section of the plan {NEVER}")
        }
        Value::String(text) if **text == *VALUE => bail!("this reads a value, {NEEDS_GRANT}"),
        Value::String(text) if **text == *MASK => {
            bail!("this reads a sensitive value, which no step is shown")
        }
        _ if depth == 0 => Ok(()),
        _ => match members(value) {
            Some(mut members) => members.try_for_each(|member| check(member, depth - 1)),
            None => Ok(()),
        },
    }
}

fn is_member(value: &Value, collection: &Value) -> anyhow::Result<Value> {
    let depth = if members(value).is_some() {
        usize::MAX
    } else {
        0
    };
    check(value, depth)?;

    let is_found = match collection {
        Value::Set(set) => set.contains(value),
        _ => members(collection).is_some_and(|mut members| members.any(|member| member == value)),
    };
    if !is_found {
        // A hidden member might equal `value`.
        check(collection, depth.saturating_add(1))?;
    }
    Ok(is_found.into())
}

/// Replaces `object.get`, which would give its default for a path that leads through a stand-in.
fn object_get(object: &Value, key: &Value, default: &Value) -> anyhow::Result<Value> {
    if object.as_object().is_err() {
        return Ok(Value::Undefined);
    }

    let path: Vec<_> = key
        .as_array()
        .map_or_else(|_| vec![key], |path| path.iter().collect());
    let found = path.into_iter().try_fold(object, |parent, key| {
        check(&parent[key], 0).map(|()| &parent[key])
    })?;
    Ok(if *found == Value::Undefined {
        default
    } else {
        found
    }
    .clone())
}
