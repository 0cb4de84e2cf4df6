//! Semantic versions. OPA also allows a leading `v`, and numbers with leading zeros.

use super::builtin::{Builtin, plain};
use crate::outcome::{self, OrUndefined, Outcome, require};
use crate::value::Value;

pub const BUILTINS: &[Builtin] = &[
    plain("semver.is_valid", 1, |it| {
        Ok(Version::parse(&it[0]).is_ok().into())
    }),
    plain("semver.compare", 2, |it| {
        Ok((Version::parse(&it[0])?.cmp(&Version::parse(&it[1])?) as i64).into())
    }),
];

/// The fields are in the order in which they decide a comparison.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Version<'a> {
    numbers: Vec<i64>,
    is_release: bool,
    /// The parts after the `-`. A number comes before any word.
    labels: Vec<Result<u64, &'a str>>,
}

impl<'a> Version<'a> {
    fn parse(value: &'a Value) -> Outcome<Self> {
        let text = value.text()?;
        let text = text.strip_prefix('v').unwrap_or(text);
        let (text, build) = text.split_once('+').unwrap_or((text, ""));
        let (numbers, labels) = text.split_once('-').unwrap_or((text, ""));

        let is_label = |label: &str| {
            !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        require(
            [build, labels]
                .iter()
                .all(|all| all.is_empty() || all.split('.').all(is_label)),
        )?;
        require(numbers.split('.').count() == 3)?;
        Ok(Self {
            numbers: outcome::all(
                numbers
                    .split('.')
                    .map(|number| number.parse().or_undefined()),
            )?,
            is_release: labels.is_empty(),
            labels: labels
                .split('.')
                .map(|label| label.parse().map_err(|_| label))
                .collect(),
        })
    }
}
