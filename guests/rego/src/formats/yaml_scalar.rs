//! What a scalar without quotes means to Go's YAML library.

use crate::strconv;
use crate::value::{Number, Value};

/// Which words are booleans.
#[derive(Clone, Copy, PartialEq)]
pub enum Booleans {
    /// YAML 1.1, in which `yes`, `on` and `y` are true. OPA reads data so.
    Wide,
    /// Only `true` and `false`. OPA reads annotations so.
    Narrow,
}

pub fn resolve(text: &str, booleans: Booleans) -> Result<Value, String> {
    let is_wide = booleans == Booleans::Wide;
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" if is_wide => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" if is_wide => false.into(),
        ".nan" | ".NaN" | ".NAN" | ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF"
        | "-.inf" | "-.Inf" | "-.INF" => return Err(format!("JSON has no number `{text}`")),
        _ => number(text).map_or_else(|| text.into(), Value::from),
    })
}

fn number(text: &str) -> Option<Number> {
    let plain = match text.chars().next()? {
        '0'..='9' | '+' | '-' => text.replace('_', ""),
        '.' => text.to_owned(),
        _ => return None,
    };
    if let Some(integer) = integer(&plain) {
        return Number::parse(&integer.to_string());
    }

    // OPA turns YAML into JSON, so that a fraction is rounded to an `f64` and written anew.
    let float = Number::parse(&plain)?.to_f64();
    float
        .is_finite()
        .then(|| Number::parse(&strconv::json(float)))?
}

/// Reads an integer that fits in 64 bits. A leading `0` makes it octal.
fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok();
    let size = i128::from(size.filter(|_| !digits.starts_with('+'))?);
    match text.starts_with('-') {
        true => i64::try_from(-size).ok().map(i128::from),
        false => Some(size),
    }
}
