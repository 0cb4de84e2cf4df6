//! `json.filter` and `json.remove`, which choose the parts of an object by their paths.

use super::builtin::{Builtin, discerning};
use crate::outcome::{self, Outcome, optional};
use crate::value::{Object, Value};

pub const BUILTINS: &[Builtin] = &[
    discerning("json.filter", 2, |it| choose(it, true)),
    discerning("json.remove", 2, |it| choose(it, false)),
];

fn choose(arguments: &[Value], keeps_named: bool) -> Outcome<Value> {
    arguments[0].object()?;
    let paths = outcome::all(arguments[1].shown()?.list()?.iter().map(keys))?;
    prune(
        &arguments[0],
        &Vec::from_iter(paths.iter().map(Vec::as_slice)),
        keeps_named,
    )
}

/// A path is an array of keys, or a string such as `a/0/b`.
fn keys(path: &Value) -> Outcome<Vec<Value>> {
    Ok(match optional(path.text())? {
        None => path.array()?.to_vec(),
        Some("") => Vec::new(),
        Some(text) => {
            let keys = text.trim_start_matches('/').split('/');
            keys.map(|key| key.replace("~1", "/").replace("~0", "~").into())
                .collect()
        }
    })
}

/// A scalar that a path leads through stays.
fn prune(value: &Value, paths: &[&[Value]], keeps_named: bool) -> Outcome<Value> {
    let Some(pairs) = optional(value.pairs())? else {
        return Ok(value.clone());
    };

    let mut kept = Vec::new();
    for (key, member) in pairs {
        // Only a string names a position in an array.
        let key = if matches!(value, Value::Array(_)) {
            key.to_string().into()
        } else {
            key
        };
        let start = [key.shown()?.clone()];
        let below = Vec::from_iter(paths.iter().filter_map(|path| path.strip_prefix(&start)));
        let is_named = below.iter().any(|path| path.is_empty());
        if !is_named && !below.is_empty() {
            kept.push((key, prune(member, &below, keeps_named)?));
        } else if is_named == keeps_named {
            kept.push((key, member.clone()));
        }
    }

    let members =
        |kept: Vec<(Value, Value)>| Vec::from_iter(kept.into_iter().map(|(_, member)| member));
    Ok(match value {
        Value::Array(_) => members(kept).into(),
        Value::Set(_) => Value::set(members(kept)),
        _ => Object::new(kept).into(),
    })
}
