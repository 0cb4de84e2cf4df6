//! OPA's arithmetic, which is Go's `big.Float` with a mantissa of 64 bits.
//!
//! Each result is written with the fewest digits that tell it from its neighbours. That is why
//! `0.1 + 0.2` is `0.3`, and `1 / 3` is `0.33333333333333333334`.

use num_bigint::{BigInt, BigUint, Sign};

use super::decimal::Decimal;
use super::number::Number;
use crate::outcome::{Miss, Outcome, require};

const PRECISION: u64 = 64;
/// Beyond ten to this power, numbers would only cost time.
const MAX_POINT: i64 = 5000;

/// The number `mantissa` times two to the power of `exponent`.
#[derive(Clone)]
pub struct Float {
    mantissa: BigInt,
    exponent: i64,
}

impl Float {
    pub fn new(number: &Number) -> Outcome<Self> {
        let decimal = number.to_decimal();
        if decimal.point.abs() > MAX_POINT {
            return Err(Miss::error(
                "a number is too large or too small to calculate with",
            ));
        }

        let sign = if decimal.is_negative {
            Sign::Minus
        } else {
            Sign::Plus
        };
        let digits = BigInt::from_biguint(sign, decimal.digits.parse().unwrap_or_default());
        let power = decimal.point - decimal.digits.len() as i64;
        let scale = BigInt::from(10).pow(power.unsigned_abs() as u32);
        Ok(if power < 0 {
            Self::ratio(&digits, &scale, 0)
        } else {
            Self::rounded(digits * scale, 0)
        })
    }

    /// Rounds to the nearest mantissa that fits, and in a tie to the even one.
    fn rounded(mantissa: BigInt, exponent: i64) -> Self {
        let excess = mantissa.bits().saturating_sub(PRECISION);
        let (sign, size) = mantissa.into_parts();
        let kept = &size >> excess;
        let is_up = excess > 0
            && size.bit(excess - 1)
            && (kept.bit(0) || size.trailing_zeros() != Some(excess - 1));
        Self {
            mantissa: BigInt::from_biguint(sign, kept + u8::from(is_up)),
            exponent: exponent + excess as i64,
        }
    }

    fn ratio(dividend: &BigInt, divisor: &BigInt, exponent: i64) -> Self {
        let shift = PRECISION + 2 + divisor.bits();
        let scaled = dividend.magnitude() << shift;
        let mut quotient = &scaled / divisor.magnitude();
        // The last bit records a remainder, so that it cannot pass for a tie.
        if &quotient * divisor.magnitude() != scaled {
            quotient.set_bit(0, true);
        }
        let quotient = BigInt::from_biguint(dividend.sign() * divisor.sign(), quotient);
        Self::rounded(quotient, exponent - shift as i64)
    }

    pub fn from_integer(integer: BigInt) -> Self {
        Self::rounded(integer, 0)
    }

    pub fn half() -> Self {
        Self::rounded(1.into(), -1)
    }

    pub fn is_negative(&self) -> bool {
        self.mantissa.sign() == Sign::Minus
    }

    pub fn is_integer(&self) -> bool {
        let zeros = self.mantissa.trailing_zeros();
        zeros.is_none_or(|zeros| zeros as i64 + self.exponent >= 0)
    }

    pub fn negated(&self) -> Self {
        Self::rounded(-&self.mantissa, self.exponent)
    }

    pub fn plus(&self, other: &Self) -> Self {
        let exponent = self.exponent.min(other.exponent);
        let scaled = |float: &Self| &float.mantissa << (float.exponent - exponent);
        Self::rounded(scaled(self) + scaled(other), exponent)
    }

    pub fn times(&self, other: &Self) -> Self {
        Self::rounded(
            &self.mantissa * &other.mantissa,
            self.exponent + other.exponent,
        )
    }

    pub fn divided_by(&self, other: &Self) -> Outcome<Self> {
        require(other.mantissa.sign() != Sign::NoSign)?;
        let exponent = self.exponent - other.exponent;
        Ok(Self::ratio(&self.mantissa, &other.mantissa, exponent))
    }

    /// The number without its fraction.
    pub fn truncated(&self) -> BigInt {
        let size = match self.exponent {
            ..0 => self.mantissa.magnitude() >> -self.exponent,
            _ => self.mantissa.magnitude() << self.exponent,
        };
        BigInt::from_biguint(self.mantissa.sign(), size)
    }

    pub fn to_number(&self) -> Number {
        Number::from_text(&self.shortest().to_text())
    }

    /// Cuts the exact digits at the first place where the result is still nearest to this float.
    fn shortest(&self) -> Decimal {
        if self.mantissa.sign() == Sign::NoSign {
            return Decimal::new(false, "", 0);
        }

        // With one more bit, the neighbouring mantissas are halfway to the neighbouring floats.
        let shift = PRECISION + 1 - self.mantissa.bits();
        let mantissa = self.mantissa.magnitude() << shift;
        let is_even = !mantissa.bit(1);
        let [lower, upper, exact] = [&mantissa - 1_u8, &mantissa + 1_u8, mantissa]
            .map(|mantissa| self.expand(mantissa, self.exponent - shift as i64));

        for count in 1..=exact.digits.len() {
            let [low, digit, high] = [&lower, &exact, &upper].map(|it| it.digit(count - 1));
            let may_go_down = low != digit || is_even && count == lower.digits.len();
            let may_go_up =
                digit != high && (is_even || digit + 1 < high || count < upper.digits.len());
            if may_go_down || may_go_up {
                return exact.cut(count, may_go_up && (!may_go_down || exact.rounds_up(count)));
            }
        }
        exact
    }

    /// All the digits of `size` times two to the power of `exponent`, with this number's sign.
    fn expand(&self, size: BigUint, exponent: i64) -> Decimal {
        let digits = match exponent {
            ..0 => size * BigUint::from(5_u8).pow(exponent.unsigned_abs() as u32),
            _ => size << exponent,
        };
        Decimal::new(self.is_negative(), &digits.to_string(), exponent.min(0))
    }
}
