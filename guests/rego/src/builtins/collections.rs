//! Arrays and sets.

use std::slice;

use super::builtin::{Builtin, discerning, plain};
use crate::outcome::{self, OrUndefined, Outcome, optional};
use crate::value::{Type, Value};

pub const BUILTINS: &[Builtin] = &[
    discerning("count", 1, |it| match &it[0] {
        Value::String(text) => Ok(text.chars().count().into()),
        Value::Hidden(hidden) if hidden.types.has(Type::String) => Err(it[0].doubt()),
        collection => Ok(collection.members()?.size_hint().0.into()),
    }),
    plain("max", 1, |it| {
        it[0].list()?.iter().max().cloned().or_undefined()
    }),
    plain("min", 1, |it| {
        it[0].list()?.iter().min().cloned().or_undefined()
    }),
    discerning("sort", 1, |it| {
        let mut items = it[0].list()?.to_vec();
        items.sort();
        outcome::all(
            items
                .windows(2)
                .map(|pair| pair[0].order(&pair[1]).map(drop)),
        )?;
        Ok(items.into())
    }),
    plain("any", 1, |it| {
        Ok(it[0].list()?.contains(&true.into()).into())
    }),
    plain("all", 1, |it| {
        Ok(it[0].list()?.iter().all(|item| *item == true.into()).into())
    }),
    discerning("array.concat", 2, |it| {
        Ok([it[0].array()?, it[1].array()?].concat().into())
    }),
    discerning("array.flatten", 1, |it| {
        let parts = it[0].array()?.iter();
        let parts = parts.map(|item| Ok(optional(item.array())?.unwrap_or(slice::from_ref(item))));
        Ok(outcome::all(parts)?.concat().into())
    }),
    discerning("array.reverse", 1, |it| {
        Ok(it[0].array()?.iter().rev().cloned().collect())
    }),
    discerning("array.slice", 3, |it| {
        let items = it[0].array()?;
        let stop = it[2].integer()?.clamp(0, items.len() as i64);
        let start = it[1].integer()?.clamp(0, stop);
        Ok(items[start as usize..stop as usize].to_vec().into())
    }),
    discerning("or", 2, union),
    discerning("union", 1, |it| union(it[0].set_members()?)),
    discerning("and", 2, |it| select(&it[0], &it[1], true)),
    discerning("intersection", 1, |it| match it[0].set_members()? {
        [] => Ok(it[0].clone()),
        sets => sets
            .iter()
            .try_fold(sets[0].clone(), |common, set| select(&common, set, true)),
    }),
    discerning("set_diff", 2, |it| difference(&it[0], &it[1])),
];

fn union(sets: &[Value]) -> Outcome<Value> {
    Ok(Value::set(
        outcome::all(sets.iter().map(Value::set_members))?.concat(),
    ))
}

pub fn difference(set: &Value, other: &Value) -> Outcome<Value> {
    select(set, other, false)
}

/// The members of `set` that are also in `other`, or those that are not.
fn select(set: &Value, other: &Value, is_in_other: bool) -> Outcome<Value> {
    other.set_members()?;
    let mut selected = Vec::new();
    for member in set.set_members()? {
        if other.has_member(member)? == is_in_other {
            selected.push(member.clone());
        }
    }
    Ok(Value::set(selected))
}
