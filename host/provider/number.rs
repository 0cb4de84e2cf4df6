//! Numbers of any size, as decimal text.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::Error;

/// Terraform's own numbers have about 150 digits.
const MAX_DIGITS: i64 = 2000;

/// A decimal number that keeps every digit. Equal numbers have equal text, with no exponent.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Number(Box<str>);

impl Number {
    /// The digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A whole number keeps all of its digits. A fraction keeps those that tell it from the
    /// neighbouring floats.
    pub(super) fn from_float(float: f64) -> Option<Self> {
        Self::read(&if float.fract() == 0.0 {
            format!("{float:.0}")
        } else {
            float.to_string()
        })
    }

    /// The float that equals this number exactly and reads back as it, if there is one.
    pub(super) fn as_float(&self) -> Option<f64> {
        let float = self.0.parse().ok()?;
        let is_same = |number: Option<Self>| number.as_ref() == Some(self);
        // No `f64` has more than 1074 decimal places, so that many print it exactly.
        (is_same(Self::from_float(float)) && is_same(Self::read(&format!("{float:.1074}"))))
            .then_some(float)
    }

    pub(super) fn read(text: &str) -> Option<Self> {
        let (sign, unsigned) = match text.strip_prefix('-') {
            Some(unsigned) => ("-", unsigned),
            None => ("", text.strip_prefix('+').unwrap_or(text)),
        };
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all_digits = [whole, fraction].concat();
        if all_digits.is_empty() || !all_digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }

        let significant = all_digits.trim_start_matches('0');
        // How many of `digits` stand before the point.
        let point = i64::from(exponent.parse::<i32>().ok()?) + significant.len() as i64
            - fraction.len() as i64;
        let digits = significant.trim_end_matches('0');

        let zeros = |count: i64| "0".repeat(count as usize);
        let text = match point - digits.len() as i64 {
            _ if digits.is_empty() => "0".to_owned(),
            _ if point.abs().max(digits.len() as i64) > MAX_DIGITS => return None,
            missing @ 0.. => format!("{sign}{digits}{}", zeros(missing)),
            _ if point <= 0 => format!("{sign}0.{}{digits}", zeros(-point)),
            _ => format!(
                "{sign}{}.{}",
                &digits[..point as usize],
                &digits[point as usize..]
            ),
        };
        Some(Self(text.into()))
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        fn size(digits: &str) -> (usize, &str) {
            (digits.find('.').unwrap_or(digits.len()), digits)
        }
        match (self.0.strip_prefix('-'), other.0.strip_prefix('-')) {
            (None, None) => size(&self.0).cmp(&size(&other.0)),
            (Some(one), Some(other)) => size(other).cmp(&size(one)),
            (one, other) => other.is_some().cmp(&one.is_some()),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Number {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::read(text).ok_or_else(|| Error::invalid("expected a number of at most 2000 digits"))
    }
}

impl From<i64> for Number {
    fn from(whole: i64) -> Self {
        Self(whole.to_string().into())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_sort_by_size() {
        let sorted = ["-10", "-9.5", "-9", "0", "0.05", "0.5", "9", "9.1", "10"]
            .map(|text| Number::read(text).unwrap());
        assert!(sorted.is_sorted_by(|one, other| one < other));
    }

    #[test]
    fn equal_numbers_have_equal_text() {
        for (written, text) in [
            ("-0.0", "0"),
            ("+007.50", "7.5"),
            ("1e3", "1000"),
            ("-12.5E-3", "-0.0125"),
            ("0.01e2", "1"),
            (".5", "0.5"),
        ] {
            assert_eq!(Number::read(written).unwrap().as_str(), text);
        }
        for unfit in ["", ".", "1e", "1e9999", "0x10", "1_0", " 1", "inf", "--1"] {
            assert_eq!(Number::read(unfit), None, "{unfit}");
        }
    }
}
