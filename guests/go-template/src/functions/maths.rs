//! Sprig's conversions and arithmetic. Where Go would overflow, these fail.

use super::arguments::Arguments;
use super::function::{Function, MANY, reads};
use crate::number::{Numbers, parse_digits, parse_float, parse_int};
use crate::result::{OVERFLOW, Result};
use crate::value::{IntType, Value};

pub const ALL: &[Function] = &[
    reads("int", 1..=1, |a| Ok(Value::int(to_int(&a[0])?))),
    reads("int64", 1..=1, |a| {
        Ok(Value::Int(to_int(&a[0])?, IntType::Int64))
    }),
    reads("atoi", 1..=1, |a| {
        Ok(Value::int(parse_digits(a.text(0)?, 10)?.unwrap_or(0)))
    }),
    reads("float64", 1..=1, |a| Ok(Value::Float(to_float(a, &a[0])?))),
    reads("add", 0..=MANY, |a| fold(0, a, i64::checked_add)),
    reads("add1", 1..=1, |a| fold(1, a, i64::checked_add)),
    reads("sub", 2..=2, |a| reduce(a, i64::checked_sub)),
    reads("mul", 1..=MANY, |a| reduce(a, i64::checked_mul)),
    reads("div", 2..=2, |a| divide(a, i64::checked_div)),
    reads("mod", 2..=2, |a| divide(a, i64::checked_rem)),
    reads("max biggest", 1..=MANY, |a| {
        reduce(a, |a, b| Some(a.max(b)))
    }),
    reads("min", 1..=MANY, |a| reduce(a, |a, b| Some(a.min(b)))),
    reads("floor", 1..=1, |a| {
        Ok(Value::Float(to_float(a, &a[0])?.floor()))
    }),
    reads("ceil", 1..=1, |a| {
        Ok(Value::Float(to_float(a, &a[0])?.ceil()))
    }),
    reads("toDecimal", 1..=1, |a| {
        let octal = if a[0].is_nil() {
            "".into()
        } else {
            a.spelled(&a[0])?
        };
        Ok(Value::Int(
            parse_digits(&octal, 8)?.unwrap_or(0),
            IntType::Int64,
        ))
    }),
    reads("round", 2..=MANY, |a| {
        let thresholds: Result<Vec<_>> = (2..a.len()).map(|index| a.float(index)).collect();
        let threshold = thresholds?.first().copied().unwrap_or(0.5);
        let scale = power_of_ten(a.int(1)?);
        let scaled = to_float(a, &a[0])? * scale;
        // Sprig rounds every negative number down.
        let rounded = if scaled.fract() >= threshold {
            scaled.ceil()
        } else {
            scaled.floor()
        };
        Ok(Value::Float(rounded / scale))
    }),
];

type Operation = fn(i64, i64) -> Option<i64>;

fn fold(start: i64, values: &[Value], operation: Operation) -> Result<Value> {
    let apply = |so_far, value| Ok::<_, String>(operation(so_far, to_int(value)?).ok_or(OVERFLOW)?);
    Ok(Value::Int(
        values.iter().try_fold(start, apply)?,
        IntType::Int64,
    ))
}

fn reduce(a: &Arguments, operation: Operation) -> Result<Value> {
    fold(to_int(&a[0])?, &a[1..], operation)
}

fn divide(a: &Arguments, operation: Operation) -> Result<Value> {
    if to_int(&a[1])? == 0 {
        Err("cannot divide by zero".into())
    } else {
        reduce(a, operation)
    }
}

/// As in Sprig, what is not a number counts as 0.
pub fn to_int(value: &Value) -> Result<i64> {
    match value {
        Value::Int(_, IntType::Duration) => Ok(0),
        Value::Int(int, _) => Ok(*int),
        Value::Bool(truth) => Ok((*truth).into()),
        Value::Float(float) => Ok((*float as i128).try_into().map_err(|_| OVERFLOW)?),
        Value::String(text) => {
            let whole = text
                .trim_end_matches('0')
                .strip_suffix('.')
                .filter(|_| text.ends_with('0'));
            Ok(parse_int(whole.unwrap_or(text))?.unwrap_or(0))
        }
        _ => value.type_name().map(|_| 0),
    }
}

/// Among variables, whose numbers keep every digit, an integer is never rounded.
pub fn to_float(a: &Arguments, value: &Value) -> Result<f64> {
    match value {
        Value::Float(float) => Ok(*float),
        Value::String(text) => Ok(parse_float(text).unwrap_or(0.0)),
        _ => match (to_int(value)?, a.options.numbers) {
            (int, Numbers::Exact) if int as f64 as i128 != i128::from(int) => {
                Err("would round a number that has too many digits".into())
            }
            (int, _) => Ok(int as f64),
        },
    }
}

/// Multiplies squares, which rounds as Go's `math.Pow` does.
fn power_of_ten(exponent: i64) -> f64 {
    let squares = std::iter::successors(Some(10.0_f64), |square| Some(square * square));
    let chosen = (0..64)
        .zip(squares)
        .filter(|(bit, _)| exponent.unsigned_abs() >> bit & 1 == 1);
    let power: f64 = chosen.map(|(_, square)| square).product();
    if exponent < 0 { power.recip() } else { power }
}
