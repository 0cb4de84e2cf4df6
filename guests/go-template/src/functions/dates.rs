//! Sprig's functions on times and durations.

use super::arguments::Arguments;
use super::function::{Function, reads};
use super::refused::needs_clock;
use crate::number::parse_digits;
use crate::objects::duration::{self, HOUR, MINUTE, SECOND};
use crate::objects::{Object, Time};
use crate::result::{OVERFLOW, Result};
use crate::value::{IntType, Value};

pub const ALL: &[Function] = &[
    reads("toDate", 2..=2, |a| {
        Ok(Time::parse(a.text(0)?, a.text(1)?)
            .map_or_else(Time::zero, Ok)?
            .into())
    }),
    reads("mustToDate", 2..=2, |a| {
        let time = Time::parse(a.text(0)?, a.text(1)?);
        Ok(time.ok_or("the text is not a time in that layout")?.into())
    }),
    reads("date", 2..=2, |a| format(a, a.text(0)?, 1, "Local")),
    reads("dateInZone date_in_zone", 3..=3, |a| {
        format(a, a.text(0)?, 1, a.text(2)?)
    }),
    reads("htmlDate", 1..=1, |a| format(a, HTML, 0, "Local")),
    reads("htmlDateInZone", 2..=2, |a| format(a, HTML, 0, a.text(1)?)),
    reads("dateModify date_modify", 2..=2, |a| {
        Ok(a.time(1)?
            .add(duration::read(a.text(0)?)?.unwrap_or(0))?
            .into())
    }),
    reads("mustDateModify must_date_modify", 2..=2, |a| {
        let shift = duration::read(a.text(0)?)?.ok_or("the text is not a duration")?;
        Ok(a.time(1)?.add(shift)?.into())
    }),
    reads("unixEpoch", 1..=1, |a| {
        Ok(a.time(0)?.instant().timestamp().to_string().into())
    }),
    // To both of these, any other type counts as 0, even an `int`.
    reads("duration", 1..=1, |a| {
        let seconds = match &a[0] {
            Value::String(text) => parse_digits(text, 10)?.unwrap_or(0),
            Value::Int(seconds, IntType::Int64) => *seconds,
            _ => 0,
        };
        Ok(duration::write(seconds.checked_mul(SECOND).ok_or(OVERFLOW)?).into())
    }),
    reads("durationRound", 1..=1, |a| {
        Ok(in_largest_unit(match &a[0] {
            Value::String(text) => duration::read(text)?.unwrap_or(0),
            Value::Int(nanoseconds, IntType::Int64) => *nanoseconds,
            _ if a.time(0).is_ok() => return Err(needs_clock("the age of a time")),
            _ => 0,
        }))
    }),
];

const HTML: &str = "2006-01-02";

/// Formats the argument at `index`, which is a time or the seconds since 1970.
fn format(a: &Arguments, layout: &str, index: usize, zone: &str) -> Result<Value> {
    let time = match (&a[index], a.time(index)) {
        (Value::Int(seconds, IntType::Int | IntType::Int64), _) => Time::from_unix(*seconds)?,
        (_, Ok(time)) => time.clone(),
        (other, _) => {
            let problem = other.is_not("a time or an integer, such as `toDate` or `int` gives");
            return Err(format!(
                "{problem}; Sprig would use the current time in its place"
            ));
        }
    };
    Ok(time.in_zone(zone)?.format(layout).into())
}

/// Counts the largest unit that the duration is longer than, whatever its sign.
fn in_largest_unit(nanoseconds: i64) -> Value {
    const DAY: i64 = 24 * HOUR;
    let units = [
        (365 * DAY, "y"),
        (30 * DAY, "mo"),
        (DAY, "d"),
        (HOUR, "h"),
        (MINUTE, "m"),
        (SECOND, "s"),
    ];
    let size = nanoseconds.saturating_abs();
    match units.into_iter().find(|&(length, _)| size > length) {
        Some((length, name)) => format!("{}{name}", size / length).into(),
        None => "0s".into(),
    }
}

impl From<Time> for Value {
    fn from(time: Time) -> Self {
        Object::Time(time).into()
    }
}
