//! What the functions that tfbox adds to the interpreter have in common.

use regorus::Value;

/// A function's name, its number of arguments and its body.
pub type Function = (&'static str, u8, fn(&[Value]) -> anyhow::Result<Value>);

/// The values in a collection; `None` for anything else.
pub fn members(value: &Value) -> Option<Box<dyn Iterator<Item = &Value> + '_>> {
    match value {
        Value::Array(items) => Some(Box::new(items.iter())),
        Value::Set(items) => Some(Box::new(items.iter())),
        Value::Object(members) => Some(Box::new(members.iter().map(|(_, member)| member))),
        _ => None,
    }
}
