//! Sprig's functions on maps. Where Go's order is random, these go by key.

use std::rc::Rc;

use super::arguments::Arguments;
use super::function::{Function, MANY, carries};
use super::parts::string_list;
use crate::result::Result;
use crate::value::{ANY_MAP, Map, Value, deeper};

pub const ALL: &[Function] = &[
    carries("dict", 0..=MANY, |a| {
        let entry = |pair: &[Value]| {
            Ok((
                a.spelled(&pair[0])?.to_string(),
                pair.get(1).cloned().unwrap_or_else(|| "".into()),
            ))
        };
        Ok(Value::map(
            a.chunks(2).map(entry).collect::<Result<Vec<_>>>()?,
        ))
    }),
    carries("get", 2..=2, |a| {
        Ok(get(&*a.map(0)?, a.text(1)?).unwrap_or_else(|| "".into()))
    }),
    carries("hasKey", 2..=2, |a| {
        Ok(get(&*a.map(0)?, a.text(1)?).is_some().into())
    }),
    carries("set", 3..=3, |a| {
        let map = dict(&a[0])?;
        if map.is_nil {
            return Err(Value::Missing.is_not("a dict"));
        }
        map.entries
            .borrow_mut()
            .insert(a.text(1)?.to_owned(), a[2].clone().stored());
        Ok(a[0].clone())
    }),
    carries("unset", 2..=2, |a| {
        let map = a.map(0)?;
        map.entries.borrow_mut().remove(a.text(1)?);
        Ok(Value::Map(map))
    }),
    carries("keys", 0..=MANY, |a| {
        let keys = |map: &Rc<Map>| map.entries.borrow().keys().cloned().collect::<Vec<_>>();
        Ok(string_list(maps(a, 0)?.iter().flat_map(keys)))
    }),
    carries("values", 1..=1, |a| {
        Ok(Value::list(a.map(0)?.entries.borrow().values().cloned()))
    }),
    carries("pluck", 1..=MANY, |a| {
        let key = a.text(0)?;
        Ok(Value::list(
            maps(a, 1)?.iter().filter_map(|map| get(map, key)),
        ))
    }),
    carries("pick", 1..=MANY, |a| select(a, true)),
    carries("omit", 1..=MANY, |a| select(a, false)),
    carries("dig", 3..=MANY, |a| {
        let keys = texts(a, 0..a.len() - 2)?;
        let mut found = a[a.len() - 1].clone();
        for key in keys {
            let Some(inner) = get(dict(&found)?, key) else {
                return Ok(a[a.len() - 2].clone());
            };
            found = inner;
        }
        Ok(found)
    }),
    carries("merge mustMerge", 1..=MANY, |a| merge_all(a, false)),
    carries("mergeOverwrite mustMergeOverwrite", 1..=MANY, |a| {
        merge_all(a, true)
    }),
];

/// Returns `value` as a dict. Unlike [`Arguments::map`], this refuses a missing value.
fn dict(value: &Value) -> Result<&Map> {
    match value {
        Value::Map(map) if map.type_name == ANY_MAP => Ok(map),
        _ => Err(value.is_not("a dict")),
    }
}

fn get(map: &Map, key: &str) -> Option<Value> {
    map.entries.borrow().get(key).cloned()
}

fn maps(a: &Arguments, first: usize) -> Result<Vec<Rc<Map>>> {
    (first..a.len()).map(|index| a.map(index)).collect()
}

fn texts<'a>(a: &'a Arguments, indexes: std::ops::Range<usize>) -> Result<Vec<&'a str>> {
    indexes.map(|index| a.text(index)).collect()
}

fn select(a: &Arguments, keeps_listed: bool) -> Result<Value> {
    let listed = texts(a, 1..a.len())?;
    let mut entries = a.map(0)?.entries.borrow().clone();
    entries.retain(|key, _| listed.contains(&&**key) == keeps_listed);
    Ok(Value::map(entries))
}

fn merge_all(a: &Arguments, overwrites: bool) -> Result<Value> {
    let mut target = a.map(0)?;
    for source in maps(a, 1)? {
        if target.is_nil && !source.is_nil {
            target = Rc::new(Map {
                entries: Default::default(),
                type_name: ANY_MAP,
                is_nil: false,
            });
        }
        merge(&target, &source, overwrites, 0)?;
    }
    Ok(Value::Map(target))
}

fn merge(target: &Map, source: &Map, overwrites: bool, depth: usize) -> Result<()> {
    // `target` and `source` may be the same map, so the entries are copied first.
    let entries = source.entries.borrow().clone();
    for (key, new) in entries {
        let old = get(target, &key).unwrap_or(Value::Null);
        let replaces = match (&old, &new) {
            (_, Value::Null) => overwrites,
            (Value::Map(map), Value::Map(_)) if map.is_nil => true,
            (Value::Map(_), Value::Map(_)) => {
                merge(dict(&old)?, dict(&new)?, overwrites, deeper(depth)?)?;
                !old.is_true()?
            }
            // A hidden value may be a map too.
            (Value::Map(_), hidden @ (Value::Secret(_) | Value::Withheld(_)))
            | (hidden @ (Value::Secret(_) | Value::Withheld(_)), Value::Map(_)) => {
                return Err(hidden.is_not("a dict"));
            }
            _ => overwrites || !old.is_true()?,
        };
        if replaces {
            target.entries.borrow_mut().insert(key, new);
        }
    }
    Ok(())
}
