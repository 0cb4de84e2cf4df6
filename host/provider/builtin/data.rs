//! The built-in resource `terraform_data`.

use crate::os::random_hex;
use crate::provider::{Applied, Object, Path, Planned, Value};

const TRIGGERS: &str = "triggers_replace";

pub(in crate::provider) fn imported(id: &str) -> Value {
    object(&Value::Null, id.into(), Value::Null)
}

pub(in crate::provider) fn plan(prior: &Object, proposed: &Value) -> Planned {
    let before = &prior.attributes;
    let input = proposed.get("input");
    let is_new = before.is_null() || before.get(TRIGGERS) != proposed.get(TRIGGERS);

    let output = match input {
        _ if !is_new && before.get("input") == input => before.get("output").clone(),
        _ if is_new && input.is_null() => Value::Null,
        Value::Typed(r#type, _) => Value::Typed(r#type.clone(), Value::Unknown.into()),
        _ => Value::Unknown,
    };
    let id = if is_new {
        Value::Unknown
    } else {
        before.get("id").clone()
    };

    Planned {
        object: Object {
            attributes: object(proposed, id, output),
            ..prior.clone()
        },
        requires_replace: vec![Path::parse(TRIGGERS)],
        is_legacy: false,
    }
}

pub(in crate::provider) fn apply(planned: &Object) -> Applied {
    let wanted = &planned.attributes;
    if wanted.is_null() {
        return Applied {
            object: None,
            error: None,
        };
    }

    let id = match wanted.get("id") {
        Value::Unknown => random_hex().map(|hex| Value::String(as_uuid(&hex))),
        known => Ok(known.clone()),
    };
    match id {
        Ok(id) => {
            let attributes = object(wanted, id, wanted.get("input").clone());
            Applied {
                object: Some(Object {
                    attributes,
                    ..planned.clone()
                }),
                error: None,
            }
        }
        Err(error) => Applied {
            object: None,
            error: Some(error),
        },
    }
}

fn as_uuid(hex: &str) -> String {
    [
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..],
    ]
    .join("-")
}

/// The attributes of an object: the two that `configured` sets, with `id` and `output`.
fn object(configured: &Value, id: Value, output: Value) -> Value {
    let kept = ["input", TRIGGERS].map(|name| (name, configured.get(name).clone()));
    kept.into_iter()
        .chain([("id", id), ("output", output)])
        .collect()
}
