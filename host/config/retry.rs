//! `[retry]`: which of the CLI's errors pass by themselves.

use std::time::Duration;

use regex_lite::Regex;

use super::entry::{Entry, Problem};

const MAX_ATTEMPTS: u64 = 100;
const MAX_DELAY: Duration = Duration::from_secs(60 * 60);

#[derive(Debug, Clone)]
pub(crate) struct Retry {
    /// With none, nothing is tried again.
    pub on: Vec<Regex>,
    /// The first one counts.
    pub attempts: u64,
    pub delay: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            on: Vec::new(),
            attempts: 3,
            delay: Duration::from_secs(5),
        }
    }
}

impl Retry {
    /// Lays one file's table over this one. Its patterns add to the earlier ones.
    pub(super) fn add(&mut self, entry: &Entry<'_>) -> Result<(), Problem> {
        let table = entry.table(&["on", "attempts", "delay"])?;
        let regex = |text: &str| Regex::new(text).map_err(|cause| cause.to_string());
        self.on
            .extend(table.each("on", |pattern| pattern.pattern(regex))?);
        if self.on.is_empty() {
            return Err(entry.problem("needs `on`, with the errors to try again after"));
        }

        if let Some(attempts) = table.get("attempts") {
            self.attempts = attempts.count()?;
            if !(1..=MAX_ATTEMPTS).contains(&self.attempts) {
                return Err(attempts.problem("must be from 1 to 100"));
            }
        }
        if let Some(delay) = table.get("delay") {
            let time = humantime::parse_duration(delay.string()?)
                .ok()
                .filter(|time| *time <= MAX_DELAY);
            self.delay = time.ok_or_else(|| {
                delay.problem("must be a time of at most an hour, such as \"10s\"")
            })?;
        }
        Ok(())
    }
}
