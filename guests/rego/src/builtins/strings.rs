//! The functions that make strings of other values.

use super::builtin::{Builtin, discerning, plain};
use super::sprintf::sprintf;
use crate::outcome::{Miss, Outcome};
use crate::value::Value;

pub const BUILTINS: &[Builtin] = &[
    plain("sprintf", 2, |it| {
        Ok(sprintf(it[0].text()?, it[1].array()?)?.into())
    }),
    plain("internal.template_string", 1, |it| {
        let mut text = String::new();
        for part in it[0].array()? {
            match &texts(part)?[..] {
                [only] => text += only,
                _ => {
                    return Err(Miss::error(
                        "a part of this template string has several values",
                    ));
                }
            }
        }
        Ok(text.into())
    }),
    discerning("trace", 1, |it| it[0].text().map(|_| true.into())),
];

/// Writes the set of values that an argument of `print`, or a part of a template string, has.
fn texts(values: &Value) -> Outcome<Vec<String>> {
    Ok(match values.set_members()? {
        [] => vec!["<undefined>".to_owned()],
        values => values.iter().map(Value::to_plain_string).collect(),
    })
}

/// The line that `print` writes, given the set of values that each of its arguments has.
pub fn printed(arguments: &[Value]) -> String {
    let word =
        |values: &Value| texts(values).map_or_else(|_| values.to_string(), |all| all.join(", "));
    Vec::from_iter(arguments.iter().map(word)).join(" ")
}
