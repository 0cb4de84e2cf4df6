//! Functions that tfbox adds to the interpreter's own. Each is undefined if an argument is.

use regorus::{Engine, Value};

use crate::extension::{Function, members};
use crate::withheld;

/// The function that translates a regular expression of Go for the `regex` crate.
pub const REGEX: &str = "tfbox_regex";
/// The function that returns its first argument, if that is an object with as many keys as the
/// second says.
pub const SIZED: &str = "tfbox_sized";

const FUNCTIONS: [Function; 4] =
    [
        (REGEX, 1, |arguments| {
            Ok(arguments[0]
                .as_string()
                .map_or_else(|_| arguments[0].clone(), |pattern| from_go(pattern).into()))
        }),
        ("any", 1, |arguments| {
            Ok(flags(&arguments[0])
                .map_or(Value::Undefined, |mut flags| flags.any(|flag| flag).into()))
        }),
        ("all", 1, |arguments| {
            Ok(flags(&arguments[0])
                .map_or(Value::Undefined, |mut flags| flags.all(|flag| flag).into()))
        }),
        (SIZED, 2, |arguments| {
            let fits = arguments[0]
                .as_object()
                .is_ok_and(|object| Value::from(object.len()) == arguments[1]);
            Ok(if fits {
                arguments[0].clone()
            } else {
                Value::Undefined
            })
        }),
    ];

pub fn arity(name: &str) -> Option<u8> {
    FUNCTIONS
        .iter()
        .find(|(candidate, _, _)| *candidate == name)
        .map(|(_, arity, _)| *arity)
}

pub fn add(engine: &mut Engine) -> anyhow::Result<()> {
    for (name, arity, function) in FUNCTIONS.into_iter().chain(withheld::FUNCTIONS) {
        let strict = move |arguments: Vec<Value>| {
            if arguments.contains(&Value::Undefined) {
                Ok(Value::Undefined)
            } else {
                function(&arguments)
            }
        };
        engine.add_extension(name.to_owned(), arity, Box::new(strict))?;
    }
    Ok(())
}

/// Translates a regular expression of Go, whose classes such as `\d` are ASCII only.
fn from_go(pattern: &str) -> String {
    let mut translated = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' {
            characters.next()
        } else {
            None
        };
        match escaped {
            None => translated.push(character),
            Some('d') => translated.push_str("[0-9]"),
            Some('D') => translated.push_str("[^0-9]"),
            Some('w') => translated.push_str("[[:word:]]"),
            Some('W') => translated.push_str("[[:^word:]]"),
            Some('s') => translated.push_str(r"[\t\n\f\r ]"),
            Some('S') => translated.push_str(r"[^\t\n\f\r ]"),
            Some('b') => translated.push_str(r"(?-u:\b)"),
            // To the `regex` crate, `\<` and `\>` are the edges of a word.
            Some(plain @ ('<' | '>')) => translated.push(plain),
            Some(other) => translated.extend([character, other]),
        }
    }
    translated
}

fn flags(value: &Value) -> Option<impl Iterator<Item = bool>> {
    Some(members(value)?.map(|member| *member == Value::Bool(true)))
}
