//! A number. As in OPA it keeps the text that it was written with, so `1.50` prints as that.

use std::cmp::Ordering;
use std::fmt;
use std::rc::Rc;

use super::decimal::Decimal;

#[derive(Clone)]
pub enum Number {
    Integer(i64),
    /// Any number that is not written as an `i64` prints.
    Text(Rc<str>),
}

impl Number {
    /// `None` unless `text` is a decimal number.
    pub fn parse(text: &str) -> Option<Self> {
        Decimal::parse(text).map(|_| Self::from_text(text))
    }

    pub(super) fn from_text(text: &str) -> Self {
        match text.parse::<i64>() {
            Ok(integer) if integer.to_string() == text => Self::Integer(integer),
            _ => Self::Text(text.into()),
        }
    }

    pub(super) fn to_decimal(&self) -> Decimal {
        Decimal::parse(&self.to_string()).unwrap_or_else(|| Decimal::new(false, "", 0))
    }

    /// As in OPA, `1.0` is not an integer.
    pub fn to_i64(&self) -> Option<i64> {
        match self {
            Self::Integer(integer) => Some(*integer),
            Self::Text(text) => text.parse().ok(),
        }
    }

    pub fn to_f64(&self) -> f64 {
        match self {
            Self::Integer(integer) => *integer as f64,
            Self::Text(text) => text.parse().unwrap_or(f64::NAN),
        }
    }

    /// The comparison is exact, except that OPA takes two fractions as equal if they are so in an
    /// `f64`.
    pub fn compare(&self, other: &Self) -> Ordering {
        if let (Self::Integer(one), Self::Integer(other)) = (self, other) {
            return one.cmp(other);
        }
        let is_fraction = |number: &Self| {
            number
                .to_string()
                .trim_end_matches(['.', '0'])
                .contains('.')
        };
        match self.to_f64().partial_cmp(&other.to_f64()) {
            Some(order) if order.is_ne() || is_fraction(self) && is_fraction(other) => order,
            _ => self.to_decimal().compare(&other.to_decimal()),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Text(text) => f.write_str(text),
        }
    }
}
