//! Go's `time.Duration`, a count of nanoseconds, as text such as `1h30m`.

use crate::result::{OVERFLOW, Result};

pub const SECOND: i64 = 1_000_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;

/// `None` if the text is not a duration.
pub fn read(text: &str) -> Result<Option<i64>> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Ok(Some(0));
    }

    let is_numeral = |c: char| c == '.' || c.is_ascii_digit();
    let mut total = 0_i128;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeral(c)).unwrap_or(rest.len()));
        let unit;
        (unit, rest) = after.split_at(after.find(is_numeral).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            _ => return Ok(None),
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if matches!(number, "" | ".") || fraction.contains('.') {
            return Ok(None);
        }

        let count = |digits: &str| format!("0{digits}").parse::<u64>().map_err(|_| OVERFLOW);
        let fraction = &fraction[..fraction.len().min(18)];
        let step = unit as f64 / 10_u64.pow(fraction.len() as u32) as f64;
        total +=
            i128::from(count(whole)?) * i128::from(unit) + (count(fraction)? as f64 * step) as i128;
        let signed = if text.starts_with('-') { -total } else { total };
        let signed = i64::try_from(signed).map_err(|_| OVERFLOW)?;
        if rest.is_empty() {
            return Ok(Some(signed));
        }
    }
}

pub fn write(nanoseconds: i64) -> String {
    let decimal = |count: u64, places: u32| {
        let unit = 10_u64.pow(places);
        let text = format!("{}.{:02$}", count / unit, count % unit, places as usize);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let size = nanoseconds.unsigned_abs();
    let minutes = size / MINUTE as u64;
    let seconds = decimal(size % MINUTE as u64, 9);
    let text = match size {
        1..1000 => format!("{size}ns"),
        1000..1_000_000 => decimal(size, 3) + "\u{b5}s",
        1_000_000..1_000_000_000 => decimal(size, 6) + "ms",
        _ if minutes == 0 => seconds + "s",
        _ if minutes < 60 => format!("{minutes}m{seconds}s"),
        _ => format!("{}h{}m{seconds}s", minutes / 60, minutes % 60),
    };
    if nanoseconds < 0 {
        format!("-{text}")
    } else {
        text
    }
}
