//! Writes a time.

use chrono::{Datelike, NaiveDateTime, Timelike};

use super::layout::{MONTHS, Piece, WEEKDAYS, pieces};
use crate::Zone;

/// `time` is what a clock in `zone` shows.
pub fn write(layout: &str, time: NaiveDateTime, zone: &Zone) -> String {
    let write_piece = |piece| match piece {
        Piece::Field(name) => field(name, time, zone),
        Piece::Fraction(layout) => {
            let digits = format!("{}{:09}", &layout[..1], time.nanosecond());
            let digits = &digits[..layout.len().min(digits.len())];
            match layout.ends_with('9') {
                true => digits.trim_end_matches(['0', '.', ',']).to_owned(),
                false => digits.to_owned(),
            }
        }
        Piece::Plain(character) => character.into(),
    };
    pieces(layout).into_iter().map(write_piece).collect()
}

fn field(name: &str, time: NaiveDateTime, zone: &Zone) -> String {
    let month = MONTHS[time.month0() as usize];
    let weekday = WEEKDAYS[time.weekday() as usize];
    let (is_afternoon, hour) = time.hour12();
    let number = match name {
        "January" => return month.into(),
        "Jan" => return month[..3].into(),
        "Monday" => return weekday.into(),
        "Mon" => return weekday[..3].into(),
        "MST" if zone.name.is_empty() => return offset("-0700", zone.offset),
        "MST" => return zone.name.clone(),
        "PM" => return if is_afternoon { "PM" } else { "AM" }.into(),
        "pm" => return if is_afternoon { "pm" } else { "am" }.into(),
        "2006" if time.year() < 0 => return format!("{:05}", time.year()),
        "2006" => time.year().unsigned_abs(),
        "06" => time.year().unsigned_abs() % 100,
        "1" | "01" => time.month(),
        "2" | "02" | "_2" => time.day(),
        "002" | "__2" => time.ordinal(),
        "15" => time.hour(),
        "3" | "03" => hour,
        "4" | "04" => time.minute(),
        "5" | "05" => time.second(),
        _ => return offset(name, zone.offset),
    };
    let width = name.len();
    match name.starts_with('_') {
        true => format!("{number:width$}"),
        false => format!("{number:0width$}"),
    }
}

/// `name` is a field such as `-07:00`. One that begins with `Z` writes that letter for UTC.
fn offset(name: &str, seconds: i32) -> String {
    if seconds == 0 && name.starts_with('Z') {
        return "Z".to_owned();
    }
    let sign = if seconds < 0 { '-' } else { '+' };
    let size = seconds.abs();
    let parts = [size / 3600, size / 60 % 60, size % 60].map(|part| format!("{part:02}"));
    format!(
        "{sign}{}",
        parts.join(if name.contains(':') { ":" } else { "" })
    )[..name.len()]
        .to_owned()
}
