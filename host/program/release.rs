//! Releases of a CLI, and `required_version`, whose rules are not Cargo's.

use std::fmt;

/// The oldest major and minor version that tfbox works with.
pub(super) const OLDEST: (u32, u32) = (1, 5);

/// A release such as `1.11.5`, or `1.12.0-rc1`, which sorts before `1.12.0`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release {
    pub numbers: [u32; 3],
    pub is_final: bool,
    suffix: String,
}

/// Terms that must all hold.
#[derive(Debug, Clone)]
pub(crate) struct Constraint(Vec<Term>);

#[derive(Debug, Clone)]
struct Term {
    operator: &'static str,
    numbers: [u32; 3],
    /// How many of the `numbers` were written. The rest are zero.
    written: usize,
}

impl Release {
    /// Accepts only text that is safe as the name of a file.
    pub fn parse(text: &str) -> Option<Self> {
        let (core, suffix) = text.split_at(text.find('-').unwrap_or(text.len()));
        let is_plain = suffix.len() < 50
            && suffix
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
        let (numbers, _) = numbers(core).filter(|&(_, written)| written == 3 && is_plain)?;
        Some(Self {
            numbers,
            is_final: suffix.is_empty(),
            suffix: suffix.to_owned(),
        })
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(f, "{major}.{minor}.{patch}{}", self.suffix)
    }
}

impl Constraint {
    pub fn parse(text: &str) -> Option<Self> {
        let term = |text: &str| {
            let mut operators = ["!=", ">=", "<=", "~>", "=", ">", "<", ""].into_iter();
            let (operator, rest) = operators
                .find_map(|operator| Some((operator, text.trim().strip_prefix(operator)?)))?;
            numbers(rest.trim()).map(|(numbers, written)| Term {
                operator,
                numbers,
                written,
            })
        };
        text.split(',').map(term).collect::<Option<_>>().map(Self)
    }

    /// As in the CLI, a prerelease counts as its release.
    pub fn admits(&self, release: &Release) -> bool {
        let ours = release.numbers;
        self.0.iter().all(|term| {
            let Term {
                operator,
                numbers,
                written,
            } = *term;
            match operator {
                "!=" => ours != numbers,
                ">=" => ours >= numbers,
                "<=" => ours <= numbers,
                ">" => ours > numbers,
                "<" => ours < numbers,
                "~>" => ours >= numbers && ours[..written - 1] == numbers[..written - 1],
                _ => ours == numbers,
            }
        })
    }

    /// As [`admits`](Self::admits), by the rules for providers, or false where those may differ. There
    /// a prerelease must be asked for exactly, and `~> 6` ends before 7.
    pub fn surely_admits_provider(&self, release: &Release) -> bool {
        let is_same_major =
            |term: &Term| term.operator != "~>" || term.numbers[0] == release.numbers[0];
        release.is_final && self.admits(release) && self.0.iter().all(is_same_major)
    }

    /// The highest of the lower bounds that the terms name.
    pub fn floor(&self) -> Option<Release> {
        let floors = self
            .0
            .iter()
            .filter(|term| matches!(term.operator, ">=" | "~>" | "=" | ""));
        floors
            .map(|term| Release {
                numbers: term.numbers,
                is_final: true,
                suffix: String::new(),
            })
            .max()
    }
}

/// Parses up to three numbers between dots. Also returns how many were written.
fn numbers(text: &str) -> Option<([u32; 3], usize)> {
    let mut numbers = [0; 3];
    let mut written = 0;
    for part in text.strip_prefix('v').unwrap_or(text).split('.') {
        *numbers.get_mut(written)? = part.parse().ok().filter(|_| !part.starts_with('+'))?;
        written += 1;
    }
    Some((numbers, written))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_mean_what_they_do_to_terraform() {
        let admits = |text| {
            Constraint::parse(text)
                .map(|constraint| constraint.admits(&Release::parse("1.15.5").unwrap()))
        };
        for text in [
            "1.15.5",
            "= v1.15.5",
            "~> 1.14",
            "~>1.15.0",
            "~> 0",
            ">= 1.5, < 2, != 1.15.4",
            "> 1.15",
            "<= 1.15.5",
        ] {
            assert_eq!(admits(text), Some(true), "{text}");
        }
        for text in [
            "1.15",
            "~> 1.14.0",
            "~> 0.12",
            "~> 1.15.6",
            ">= 1.5, < 1.15.5",
            "!= 1.15.5",
            "> 1.15.5",
        ] {
            assert_eq!(admits(text), Some(false), "{text}");
        }
        for text in [
            "",
            "^1.15",
            "1.*",
            ">= 1 || < 2",
            ">= 1 < 2",
            "1.15.5-rc1",
            "1.2.3.4",
            "1,",
        ] {
            assert_eq!(admits(text), None, "{text}");
        }
    }

    #[test]
    fn releases_sort_by_their_numbers() {
        let sorted =
            ["1.9.1", "v1.10.0-rc1", "1.10.0", "2.0.0"].map(|text| Release::parse(text).unwrap());
        assert!(sorted.is_sorted());
        assert_eq!(
            ["1.10", "1.5.0+ent", "1.5.0-a/b"].map(Release::parse),
            [None, None, None]
        );
    }
}
