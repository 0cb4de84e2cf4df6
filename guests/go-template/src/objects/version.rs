//! Semantic versions as Sprig reads them: a `v` may lead, and the minor and patch may be missing.

use std::cmp::Ordering;
use std::fmt;

#[derive(Clone, PartialEq)]
pub struct Version {
    /// The major, the minor and the patch.
    pub numbers: [u64; 3],
    pub prerelease: String,
    pub metadata: String,
    pub original: String,
}

impl Version {
    pub fn parse(original: &str) -> Option<Self> {
        let text = original.strip_prefix('v').unwrap_or(original);
        let (text, metadata) = cut_labels(text, '+')?;
        let (text, prerelease) = cut_labels(text, '-')?;
        let mut numbers = [0; 3];
        for (index, number) in text.split('.').enumerate() {
            *numbers.get_mut(index)? = number.parse().ok()?;
        }
        let version = Self {
            numbers,
            prerelease: prerelease.to_owned(),
            metadata: metadata.to_owned(),
            original: original.to_owned(),
        };
        version.is_valid().then_some(version)
    }

    /// Returns the version with other parts, if they are valid. It keeps its `v`.
    pub fn with(&self, numbers: [u64; 3], prerelease: &str, metadata: &str) -> Option<Self> {
        let mut changed = Self {
            numbers,
            prerelease: prerelease.to_owned(),
            metadata: metadata.to_owned(),
            original: String::new(),
        };
        let prefix = if self.original.starts_with('v') {
            "v"
        } else {
            ""
        };
        changed.original = format!("{prefix}{changed}");
        changed.is_valid().then_some(changed)
    }

    fn is_valid(&self) -> bool {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '.';
        let has_leading_zero = |label: &str| {
            label.len() > 1
                && label.starts_with('0')
                && label.bytes().all(|byte| byte.is_ascii_digit())
        };
        self.prerelease
            .chars()
            .chain(self.metadata.chars())
            .all(is_allowed)
            && !self.prerelease.split('.').any(has_leading_zero)
    }

    /// Orders by precedence, in which the metadata has no part.
    pub fn compare(&self, other: &Self) -> Ordering {
        let rank = |version: &Self| (version.numbers, version.prerelease.is_empty());
        rank(self)
            .cmp(&rank(other))
            .then_with(|| self.labels().cmp(other.labels()))
    }

    /// The labels of the prerelease. A number is `Ok`, and so comes before any word.
    fn labels(&self) -> impl Iterator<Item = Result<u64, &str>> {
        self.prerelease
            .split('.')
            .map(|label| label.parse().map_err(|_| label))
    }
}

/// Cuts off what follows `mark`. `None` if a label in it is empty.
fn cut_labels(text: &str, mark: char) -> Option<(&str, &str)> {
    match text.split_once(mark) {
        Some((_, labels)) if labels.split('.').any(str::is_empty) => None,
        parts => Some(parts.unwrap_or((text, ""))),
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(out, "{major}.{minor}.{patch}")?;
        for (mark, labels) in [('-', &self.prerelease), ('+', &self.metadata)] {
            if !labels.is_empty() {
                write!(out, "{mark}{labels}")?;
            }
        }
        Ok(())
    }
}
