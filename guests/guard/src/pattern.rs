//! Patterns, in which `*` stands for any text. Brackets and quotes are ordinary, as addresses have
//! them.

use std::ops::Deref;

use serde::Deserialize;
use tfbox_sdk::plan::MASK;

use crate::address::{parts, without_keys};

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a string that is not empty, or a list of them"
)]
pub enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}

/// Whether a pattern matches an address. The order lets `max` pick the best match.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// The answer depends on a key that is masked.
    Unknown,
    Yes,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(String);

impl TryFrom<String> for Pattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.trim() {
            "" => Err("empty"),
            trimmed => Ok(Self(trimmed.to_owned())),
        }
    }
}

impl Pattern {
    pub fn is_nested(&self) -> bool {
        self.0.contains(['.', '['])
    }

    pub fn matches(&self, text: &str) -> bool {
        glob(&self.0, text)
    }

    /// Matches a provider's source address, whose host and namespace the pattern may leave out.
    pub fn matches_provider(&self, provider: &str) -> bool {
        self.matches(provider)
            || provider
                .match_indices('/')
                .any(|(at, _)| self.matches(&provider[at + 1..]))
    }

    /// As with `-target`, a resource stands for its instances and a module for all within it.
    pub fn matches_address(&self, address: &str) -> Match {
        let has_keys = address.contains('[');
        if covers(address, |part| glob(&self.0, part))
            || (has_keys && covers(&without_keys(address), |part| glob(&self.0, part)))
        {
            Match::Yes
        } else if address.contains(MASK) && covers(address, |part| could_match(&self.0, part)) {
            Match::Unknown
        } else {
            Match::No
        }
    }
}

/// Tries the address, the address up to each key, and each module that it lies in.
fn covers(address: &str, matches: impl Fn(&str) -> bool) -> bool {
    let mut start = 0;
    let mut cuts = parts(address).flat_map(|(names, key)| {
        let at = start;
        start += names.len() + key.len();
        let modules = names
            .match_indices('.')
            .map(move |(dot, _)| &address[..at + dot])
            .filter(|prefix| is_module(prefix));
        modules.chain([&address[..at + names.len()]])
    });
    matches(address) || cuts.any(matches)
}

/// Whether some text in place of each mask would make `pattern` match.
fn could_match(pattern: &str, masked: &str) -> bool {
    // Returns the text before the first `gap` and the text after the last.
    let ends = |text: &str, gap: &str| {
        Some((
            text.split_once(gap)?.0.to_owned(),
            text.rsplit_once(gap)?.1.to_owned(),
        ))
    };

    match (ends(pattern, "*"), ends(masked, MASK)) {
        (_, None) => false,
        (None, Some(_)) => glob(&masked.replace(MASK, "*"), pattern),
        (Some((pattern_start, pattern_end)), Some((masked_start, masked_end))) => {
            (pattern_start.starts_with(&masked_start) || masked_start.starts_with(&pattern_start))
                && (pattern_end.ends_with(&masked_end) || masked_end.ends_with(&pattern_end))
        }
    }
}

fn is_module(prefix: &str) -> bool {
    prefix.starts_with("module.") && without_keys(prefix).rsplit('.').nth(1) == Some("module")
}

fn glob(pattern: &str, text: &str) -> bool {
    let Some((start, wild)) = pattern.split_once('*') else {
        return pattern == text;
    };

    let (middle, end) = wild.rsplit_once('*').unwrap_or(("", wild));
    let between = text
        .strip_prefix(start)
        .and_then(|rest| rest.strip_suffix(end));
    between
        .and_then(|rest| {
            middle
                .split('*')
                .try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_matches_as_documented() {
        for (pattern, address, expected) in [
            ("*.db", "aws_db.db", Match::Yes),
            ("*.db", "aws_db.db[0]", Match::Yes),
            ("*.db", r#"module.a["x.y]"].aws_db.db["z"]"#, Match::Yes),
            ("*.db", "aws_db.db2", Match::No),
            ("a*a", "a", Match::No),
            ("*.sandbox", r#"aws_db.db["b.sandbox[0]"]"#, Match::No),
            ("*prod*", r#"aws_db.db["(sensitive)"]"#, Match::Unknown),
            ("*.db", r#"aws_db.web["(sensitive)"]"#, Match::No),
            ("aws_db.db", "module.a.aws_db.db", Match::No),
            ("aws_db", "aws_db.db", Match::No),
            ("module.a", "module.a[1].module.b.aws_db.db", Match::Yes),
            ("module.a[1]", "module.a[1].aws_db.db", Match::Yes),
            (
                "module.a[1].aws_db.db",
                "module.a[1].aws_db.db[2]",
                Match::Yes,
            ),
            ("module.a.aws_db.db", "module.a[1].aws_db.db[2]", Match::Yes),
            ("module.a", "module.ab.aws_db.db", Match::No),
            ("aws_db.db[1]", "aws_db.db[10]", Match::No),
            (r#"aws_db.db["prod"]"#, r#"aws_db.db["dev"]"#, Match::No),
            (
                r#"aws_db.db["prod"]"#,
                r#"aws_db.db["(sensitive)"]"#,
                Match::Unknown,
            ),
            (
                r#"aws_db.db["prod"]"#,
                r#"aws_db.web["(sensitive)"]"#,
                Match::No,
            ),
        ] {
            assert_eq!(
                Pattern(pattern.to_owned()).matches_address(address),
                expected,
                "{pattern} {address}"
            );
        }
    }

    /// The input is a pattern, a new line and an address.
    #[test]
    fn fuzz_patterns() {
        let seeds = [
            "module.*.aws_db.db[*]\nmodule.a[\"b.c]\"].aws_db.db[0]",
            "hashicorp/*\na/b/c",
        ];
        crate::fuzz::run_on_text(&seeds, |text| {
            let (pattern, address) = text.split_once('\n').unwrap_or_default();
            let Ok(pattern) = Pattern::try_from(pattern.to_owned()) else {
                return false;
            };
            let _ = (
                pattern.matches(address),
                pattern.matches_provider(address),
                pattern.matches_address(address),
            );
            true
        });
    }
}
