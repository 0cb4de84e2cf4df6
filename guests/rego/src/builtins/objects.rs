//! Objects.

use std::slice;

use super::builtin::{Builtin, discerning, plain};
use crate::outcome::{OrUndefined, Outcome, optional};
use crate::value::{Object, Value};

pub const BUILTINS: &[Builtin] = &[
    discerning("object.get", 3, |it| {
        it[0].object()?;
        let path = optional(it[1].array())?.unwrap_or(slice::from_ref(&it[1]));
        let found = path
            .iter()
            .try_fold(it[0].clone(), |parent, key| parent.get(key));
        Ok(optional(found)?.unwrap_or_else(|| it[2].clone()))
    }),
    discerning("object.keys", 1, |it| Ok(keys(it[0].object()?))),
    discerning("object.filter", 2, |it| select(&it[0], &it[1], true)),
    discerning("object.remove", 2, |it| select(&it[0], &it[1], false)),
    plain("object.subset", 2, |it| match (&it[0], &it[1]) {
        (Value::Array(items), Value::Set(members)) => {
            Ok((!items.is_empty() && members.iter().all(|member| items.contains(member))).into())
        }
        (whole, part) => Ok(is_subset(whole, part).or_undefined()?.into()),
    }),
    discerning("object.union", 2, union),
    discerning("object.union_n", 1, |it| union(it[0].array()?)),
];

fn keys(object: &Object) -> Value {
    Value::set(
        object
            .entries()
            .iter()
            .map(|(key, _)| key.clone())
            .collect(),
    )
}

/// The entries whose keys are among `names`, or those whose keys are not.
fn select(object: &Value, names: &Value, is_named: bool) -> Outcome<Value> {
    let names = optional(names.object())?.map_or_else(|| names.clone(), keys);
    names.list()?;
    let mut selected = Vec::new();
    for entry in object.object()?.entries() {
        if names.has_member(&entry.0)? == is_named {
            selected.push(entry.clone());
        }
    }
    Ok(Object::new(selected).into())
}

/// A later value replaces an earlier one, unless both are objects.
fn union(objects: &[Value]) -> Outcome<Value> {
    let mut entries = Vec::new();
    for object in objects {
        entries.extend_from_slice(object.object()?.entries());
    }
    entries.sort_by(|one, other| one.0.cmp(&other.0));

    let mut merged: Vec<(Value, Value)> = Vec::new();
    for (key, value) in entries {
        match merged.last_mut().filter(|last| last.0 == key) {
            Some((_, earlier)) => {
                *earlier = optional(union(&[earlier.clone(), value.clone()]))?.unwrap_or(value)
            }
            None => merged.push((key, value)),
        }
    }
    Ok(Object::new(merged).into())
}

/// `None` unless both are collections of one type. An array's part must be a run of its items.
fn is_subset(whole: &Value, part: &Value) -> Option<bool> {
    Some(match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => part.entries().iter().all(|(key, value)| {
            whole
                .get(key)
                .is_some_and(|own| own == value || is_subset(own, value) == Some(true))
        }),
        (Value::Set(whole), Value::Set(part)) => part
            .iter()
            .all(|member| whole.binary_search(member).is_ok()),
        (Value::Array(whole), Value::Array(part)) => {
            part.is_empty() || whole.windows(part.len()).any(|run| *run == ***part)
        }
        _ => return None,
    })
}
