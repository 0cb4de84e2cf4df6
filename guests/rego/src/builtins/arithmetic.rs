//! Arithmetic, and conversions to and from numbers.

use num_bigint::BigInt;

use super::builtin::{Builtin, discerning, plain};
use super::collections::difference;
use crate::outcome::{Miss, OrUndefined, Outcome, require};
use crate::value::{Float, Number, Value};

/// A longer range would not fit in a step's memory.
const MAX_RANGE: u64 = 1 << 22;

pub const BUILTINS: &[Builtin] = &[
    plain("plus", 2, |it| {
        calculate(&it[0], &it[1], i64::checked_add, |one, other| {
            Ok(one.plus(other))
        })
    }),
    discerning("minus", 2, |it| match &it[0] {
        Value::Set(_) => difference(&it[0], &it[1]),
        first => calculate(first.shown()?, &it[1], i64::checked_sub, |one, other| {
            Ok(one.plus(&other.negated()))
        }),
    }),
    plain("mul", 2, |it| {
        calculate(&it[0], &it[1], i64::checked_mul, |one, other| {
            Ok(one.times(other))
        })
    }),
    plain("div", 2, |it| {
        calculate(&it[0], &it[1], |_, _| None, Float::divided_by)
    }),
    plain("rem", 2, |it| {
        calculate(&it[0], &it[1], i64::checked_rem, |one, other| {
            require(one.is_integer() && other.is_integer() && other.truncated() != BigInt::ZERO)?;
            Ok(Float::from_integer(one.truncated() % other.truncated()))
        })
    }),
    plain("abs", 1, |it| {
        let float = float(&it[0])?;
        Ok(value(&if float.is_negative() {
            float.negated()
        } else {
            float
        }))
    }),
    plain("round", 1, |it| {
        let float = float(&it[0])?;
        let half = if float.is_negative() {
            Float::half().negated()
        } else {
            Float::half()
        };
        Ok(value(&Float::from_integer(float.plus(&half).truncated())))
    }),
    plain("ceil", 1, |it| whole(&it[0], 1)),
    plain("floor", 1, |it| whole(&it[0], -1)),
    plain("sum", 1, |it| fold(&it[0], 0, Float::plus)),
    plain("product", 1, |it| fold(&it[0], 1, Float::times)),
    plain("numbers.range", 2, |it| {
        range(&it[0], &it[1], &1_i64.into())
    }),
    plain("numbers.range_step", 3, |it| range(&it[0], &it[1], &it[2])),
    plain("to_number", 1, |it| match &it[0] {
        Value::Null => Ok(0_i64.into()),
        Value::Bool(truth) => Ok(i64::from(*truth).into()),
        Value::Number(_) => Ok(it[0].clone()),
        other => {
            let number = Number::parse(other.text()?).filter(|number| number.to_f64().is_finite());
            Ok(number.or_undefined()?.into())
        }
    }),
    plain("format_int", 2, |it| match it[1].integer()? {
        base @ (2 | 8 | 10 | 16) => Ok(float(&it[0])?.truncated().to_str_radix(base as u32).into()),
        _ => Err(Miss::Undefined),
    }),
];

fn float(value: &Value) -> Outcome<Float> {
    Float::new(value.number()?)
}

fn value(float: &Float) -> Value {
    float.to_number().into()
}

/// `quickly` is the same operation for integers, and may decline.
fn calculate(
    one: &Value,
    other: &Value,
    quickly: fn(i64, i64) -> Option<i64>,
    operation: fn(&Float, &Float) -> Outcome<Float>,
) -> Outcome<Value> {
    let integers = one.number()?.to_i64().zip(other.number()?.to_i64());
    match integers.and_then(|(one, other)| quickly(one, other)) {
        Some(result) => Ok(result.into()),
        None => Ok(value(&operation(&float(one)?, &float(other)?)?)),
    }
}

/// Rounds up if `direction` is 1, and down if it is -1.
fn whole(number: &Value, direction: i8) -> Outcome<Value> {
    let float = float(number)?;
    let truncated = float.truncated();
    // OPA takes the sign after it has cut off the fraction, so that -0.5 is rounded as 0.5 is.
    let is_outward = (truncated < BigInt::ZERO) == (direction < 0);
    let step = if is_outward && !float.is_integer() {
        direction
    } else {
        0
    };
    Ok(value(&Float::from_integer(truncated + step)))
}

fn fold(numbers: &Value, start: u8, operation: fn(&Float, &Float) -> Float) -> Outcome<Value> {
    let mut result = Float::from_integer(start.into());
    for number in numbers.list()? {
        result = operation(&result, &float(number)?);
    }
    Ok(value(&result))
}

/// Counts up or down from `first` as far as `last`.
fn range(first: &Value, last: &Value, step: &Value) -> Outcome<Value> {
    let integer = |number: &Value| {
        let float = float(number)?;
        require(float.is_integer())?;
        i64::try_from(float.truncated())
            .map_err(|_| Miss::error("a range's numbers must fit in 64 bits"))
    };
    let (first, last, step) = (integer(first)?, integer(last)?, integer(step)?);
    require(step > 0)?;

    let steps = first.abs_diff(last) / step.unsigned_abs();
    if steps >= MAX_RANGE {
        return Err(Miss::error(format!(
            "a range may have at most {MAX_RANGE} numbers"
        )));
    }
    let step = if first < last { step } else { -step };
    let numbers = std::iter::successors(Some(first), |number| number.checked_add(step));
    Ok(numbers.take(steps as usize + 1).collect())
}
