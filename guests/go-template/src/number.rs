//! Reads numbers as Go's `strconv` does.

use std::num::IntErrorKind;

use crate::result::{OVERFLOW, Result};
use crate::value::Value;

/// What JSON's numbers become.
#[derive(Clone, Copy)]
pub enum Numbers {
    /// `float64`, as in Go.
    Float,
    /// `int` if whole, and never rounded.
    Exact,
}

impl Numbers {
    pub fn read(self, json: &str) -> Result<Value> {
        let float = json.parse().ok().filter(|float: &f64| float.is_finite());
        Ok(match self {
            Self::Float => Value::Float(float.ok_or("a number is too large for a float64")?),
            Self::Exact => exact(json, float).unwrap_or_else(|| Value::Digits(json.into())),
        })
    }
}

/// The number as an `int` or a `float64`, or `None` if that would lose a digit.
fn exact(json: &str, float: Option<f64>) -> Option<Value> {
    let (digits, power) = significant(json)?;
    if digits.is_empty() {
        return Some(Value::int(0));
    }
    if let Ok(power) = u32::try_from(power) {
        let size = digits
            .parse::<i128>()
            .ok()?
            .checked_mul(10_i128.checked_pow(power)?)?;
        return Some(Value::int(
            if json.starts_with('-') { -size } else { size }
                .try_into()
                .ok()?,
        ));
    }
    (significant(&format!("{:e}", float?))? == (digits, power)).then_some(Value::Float(float?))
}

/// The digits without outer zeros, and the power of ten that they are multiplied by.
fn significant(number: &str) -> Option<(String, i64)> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{whole}{fraction}");
    let digits = all.trim_end_matches('0');
    let shift = (all.len() - digits.len()) as i64 - fraction.len() as i64;
    let power = i64::from(exponent.parse::<i32>().ok()?) + shift;
    Some((digits.trim_start_matches(['-', '0']).to_owned(), power))
}

/// Reads an integer in Go's syntax, with a base prefix or underscores. `None` if it is not one.
pub fn parse_int(text: &str) -> Result<Option<i64>> {
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', _, ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', _, ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', _, ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if unsigned.split('_').any(str::is_empty) || digits.contains(['+', '-']) {
        return Ok(None);
    }
    parse_digits(&format!("{sign}{}", digits.replace('_', "")), radix)
}

pub fn parse_digits(text: &str, radix: u32) -> Result<Option<i64>> {
    match i64::from_str_radix(text, radix).map_err(|error| *error.kind()) {
        Err(IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => Err(OVERFLOW.into()),
        parsed => Ok(parsed.ok()),
    }
}

/// Reads a floating-point number in Go's syntax, which may be hexadecimal or have underscores.
/// `None` if it is not one.
pub fn parse_float(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let hexadecimal = unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X"));
    let is_digit = |c: char| c.is_digit(if hexadecimal.is_some() { 16 } else { 10 });
    let separates_digits = |(at, _)| {
        (unsigned[..at].ends_with(is_digit) || hexadecimal.is_some() && at == 2)
            && unsigned[at + 1..].starts_with(is_digit)
    };
    if !unsigned.match_indices('_').all(separates_digits) {
        return None;
    }
    let Some(hexadecimal) = hexadecimal else {
        return text.replace('_', "").parse().ok();
    };

    let hexadecimal = hexadecimal.replace('_', "");
    let (mantissa, exponent) = hexadecimal.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let digits = u128::from_str_radix(&digits, 16)
        .ok()
        .filter(|_| !digits.starts_with('+'))?;
    let power = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    // Two steps, since the power alone may be beyond a `float64` where the product is not.
    let power = power.clamp(-2000, 2000) as i32;
    let size = digits as f64 * 2_f64.powi(power / 2) * 2_f64.powi(power - power / 2);
    Some(if text.starts_with('-') { -size } else { size })
}
