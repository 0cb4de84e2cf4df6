//! Reads a time. Each function returns `None` where Go refuses the text.

use chrono::{DateTime, Datelike, NaiveDate, TimeDelta, Utc};

use super::layout::{MONTHS, Piece, WEEKDAYS, pieces};
use crate::Zone;

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: u32,
    month: Option<u32>,
    day: Option<u32>,
    day_of_year: Option<u32>,
    /// The hour, the minute and the second.
    clock: [u32; 3],
    nanosecond: u32,
    is_afternoon: Option<bool>,
    /// In seconds east of UTC.
    offset: Option<i32>,
    zone: Zone,
}

/// Returns the instant, and the zone that Go shows it in. The local zone is UTC.
pub fn read(layout: &str, text: &str) -> Option<(DateTime<Utc>, Zone)> {
    let mut reader = Reader {
        rest: text,
        ..Reader::default()
    };
    let mut pieces = pieces(layout);
    pieces.dedup_by(|one, other| matches!((one, other), (Piece::Plain(' '), Piece::Plain(' '))));

    for (position, piece) in pieces.iter().enumerate() {
        match *piece {
            Piece::Plain(' ') if reader.rest.is_empty() => {}
            Piece::Plain(' ') => {
                reader.rest = reader.rest.strip_prefix(' ')?.trim_start_matches(' ')
            }
            Piece::Plain(character) => reader.rest = reader.rest.strip_prefix(character)?,
            Piece::Fraction(layout) => {
                let length = reader.fraction();
                (layout.ends_with('9') || length == layout.len()).then_some(())?
            }
            Piece::Field(name) => {
                reader.field(name)?;
                // The seconds may have a fraction that the layout does not mention.
                if matches!(name, "5" | "05")
                    && !matches!(pieces.get(position + 1), Some(Piece::Fraction(_)))
                {
                    reader.fraction();
                }
            }
        }
    }
    reader.finish()
}

impl Reader<'_> {
    fn field(&mut self, name: &str) -> Option<()> {
        let least = if name.starts_with('0') { name.len() } else { 1 };
        if name.starts_with('_') {
            self.rest = self.rest.trim_start_matches(' ');
        }
        match name {
            "January" | "Jan" => self.month = Some(self.word(&MONTHS, name)? + 1),
            "Monday" | "Mon" => self.word(&WEEKDAYS, name).map(drop)?,
            "PM" | "pm" => {
                let morning = if name == "PM" { "AM" } else { "am" };
                self.is_afternoon = Some(self.rest.starts_with(name));
                self.rest = self
                    .rest
                    .strip_prefix(name)
                    .or(self.rest.strip_prefix(morning))?;
            }
            "2006" => self.year = self.number(4, 4)?,
            "06" => {
                self.year = self
                    .number(2, 2)
                    .map(|year| year + if year < 69 { 2000 } else { 1900 })?
            }
            "1" | "01" => self.month = Some(self.number(least, 2)?),
            "2" | "02" | "_2" => self.day = Some(self.number(least, 2)?),
            "002" | "__2" => self.day_of_year = Some(self.number(least, 3)?),
            "15" => self.clock[0] = self.number(1, 2)?,
            "3" | "03" => self.clock[0] = self.number(least, 2).filter(|&hour| hour <= 12)?,
            "4" | "04" => self.clock[1] = self.number(least, 2)?,
            "5" | "05" => self.clock[2] = self.number(least, 2)?,
            "MST" => self.zone_name()?,
            _ => self.offset = Some(self.offset(name)?),
        }
        Some(())
    }

    fn number(&mut self, least: usize, most: usize) -> Option<u32> {
        let count = self
            .rest
            .bytes()
            .take(most)
            .take_while(u8::is_ascii_digit)
            .count();
        let digits;
        (digits, self.rest) = self.rest.split_at(count);
        digits.parse().ok().filter(|_| count >= least)
    }

    /// Reads one of `words` in any case, and returns its position. A field of three letters takes
    /// that many.
    fn word(&mut self, words: &[&str], field: &str) -> Option<u32> {
        (0..).zip(words).find_map(|(position, word)| {
            let word = if field.len() == 3 { &word[..3] } else { word };
            let (start, rest) = self.rest.split_at_checked(word.len())?;
            start.eq_ignore_ascii_case(word).then(|| self.rest = rest)?;
            Some(position)
        })
    }

    /// Reads a fraction of a second if one is next, and returns its length.
    fn fraction(&mut self) -> usize {
        let digits = self.rest.strip_prefix(['.', ',']).unwrap_or_default();
        let count = digits.bytes().take_while(u8::is_ascii_digit).count();
        if count == 0 {
            return 0;
        }
        self.nanosecond = format!("{:0<9.9}", &digits[..count])
            .parse()
            .unwrap_or_default();
        self.rest = &digits[count..];
        count + 1
    }

    /// Go knows no abbreviation but those of the local zone, and takes each other for UTC.
    fn zone_name(&mut self) -> Option<()> {
        let count = match self.rest.get(..4) {
            Some("ChST" | "MeST") => 4,
            _ => self.rest.bytes().take_while(u8::is_ascii_uppercase).count(),
        };
        let whole = self.rest;
        let name;
        (name, self.rest) = self.rest.split_at(count);
        if matches!(name, "" | "GMT")
            && let Some(rest) = self.rest.strip_prefix(['+', '-'])
        {
            self.rest = rest;
            self.number(1, 4).filter(|&hours| hours <= 23)?;
        } else if !(count == 3 || matches!(count, 4 | 5) && name.ends_with('T') || name == "WITA") {
            return None;
        }

        let name = &whole[..whole.len() - self.rest.len()];
        // The hours of a name such as `GMT+3` change how the time is shown, and not its instant.
        let hours = name
            .strip_prefix("GMT")
            .and_then(|hours| hours.parse().ok());
        self.zone = Zone {
            offset: hours.unwrap_or(0) * 3600,
            name: name.to_owned(),
        };
        Some(())
    }

    /// `name` is a field such as `-07:00`. One that begins with `Z` allows that letter for UTC.
    fn offset(&mut self, name: &str) -> Option<i32> {
        let sign;
        (sign, self.rest) = self.rest.split_at_checked(1)?;
        if sign == "Z" && name.starts_with('Z') {
            return Some(0);
        }

        let mut seconds = 0;
        let count = name.bytes().filter(u8::is_ascii_digit).count() / 2;
        for (unit, most) in [(3600, 24), (60, 60), (1, 60)].into_iter().take(count) {
            if unit < 3600 && name.contains(':') {
                self.rest = self.rest.strip_prefix(':')?;
            }
            seconds += unit * self.number(2, 2).filter(|&part| part <= most)? as i32;
        }
        match sign {
            "+" => Some(seconds),
            "-" => Some(-seconds),
            _ => None,
        }
    }

    fn finish(self) -> Option<(DateTime<Utc>, Zone)> {
        let year = self.year.try_into().ok().filter(|_| self.rest.is_empty())?;
        let date = match self.day_of_year {
            Some(day) => NaiveDate::from_yo_opt(year, day).filter(|date| {
                self.month.is_none_or(|month| month == date.month())
                    && self.day.is_none_or(|day| day == date.day())
            }),
            None => NaiveDate::from_ymd_opt(year, self.month.unwrap_or(1), self.day.unwrap_or(1)),
        };
        let hour = match (self.is_afternoon, self.clock[0]) {
            (Some(true), hour @ ..12) => hour + 12,
            (Some(false), 12) => 0,
            (_, hour) => hour,
        };
        let local = date?.and_hms_nano_opt(hour, self.clock[1], self.clock[2], self.nanosecond)?;
        // The name `UTC` overrides an offset.
        let offset = self.offset.filter(|_| self.zone.name != "UTC");
        let shift = TimeDelta::seconds(offset.unwrap_or(0).into());
        let zone = match offset {
            None | Some(0) if self.zone.name.is_empty() => Zone::utc(),
            None => self.zone,
            Some(offset) => Zone {
                offset,
                ..self.zone
            },
        };
        Some((local.and_utc().checked_sub_signed(shift)?, zone))
    }
}
