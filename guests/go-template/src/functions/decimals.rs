//! Sprig's arithmetic on fractions. It is decimal, so 0.1 and 0.2 add up to 0.3.

use num_bigint::{BigInt, Sign};

use super::arguments::Arguments;
use super::function::{Function, MANY, reads};
use super::maths::to_float;
use crate::result::Result;
use crate::value::Value;

pub const ALL: &[Function] = &[
    reads("addf", 0..=MANY, |a| fold(a, 0.0, a, Decimal::add)),
    reads("add1f", 1..=1, |a| fold(a, 1.0, a, Decimal::add)),
    reads("subf", 1..=MANY, |a| reduce(a, Decimal::subtract)),
    reads("mulf", 1..=MANY, |a| reduce(a, Decimal::multiply)),
    reads("divf", 1..=MANY, |a| reduce(a, Decimal::divide)),
    reads("maxf", 1..=MANY, |a| {
        extreme(a, |a, b| a.total_cmp(b).is_gt())
    }),
    reads("minf", 1..=MANY, |a| {
        extreme(a, |a, b| a.total_cmp(b).is_lt())
    }),
];

/// The places that a quotient is rounded to, with a half going away from zero.
const QUOTIENT_PLACES: i64 = 16;

type Operation = fn(Decimal, Decimal) -> Result<Decimal>;

/// The number `digits` times ten to the `power`.
struct Decimal {
    digits: BigInt,
    power: i64,
}

fn extreme(a: &Arguments, beats: fn(&f64, &f64) -> bool) -> Result<Value> {
    let mut best = to_float(a, &a[0])?;
    for value in &a[1..] {
        let float = to_float(a, value)?;
        if float.is_nan() || !best.is_nan() && beats(&float, &best) {
            best = float;
        }
    }
    Ok(Value::Float(best))
}

fn reduce(a: &Arguments, operation: Operation) -> Result<Value> {
    fold(a, to_float(a, &a[0])?, &a[1..], operation)
}

fn fold(a: &Arguments, start: f64, values: &[Value], operation: Operation) -> Result<Value> {
    let apply = |so_far, value| operation(so_far, Decimal::new(to_float(a, value)?)?);
    let Decimal { digits, power } = values.iter().try_fold(Decimal::new(start)?, apply)?;
    let nearest = format!("{digits}e{power}").parse();
    Ok(Value::Float(nearest.unwrap_or(f64::NAN)))
}

impl Decimal {
    /// The shortest decimal that is read as `float`.
    fn new(float: f64) -> Result<Self> {
        let text = float.to_string();
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let digits = format!("{whole}{fraction}").parse();
        Ok(Self {
            digits: digits.map_err(|_| "a number is not finite")?,
            power: -(fraction.len() as i64),
        })
    }

    /// The digits that the number has with `power`, which must be no greater than its own.
    fn scaled(self, power: i64) -> BigInt {
        self.digits * BigInt::from(10).pow((self.power - power) as u32)
    }

    fn add(self, other: Self) -> Result<Self> {
        let power = self.power.min(other.power);
        let digits = self.scaled(power) + other.scaled(power);
        Ok(Self { digits, power })
    }

    fn subtract(self, mut other: Self) -> Result<Self> {
        other.digits = -other.digits;
        self.add(other)
    }

    fn multiply(self, other: Self) -> Result<Self> {
        Ok(Self {
            digits: self.digits * other.digits,
            power: self.power + other.power,
        })
    }

    fn divide(mut self, other: Self) -> Result<Self> {
        if other.digits.sign() == Sign::NoSign {
            return Err("cannot divide by zero".into());
        }
        self.power += QUOTIENT_PLACES;
        let power = self.power.min(other.power);
        let (sign, dividend) = self.scaled(power).into_parts();
        let (other_sign, divisor) = other.scaled(power).into_parts();
        let size = (dividend + (&divisor >> 1)) / divisor;
        Ok(Self {
            digits: BigInt::from_biguint(sign * other_sign, size),
            power: -QUOTIENT_PLACES,
        })
    }
}
