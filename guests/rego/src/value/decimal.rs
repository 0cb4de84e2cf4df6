//! Numbers as exact strings of decimal digits.

use std::cmp::Ordering;

/// The number `0.DIGITS` times ten to the power of `point`.
pub struct Decimal {
    pub is_negative: bool,
    /// Neither the first nor the last is `0`, so that zero has none.
    pub digits: String,
    pub point: i64,
}

impl Decimal {
    /// The number that is the integer `digits` times ten to the power of `exponent`.
    pub fn new(is_negative: bool, digits: &str, exponent: i64) -> Self {
        let digits = digits.trim_start_matches('0');
        Self {
            is_negative: is_negative && !digits.is_empty(),
            digits: digits.trim_end_matches('0').to_owned(),
            point: match digits {
                "" => 0,
                _ => exponent + digits.len() as i64,
            },
        }
    }

    /// Reads a number such as `-1.5e3`, `+1` or `.5`.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat();
        let exponent = i64::from(exponent.parse::<i32>().ok()?) - fraction.len() as i64;
        (!digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit()))
            .then(|| Self::new(text.starts_with('-'), &digits, exponent))
    }

    pub fn is_integer(&self) -> bool {
        self.digits.len() as i64 <= self.point
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let [one_size, other_size] =
            [self, other].map(|number| (!number.digits.is_empty(), number.point, &number.digits));
        match (self.is_negative, other.is_negative) {
            (false, false) => one_size.cmp(&other_size),
            (true, true) => other_size.cmp(&one_size),
            (one, other) => other.cmp(&one),
        }
    }

    /// The digit at `index`, which is `0` beyond the last.
    pub fn digit(&self, index: usize) -> u8 {
        *self.digits.as_bytes().get(index).unwrap_or(&b'0')
    }

    /// Keeps `count` digits, and adds one to the last of them if `is_up`.
    pub fn cut(&self, count: usize, is_up: bool) -> Self {
        let kept = &self.digits[..count];
        let exponent = self.point - count as i64;
        if !is_up || count == self.digits.len() {
            return Self::new(self.is_negative, kept, exponent);
        }

        let mut digits = format!("0{}", kept.trim_end_matches('9'));
        let nines = count + 1 - digits.len();
        let last = digits.pop().unwrap_or('0');
        digits.push(char::from(last as u8 + 1));
        Self::new(self.is_negative, &digits, exponent + nines as i64)
    }

    /// Whether the nearest number with `count` digits is the larger one. A tie goes to the even
    /// one.
    pub fn rounds_up(&self, count: usize) -> bool {
        match self.digit(count) {
            b'5' if count + 1 == self.digits.len() => self.digit(count - 1) % 2 == 1,
            digit => digit >= b'5',
        }
    }

    /// Writes an integer in full, and any other number as Go's `%g` does.
    pub fn to_text(&self) -> String {
        let sign = if self.is_negative { "-" } else { "" };
        let digits = &self.digits;
        let places = self.point.unsigned_abs() as usize;
        match self.point {
            _ if digits.is_empty() => "0".to_owned(),
            _ if self.is_integer() => {
                format!("{sign}{digits}{}", "0".repeat(places - digits.len()))
            }
            -3..=0 => format!("{sign}0.{}{digits}", "0".repeat(places)),
            1..=6 => format!("{sign}{}.{}", &digits[..places], &digits[places..]),
            point => {
                let (first, rest) = digits.split_at(1);
                let dot = if rest.is_empty() { "" } else { "." };
                format!("{sign}{first}{dot}{rest}e{:+03}", point - 1)
            }
        }
    }
}
