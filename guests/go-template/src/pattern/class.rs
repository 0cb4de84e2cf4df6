//! Sets of characters.

use std::fmt;
use std::sync::LazyLock;

use crate::unicode::{to_lower, to_upper};

const LAST: u32 = char::MAX as u32;

/// Ranges of code points, both ends included, in any order.
#[derive(Clone, Default)]
pub struct Class(Vec<(u32, u32)>);

impl Class {
    pub fn range(first: u32, last: u32) -> Self {
        Self(vec![(first, last)])
    }

    /// The characters up to `last` for which `holds` is true.
    pub fn matching(last: char, holds: &dyn Fn(char) -> bool) -> Self {
        let mut ranges = Vec::new();
        for code in ('\0'..=last).filter(|&c| holds(c)).map(u32::from) {
            match ranges.last_mut() {
                Some((_, end)) if *end + 1 == code => *end = code,
                _ => ranges.push((code, code)),
            }
        }
        Self(ranges)
    }

    pub fn add(&mut self, other: Self) {
        self.0.extend(other.0);
        self.0.sort_unstable();
        self.0.dedup();
    }

    pub fn negated(mut self) -> Self {
        self.0.sort_unstable();
        let mut gaps = Vec::new();
        let mut next = 0;
        for (first, last) in self.0.into_iter().chain([(LAST + 1, LAST + 1)]) {
            if first > next {
                gaps.push((next, first - 1));
            }
            next = next.max(last + 1);
        }
        Self(gaps)
    }

    /// Adds the other cases of each letter.
    pub fn folded(mut self) -> Self {
        /// Each letter that is not the small form of its own capital, and that form. Turkish's two
        /// letters I have no other case in Go.
        static PAIRS: LazyLock<Vec<[u32; 2]>> = LazyLock::new(|| {
            let cased = ('A'..'\u{1f000}').filter(|c| !matches!(c, 'İ' | 'ı'));
            let pairs = cased.map(|c| [c, to_lower(to_upper(c))].map(u32::from));
            pairs.filter(|[letter, small]| letter != small).collect()
        });

        // The first round adds the small forms, and the second all letters that have them.
        for (from, to) in [(0, 1), (1, 0)] {
            let holds = |code| {
                self.0
                    .iter()
                    .any(|&(first, last)| (first..=last).contains(&code))
            };
            let added = PAIRS
                .iter()
                .filter(|pair| holds(pair[from]) && !holds(pair[to]));
            let added: Vec<_> = added.map(|pair| (pair[to], pair[to])).collect();
            self.0.extend(added);
        }
        self
    }
}

impl fmt::Display for Class {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // No text holds a surrogate, and no pattern of Rust may name one.
        let mut ranges = (self.0.iter())
            .flat_map(|&(first, last)| [(first, last.min(0xd7ff)), (first.max(0xe000), last)])
            .filter(|(first, last)| first <= last)
            .peekable();
        if ranges.peek().is_none() {
            return out.write_str(r"(?:\b\B)");
        }
        out.write_str("[")?;
        for (first, last) in ranges {
            write!(out, r"\x{{{first:x}}}-\x{{{last:x}}}")?;
        }
        out.write_str("]")
    }
}
