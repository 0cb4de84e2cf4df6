//! Sprig's conversions and arithmetic. Where Go would overflow or lose digits, these fail.

use super::arguments::Arguments;
use super::function::{Function, MANY, reads};
use crate::number::{OVERFLOW, parse_digits, parse_int};
use crate::result::Result;
use crate::value::{IntType, Value};

pub const ALL: &[Function] = &[
    reads("int", 1..=1, |a| Ok(Value::int(to_int(&a[0])?))),
    reads("int64", 1..=1, |a| {
        Ok(Value::Int(to_int(&a[0])?, IntType::Int64))
    }),
    reads("atoi", 1..=1, |a| {
        Ok(Value::int(parse_digits(a.text(0)?, 10)?.unwrap_or(0)))
    }),
    reads("float64", 1..=1, |a| Ok(Value::Float(to_float(&a[0])?))),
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
        Ok(Value::Float(to_float(&a[0])?.floor()))
    }),
    reads("ceil", 1..=1, |a| Ok(Value::Float(to_float(&a[0])?.ceil()))),
    reads("round", 2..=2, |a| {
        let places = u32::try_from(a.int(1)?).ok().filter(|&places| places <= 15);
        let scale = 10_u64.pow(places.ok_or("only 0 to 15 places are supported")?) as f64;
        let scaled = to_float(&a[0])? * scale;
        // Sprig rounds every negative number down.
        let rounded = if scaled.fract() >= 0.5 {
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

fn to_float(value: &Value) -> Result<f64> {
    match value {
        Value::Float(float) => Ok(*float),
        Value::String(text)
            if text.contains(['x', 'X', '_']) && text.contains(|c: char| c.is_ascii_digit()) =>
        {
            Err("only plain decimal numbers are supported".into())
        }
        Value::String(text) => Ok(text.parse().unwrap_or(0.0)),
        _ => match to_int(value)? {
            int if int as f64 as i128 == i128::from(int) => Ok(int as f64),
            _ => Err("would round a number that has too many digits".into()),
        },
    }
}
