//! Adds years, months and days to a time.

use chrono::{DateTime, Datelike, Months, TimeDelta, Utc};

/// As in Go, a day that the new month lacks runs over into the next.
pub fn add_date(start: DateTime<Utc>, years: i64, months: i64, days: i64) -> Option<DateTime<Utc>> {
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
