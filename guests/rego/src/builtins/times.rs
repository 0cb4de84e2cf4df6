//! Times, which are nanoseconds since 1970.

use chrono::{DateTime, Offset, Utc};
use chrono_tz::Tz;
use go_time::{Zone, add_date};

use super::builtin::{Builtin, plain};
use crate::outcome::{Miss, OrUndefined, Outcome};
use crate::value::{Float, Value};

/// The layouts that OPA has names for.
const NAMED: [(&str, &str); 10] = [
    ("ANSIC", "Mon Jan _2 15:04:05 2006"),
    ("UnixDate", "Mon Jan _2 15:04:05 MST 2006"),
    ("RubyDate", "Mon Jan 02 15:04:05 -0700 2006"),
    ("RFC822", "02 Jan 06 15:04 MST"),
    ("RFC822Z", "02 Jan 06 15:04 -0700"),
    ("RFC850", "Monday, 02-Jan-06 15:04:05 MST"),
    ("RFC1123", "Mon, 02 Jan 2006 15:04:05 MST"),
    ("RFC1123Z", "Mon, 02 Jan 2006 15:04:05 -0700"),
    ("RFC3339", "2006-01-02T15:04:05Z07:00"),
    ("RFC3339Nano", "2006-01-02T15:04:05.999999999Z07:00"),
];

pub const BUILTINS: &[Builtin] = &[
    plain("time.parse_ns", 2, |it| {
        nanoseconds(read(it[0].text()?, it[1].text()?))
    }),
    plain("time.parse_rfc3339_ns", 1, |it| {
        nanoseconds(read("RFC3339", it[0].text()?))
    }),
    plain("time.format", 1, |it| {
        let (instant, layout) = operand(&it[0])?;
        Ok(write(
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

fn read(layout: &str, text: &str) -> Option<DateTime<Utc>> {
    go_time::read(spell_out(layout), text).map(|(instant, _)| instant)
}

fn write(layout: &str, time: &DateTime<Tz>) -> String {
    let zone = Zone {
        offset: time.offset().fix().local_minus_utc(),
        name: time.offset().to_string(),
    };
    go_time::write(spell_out(layout), time.naive_local(), &zone)
}

fn spell_out(layout: &str) -> &str {
    NAMED
        .iter()
        .find(|(name, _)| *name == layout)
        .map_or(layout, |(_, layout)| layout)
}
