//! Go's `time.Time`. The local zone is UTC.

use chrono::{DateTime, Datelike, NaiveDateTime, TimeDelta, Utc};
use go_time::Zone;

use crate::result::Result;

/// The seconds from 1970 to Go's zero time, which is the start of the year 1.
const ZERO: i64 = -62_135_596_800;

/// Keeps a time and its offset within what `chrono` can hold.
const MAX_YEAR: i32 = 200_000;

#[derive(Clone, PartialEq)]
pub struct Time {
    instant: DateTime<Utc>,
    zone: Zone,
}

impl Time {
    pub fn zero() -> Result<Self> {
        Self::from_unix(ZERO)
    }

    pub fn from_unix(seconds: i64) -> Result<Self> {
        Self::new(DateTime::from_timestamp(seconds, 0), Zone::utc())
    }

    pub fn parse(layout: &str, text: &str) -> Option<Self> {
        go_time::read(layout, text).map(|(instant, zone)| Self { instant, zone })
    }

    fn new(instant: Option<DateTime<Utc>>, zone: Zone) -> Result<Self> {
        let instant = instant.filter(|instant| instant.year().abs() <= MAX_YEAR);
        let instant = instant.ok_or("the time is out of range")?;
        Ok(Self { instant, zone })
    }

    pub fn instant(&self) -> DateTime<Utc> {
        self.instant
    }

    /// What a clock in the time's zone shows.
    pub fn clock(&self) -> NaiveDateTime {
        self.instant.naive_utc() + self.offset()
    }

    fn offset(&self) -> TimeDelta {
        TimeDelta::seconds(self.zone.offset.into())
    }

    pub fn is_zero(&self) -> bool {
        (
            self.instant.timestamp(),
            self.instant.timestamp_subsec_nanos(),
        ) == (ZERO, 0)
    }

    pub fn format(&self, layout: &str) -> String {
        go_time::write(layout, self.clock(), &self.zone)
    }

    /// The form that a time has in JSON.
    pub fn rfc3339(&self) -> Result<String> {
        if !(0..=9999).contains(&self.clock().year()) || self.offset().num_days() != 0 {
            return Err("the time is out of range for JSON".into());
        }
        Ok(self.format("2006-01-02T15:04:05.999999999Z07:00"))
    }

    /// Returns the same instant in the zone `name`.
    pub fn in_zone(&self, name: &str) -> Result<Self> {
        Self::new(Some(self.instant), zone(name)?)
    }

    pub fn add(&self, nanoseconds: i64) -> Result<Self> {
        let later = self
            .instant
            .checked_add_signed(TimeDelta::nanoseconds(nanoseconds));
        Self::new(later, self.zone.clone())
    }

    pub fn add_date(&self, years: i64, months: i64, days: i64) -> Result<Self> {
        let clock = go_time::add_date(self.clock().and_utc(), years, months, days);
        let later = clock.and_then(|clock| clock.checked_sub_signed(self.offset()));
        Self::new(later, self.zone.clone())
    }

    /// The nanoseconds since the last multiple of `step`, counted from the zero time.
    pub fn past_multiple(&self, step: i64) -> i64 {
        let seconds = i128::from(self.instant.timestamp() - ZERO);
        let nanoseconds =
            seconds * 1_000_000_000 + i128::from(self.instant.timestamp_subsec_nanos());
        nanoseconds.rem_euclid(step.max(1).into()) as i64
    }
}

/// The zones whose offset never changes. The rules of the others would add a quarter to the size of
/// each step that has this engine.
fn zone(name: &str) -> Result<Zone> {
    // The sign in these names is that of POSIX, in which west is positive.
    let hours = (-12..=14).find(|hours| name == format!("Etc/GMT{:+}", -hours));
    let (hours, name) = match (name, hours) {
        ("" | "Local" | "UTC" | "Etc/UTC", _) => return Ok(Zone::utc()),
        ("GMT" | "Etc/GMT", _) | (_, Some(0)) => (0, "GMT".to_owned()),
        (_, Some(hours)) => (hours, format!("{hours:+03}")),
        _ => {
            return Err(
                "the zone is not supported; use `UTC`, or a fixed one such as `Etc/GMT-2`, \
                        or pass the text as a variable"
                    .into(),
            );
        }
    };
    Ok(Zone {
        offset: hours * 3600,
        name,
    })
}
