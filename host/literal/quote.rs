//! Text written so that its reader gets back exactly that text.

use std::fmt::Write;

/// Quotes `text` as one POSIX shell word. `None` if it holds a NUL, which no shell variable can.
pub(crate) fn shell(text: &str) -> Option<String> {
    (!text.contains('\0')).then(|| format!("'{}'", text.replace('\'', r"'\''")))
}

/// The right-hand side of a dotenv line. `None` if the text holds a NUL.
///
/// Readers disagree about escapes, but all take single quotes literally, so those are used
/// wherever they can hold the text.
pub(crate) fn dotenv(text: &str) -> Option<String> {
    if text.contains('\0') {
        return None;
    }
    if !text.contains(['\'', '\\', '\n', '\r']) {
        return Some(format!("'{text}'"));
    }

    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '\n' => quoted.push_str(r"\n"),
            '\r' => quoted.push_str(r"\r"),
            '\\' | '"' | '$' => quoted.extend(['\\', character]),
            _ => quoted.push(character),
        }
    }
    Some(quoted + "\"")
}

/// Escapes the characters that JSON allows in a string but YAML refuses or reads as a line break,
/// which makes the JSON text mean the same in both.
pub(crate) fn portable_json(json: &str) -> String {
    let mut portable = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                let _ = write!(portable, "\\u{:04x}", u32::from(character));
            }
            _ => portable.push(character),
        }
    }
    portable
}
