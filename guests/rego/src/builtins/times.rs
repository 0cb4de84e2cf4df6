//! Times, which are nanoseconds since 1970.

use chrono::{DateTime, Datelike, Months, TimeDelta, Utc};
use chrono_tz::Tz;

use super::builtin::{Builtin, plain};
use crate::formats::time;
use crate::outcome::{Miss, OrUndefined, Outcome};
use crate::value::{Float, Value};

pub const BUILTINS: &[Builtin] = &[
    plain("time.parse_ns", 2, |it| {
        nanoseconds(time::read(it[0].text()?, it[1].text()?))
    }),
    plain("time.parse_rfc3339_ns", 1, |it| {
        nanoseconds(time::read("RFC3339", it[0].text()?))
    }),
    plain("time.format", 1, |it| {
        let (instant, layout) = operand(&it[0])?;
        Ok(time::write(
            if layout.is_empty() {
                "RFC3339Nano"
            } else {
                layout
            },
            &instant,
        )
        .into())
    }),
    plain("time.add_date", 4, |it| {
        it[0].number().map_err(|_| match it[0].array() {
            Ok(_) => Miss::error("`time.add_date` takes a time without a zone"),
            Err(miss) => miss,
        })?;
        let start = operand(&it[0])?.0.to_utc();
        nanoseconds(add_date(
            start,
            it[1].integer()?,
            it[2].integer()?,
            it[3].integer()?,
        ))
    }),
];

fn nanoseconds(instant: Option<DateTime<Utc>>) -> Outcome<Value> {
    Ok(instant
        .and_then(|it| it.timestamp_nanos_opt())
        .or_undefined()?
        .into())
}

/// Reads a time alone, or an array of a time, its zone and a layout. The local zone is UTC.
fn operand(value: &Value) -> Outcome<(DateTime<Tz>, &str)> {
    let parts = value.array().unwrap_or(std::slice::from_ref(value));
    let text = |index: usize| parts.get(index).map_or(Ok(""), Value::text);
    let zone = match text(1)? {
        "" | "Local" => Tz::UTC,
        name => name.parse().or_undefined()?,
    };
    let count = Float::new(parts.first().or_undefined()?.number()?)?
        .to_number()
        .to_i64();
    Ok((
        DateTime::from_timestamp_nanos(count.or_undefined()?).with_timezone(&zone),
        text(2)?,
    ))
}

/// As in Go, a day that the new month lacks runs over into the next.
fn add_date(start: DateTime<Utc>, years: i64, months: i64, days: i64) -> Option<DateTime<Utc>> {
    let months = years.checked_mul(12)?.checked_add(months)?;
    let shift = Months::new(months.unsigned_abs().try_into().ok()?);
    let first = start.with_day(1)?;
    let first = if months < 0 {
        first.checked_sub_months(shift)
    } else {
        first.checked_add_months(shift)
    };
    first?.checked_add_signed(TimeDelta::try_days(days.checked_add(start.day0().into())?)?)
}
