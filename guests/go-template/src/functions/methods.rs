//! The fields and methods of times, durations, versions and certificates.

use chrono::{Datelike, Timelike};

use super::arguments::Arguments;
use crate::objects::duration::{HOUR, MINUTE, SECOND};
use crate::objects::{Object, Time, Version};
use crate::result::{OVERFLOW, Result};
use crate::value::{IntType, Value};

/// Whether `.Name` on `value` is a method or a struct's field, and not a map's key.
pub fn has_methods(value: &Value) -> bool {
    matches!(
        value,
        Value::Object(_) | Value::Int(_, IntType::Month | IntType::Weekday | IntType::Duration)
    )
}

pub fn call_method(receiver: &Value, name: &str, a: &Arguments) -> Result<Value> {
    a.iter().try_for_each(|value| value.check_readable(0))?;
    let result = match receiver {
        Value::Object(object) => match (&**object, name, a.len()) {
            (Object::Certificate(pair), "Cert", 0) => Some(pair.cert.as_str().into()),
            (Object::Certificate(pair), "Key", 0) => Some(pair.key.as_str().into()),
            (Object::Certificate(_), ..) => None,
            (_, "String", 0) => Some(object.text().into()),
            (Object::Time(time), ..) => of_time(time, name, a)?,
            (Object::Version(version) | Object::VersionPointer(version), ..) => {
                of_version(version, name, a)?
            }
        },
        _ if name == "String" && a.is_empty() => Some(a.printed(receiver)?),
        Value::Int(nanoseconds, IntType::Duration) if a.is_empty() => {
            of_duration(*nanoseconds, name)
        }
        _ => None,
    };
    let type_name = receiver.type_name()?;
    result.ok_or_else(|| {
        format!(
            "{type_name} has no supported method `{name}` that takes {} arguments",
            a.len()
        )
    })
}

fn of_time(time: &Time, name: &str, a: &Arguments) -> Result<Option<Value>> {
    let (instant, clock) = (time.instant(), time.clock());
    let int = |number: u32| Value::int(number.into());
    let int64 = |number| Value::Int(number, IntType::Int64);
    let order = || a.time(0).map(|other| instant.cmp(&other.instant()));
    Ok(Some(match (name, a.len()) {
        ("Year", 0) => Value::int(clock.year().into()),
        ("Month", 0) => Value::Int(clock.month().into(), IntType::Month),
        ("Day", 0) => int(clock.day()),
        ("YearDay", 0) => int(clock.ordinal()),
        ("Weekday", 0) => Value::Int(
            clock.weekday().num_days_from_sunday().into(),
            IntType::Weekday,
        ),
        ("Hour", 0) => int(clock.hour()),
        ("Minute", 0) => int(clock.minute()),
        ("Second", 0) => int(clock.second()),
        ("Nanosecond", 0) => int(clock.nanosecond()),
        ("Unix", 0) => int64(instant.timestamp()),
        ("UnixMilli", 0) => int64(instant.timestamp_millis()),
        ("UnixMicro", 0) => int64(instant.timestamp_micros()),
        ("UnixNano", 0) => int64(instant.timestamp_nanos_opt().ok_or(OVERFLOW)?),
        ("IsZero", 0) => time.is_zero().into(),
        ("UTC" | "Local", 0) => time.in_zone(name)?.into(),
        ("Format", 1) => time.format(a.text(0)?).into(),
        ("Before", 1) => order()?.is_lt().into(),
        ("After", 1) => order()?.is_gt().into(),
        ("Equal", 1) => order()?.is_eq().into(),
        ("Compare", 1) => Value::int(order()? as i64),
        ("Add", 1) => time.add(a.integer(0, IntType::Duration)?)?.into(),
        ("AddDate", 3) => time.add_date(a.int(0)?, a.int(1)?, a.int(2)?)?.into(),
        ("Sub", 1) => {
            let nanoseconds = (instant - a.time(0)?.instant()).num_nanoseconds();
            Value::Int(nanoseconds.ok_or(OVERFLOW)?, IntType::Duration)
        }
        ("Truncate" | "Round", 1) => {
            let step = a.integer(0, IntType::Duration)?.max(1);
            let past = time.past_multiple(step);
            let goes_up = name == "Round" && past >= step - past;
            time.add(if goes_up { step - past } else { -past })?.into()
        }
        _ => return Ok(None),
    }))
}

fn of_duration(nanoseconds: i64, name: &str) -> Option<Value> {
    let whole = |unit: i64| Value::Int(nanoseconds / unit, IntType::Int64);
    let fractional = |unit| {
        Value::Float((nanoseconds / unit) as f64 + (nanoseconds % unit) as f64 / unit as f64)
    };
    Some(match name {
        "Hours" => fractional(HOUR),
        "Minutes" => fractional(MINUTE),
        "Seconds" => fractional(SECOND),
        "Milliseconds" => whole(1_000_000),
        "Microseconds" => whole(1000),
        "Nanoseconds" => whole(1),
        _ => return None,
    })
}

fn of_version(version: &Version, name: &str, a: &Arguments) -> Result<Option<Value>> {
    let Version {
        numbers,
        prerelease,
        metadata,
        original,
    } = version;
    let [major, minor, patch] = *numbers;
    let number = |number| {
        i64::try_from(number)
            .map(|int| Value::Int(int, IntType::Uint64))
            .map_err(|_| OVERFLOW)
    };
    let next = |number: u64| number.checked_add(1).ok_or(OVERFLOW);
    let with = |numbers, prerelease, metadata| match version.with(numbers, prerelease, metadata) {
        Some(changed) => Ok(Value::from(Object::Version(changed))),
        None => Err("the text is not valid in a version"),
    };
    let order = || a.version(0).map(|other| version.compare(other));
    Ok(Some(match (name, a.len()) {
        ("Major", 0) => number(major)?,
        ("Minor", 0) => number(minor)?,
        ("Patch", 0) => number(patch)?,
        ("Prerelease", 0) => prerelease.as_str().into(),
        ("Metadata", 0) => metadata.as_str().into(),
        ("Original", 0) => original.as_str().into(),
        ("Value", 0) => version.to_string().into(),
        ("IncMajor", 0) => with([next(major)?, 0, 0], "", "")?,
        ("IncMinor", 0) => with([major, next(minor)?, 0], "", "")?,
        ("IncPatch", 0) if prerelease.is_empty() => with([major, minor, next(patch)?], "", "")?,
        ("IncPatch", 0) => with(*numbers, "", "")?,
        ("SetPrerelease", 1) => with(*numbers, a.text(0)?, metadata)?,
        ("SetMetadata", 1) => with(*numbers, prerelease, a.text(0)?)?,
        ("Compare", 1) => Value::int(order()? as i64),
        ("Equal", 1) => order()?.is_eq().into(),
        ("LessThan", 1) => order()?.is_lt().into(),
        ("LessThanEqual", 1) => order()?.is_le().into(),
        ("GreaterThan", 1) => order()?.is_gt().into(),
        ("GreaterThanEqual", 1) => order()?.is_ge().into(),
        _ => return Ok(None),
    }))
}
