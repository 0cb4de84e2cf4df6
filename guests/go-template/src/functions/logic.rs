//! Sprig's defaults, type tests and `fail`.

use super::function::{Function, MANY, carries, reads};
use crate::result::Result;
use crate::value::{IntType, Value};

pub const ALL: &[Function] = &[
    carries("default", 1..=MANY, |a| {
        Ok(first_with(true, a.get(1))?.unwrap_or(&a[0]).clone())
    }),
    carries("coalesce", 0..=MANY, |a| {
        Ok(first_with(true, a.iter())?.cloned().unwrap_or(Value::Null))
    }),
    carries("empty", 1..=1, |a| Ok((!a[0].is_true()?).into())),
    carries("all", 0..=MANY, |a| {
        Ok(first_with(false, a.iter())?.is_none().into())
    }),
    carries("any", 0..=MANY, |a| {
        Ok(first_with(true, a.iter())?.is_some().into())
    }),
    carries("ternary", 3..=3, |a| match &a[2] {
        Value::Bool(truth) => Ok(a[usize::from(!truth)].clone()),
        other => Err(other.is_not("a bool")),
    }),
    carries("typeOf", 1..=1, |a| Ok(a[0].type_name()?.into())),
    carries("typeIs", 2..=2, |a| {
        Ok((a.text(0)? == a[1].type_name()?).into())
    }),
    carries("typeIsLike", 2..=2, |a| {
        let (wanted, found) = (a.text(0)?, a[1].type_name()?);
        Ok((found == wanted || found.strip_prefix('*') == Some(wanted)).into())
    }),
    carries("kindOf", 1..=1, |a| Ok(kind(&a[0])?.into())),
    carries("kindIs", 2..=2, |a| Ok((a.text(0)? == kind(&a[1])?).into())),
    reads("deepEqual", 2..=2, |a| Ok(a[0].deep_equals(&a[1]).into())),
    carries("deepCopy mustDeepCopy", 1..=1, |a| match &a[0] {
        nil if nil.is_nil() => Err(nil.is_not("a value")),
        value => value.deep_copy(0),
    }),
    reads("fail", 1..=1, |a| Err(a.text(0)?.to_owned())),
];

/// The first of `values` that counts as `truth`.
fn first_with<'a>(
    truth: bool,
    values: impl IntoIterator<Item = &'a Value>,
) -> Result<Option<&'a Value>> {
    for value in values {
        if value.is_true()? == truth {
            return Ok(Some(value));
        }
    }
    Ok(None)
}

fn kind(value: &Value) -> Result<&'static str> {
    match value {
        Value::Missing | Value::Null => Ok("invalid"),
        Value::List(_) => Ok("slice"),
        Value::Map(_) => Ok("map"),
        Value::Object(object) => Ok(if object.is_pointer() { "ptr" } else { "struct" }),
        Value::Int(_, IntType::Month | IntType::Weekday) => Ok("int"),
        Value::Int(_, IntType::Duration) => Ok("int64"),
        _ => value.type_name(),
    }
}
