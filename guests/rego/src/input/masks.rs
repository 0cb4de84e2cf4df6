//! Reads the host's JSON, in which a mask stands for each hidden value.

use tfbox_sdk::Result;
use tfbox_sdk::plan::MASK;

use crate::formats::json;
use crate::outcome::Cause;
use crate::value::{Hidden, Type, Types, Value};

/// What the keys of an object are, which decides where `hidden_types` is the host's own.
#[derive(Clone, Copy)]
enum Keys {
    /// Those of Terraform's format.
    Format,
    /// The names of variables, outputs, providers or module calls.
    Names,
    /// The names of a block's arguments.
    Arguments,
}

pub(super) fn sensitive() -> Cause {
    Cause::new("this reads a sensitive value, which no step is shown")
}

/// Reads the view, or the section `name`, with a hidden value of the right type for each mask.
pub(super) fn read(text: &str, name: &str) -> Result<Value> {
    let cause = sensitive();
    let masked_key = format!("[\"{MASK}\"]");
    let string = |text: &str| {
        let start = match text {
            MASK => Some(""),
            _ if text.contains(MASK) => text.find(&masked_key).map(|at| &text[..at]),
            _ => None,
        };
        let hidden = |start: &str| Hidden {
            may_be_empty_string: false,
            start: start.to_owned(),
            ..Hidden::new(cause.clone(), Type::String)
        };
        start.map_or_else(|| text.into(), |start| hidden(start).into())
    };
    let value =
        json::read_with(text, &string).map_err(|error| format!("cannot read the plan: {error}"))?;
    Ok(restore(
        value,
        if name == "variables" {
            Keys::Names
        } else {
            Keys::Format
        },
    ))
}

fn restore(value: Value, keys: Keys) -> Value {
    if !value.holds_hidden() {
        return value;
    }
    match keys {
        Keys::Names => value.map_members(|_, member| restore(member, Keys::Format)),
        Keys::Arguments if value.field("constant_value").is_none() => {
            value.map_members(|_, member| restore(member, keys))
        }
        Keys::Arguments | Keys::Format => {
            let is_resource = value.field("address").is_some();
            apply_types(value).map_members(|key, member| match key.text().unwrap_or_default() {
                "before" | "after" | "after_unknown" | "value" | "default" | "constant_value" => {
                    member
                }
                "values" if is_resource => member,
                "output_changes" | "outputs" | "variables" | "provider_config" | "module_calls" => {
                    restore(member, Keys::Names)
                }
                "expressions" => restore(member, Keys::Arguments),
                // The host masks an output's type only if it is not a plain word.
                "type" => retype(member, &mut [(Vec::new(), Type::Array.into())]),
                "replace_paths" => member.map_members(|_, path| {
                    let step = Types::of(&[Type::String, Type::Number]);
                    path.map_members(|_, key| retype(key, &mut [(Vec::new(), step)]))
                }),
                _ => restore(member, Keys::Format),
            })
        }
    }
}

/// Takes `hidden_types` out of an object, and gives its types to the values that it points to.
fn apply_types(value: Value) -> Value {
    let mut object = match value.into_object() {
        Ok(object) => object,
        Err(other) => return other,
    };
    let listed = object.remove(&"hidden_types".into()).unwrap_or(Value::Null);

    let mut targets = Vec::new();
    for (pointer, name) in listed.pairs().into_iter().flatten() {
        let keys = pointer.text().unwrap_or_default().rsplit('/');
        let mut keys = Vec::from_iter(keys.map(|key| key.replace("~1", "/").replace("~0", "~")));
        keys.pop();
        let types = name
            .text()
            .ok()
            .and_then(Type::from_name)
            .map_or(Types::ANY, Types::from);
        targets.push((keys, types));
    }

    // The host cuts `after_unknown` short wherever a collection in `after` is hidden.
    let cut = targets.iter().filter(|(keys, types)| {
        keys.last().is_some_and(|key| key == "after") && types.meets(Types::COLLECTIONS)
    });
    let cut = Vec::from_iter(cut.map(|(keys, _)| {
        (
            [&keys[..keys.len() - 1], &["after_unknown".to_owned()]].concat(),
            Types::ANY,
        )
    }));
    targets.extend(cut);
    retype(object.into(), &mut targets)
}

/// Each target is a path, with its first key last, and the types of the hidden value there.
fn retype(value: Value, targets: &mut [(Vec<String>, Types)]) -> Value {
    match (&value, &*targets) {
        (_, []) => return value,
        (Value::Hidden(_) | Value::Bool(false), [(path, types)]) if path.is_empty() => {
            return Hidden::new(sensitive(), *types).into();
        }
        _ => targets.sort_by(|one, other| one.0.last().cmp(&other.0.last())),
    }

    let keys = Vec::from_iter(targets.iter_mut().map(|(path, _)| path.pop()));
    value.map_members(|key, member| {
        let key = Some(key.to_plain_string());
        let range =
            keys.partition_point(|other| *other < key)..keys.partition_point(|other| *other <= key);
        retype(member, &mut targets[range])
    })
}
