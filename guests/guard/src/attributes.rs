//! `require`: attributes that must have a value after the apply.

use serde::Deserialize;
use tfbox_sdk::plan::{Change, MASK};
use tfbox_sdk::{Result, Value};

/// The path of an attribute, such as `tags.team` or `metadata.0.labels.app`.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct AttributePath(String);

/// What the plan says of an attribute after the apply.
enum Presence {
    Set,
    Unset,
    /// The value is known only after the apply.
    Unknown,
    /// The attribute lies in a sensitive value.
    Hidden,
}

/// Says what is wrong with each of `paths`, if anything is.
pub fn lacking(
    change: &Change<'_>,
    paths: &[AttributePath],
    if_supported: bool,
) -> Result<Option<String>> {
    let after = change.after::<Value>()?;
    let unknown = change.after_unknown()?;

    let problems = paths.iter().filter_map(|AttributePath(path)| {
        let name = path.split('.').next().unwrap_or(path);
        if after.is_object() && after.get(name).or(unknown.get(name)).is_none() {
            return (!if_supported).then(|| format!("it has no attribute `{name}`"));
        }
        Some(match find(&after, &unknown, path) {
            Presence::Set => return None,
            Presence::Unset => format!("`{path}` is not set"),
            Presence::Unknown => {
                format!("`{path}` cannot be checked, since it is known only after the apply")
            }
            Presence::Hidden => {
                format!("`{path}` cannot be checked, since it lies in a sensitive value")
            }
        })
    });
    Ok(problems.reduce(|all, next| all + "; " + &next))
}

/// Follows `path` through `value` and through `unknown`, its `after_unknown`. Blank text and empty
/// collections count as unset.
fn find(value: &Value, unknown: &Value, path: &str) -> Presence {
    if *unknown == true {
        return Presence::Unknown;
    }
    if path.is_empty() {
        return match value {
            Value::Null => Presence::Unset,
            Value::String(text) if text.trim().is_empty() => Presence::Unset,
            Value::Array(items) if items.is_empty() => Presence::Unset,
            Value::Object(members)
                if members.is_empty()
                    && unknown.as_object().is_none_or(|unknown| unknown.is_empty()) =>
            {
                Presence::Unset
            }
            _ => Presence::Set,
        };
    }

    if value == MASK {
        return Presence::Hidden;
    }

    // A key may have dots in it, as `app.kubernetes.io/name` does.
    let is_one_key = value.get(path).or(unknown.get(path)).is_some();
    let (key, rest) = path
        .split_once('.')
        .filter(|_| !is_one_key)
        .unwrap_or((path, ""));
    find(child(value, key), child(unknown, key), rest)
}

fn child<'a>(parent: &'a Value, key: &str) -> &'a Value {
    key.parse::<usize>()
        .ok()
        .and_then(|index| parent.get(index))
        .unwrap_or(&parent[key])
}
