//! Finds many texts at once, in little more memory than the texts take.
//!
//! White space and control characters are ignored on both sides, so a secret is still found after
//! something has wrapped or indented it.
//!
//! The patterns are kept in order, and each place in the input is looked up among them. An
//! automaton would take twenty times the memory, and must be built again for each new secret.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::Range;
use std::sync::Arc;

/// No pattern is shorter.
pub(crate) const MIN_LENGTH: usize = 4;

/// A search skips ahead within a longer agreement, so that repetitive texts take linear time.
const LONG_AGREEMENT: usize = 256;

/// How many neighbours are tried for a longer match, once a short one is certain.
const MAX_NEIGHBOURS: usize = 32;

/// With this many bits of the filter for each pattern, few places pass it in vain.
const FILTER_BITS: usize = 64;

pub(super) fn is_significant(byte: u8) -> bool {
    byte > b' ' && byte != 0x7f
}

pub(super) fn significant(text: &[u8]) -> Vec<u8> {
    text.iter()
        .copied()
        .filter(|&byte| is_significant(byte))
        .collect()
}

/// Only significant bytes, and at least [`MIN_LENGTH`] of them.
pub(super) type Pattern = Arc<[u8]>;

#[derive(Clone, Default)]
pub(super) struct Matcher {
    patterns: BTreeSet<Pattern>,
    /// The patterns that begin with no other. One look among these tells whether any matches.
    roots: BTreeSet<Pattern>,
    /// A bit for the hash of each pattern's first bytes, which spares most places the look-up.
    filter: Vec<u64>,
}

/// Where a search stands in its input, which may arrive in pieces.
#[derive(Default)]
pub(super) struct Cursor {
    /// No match that is yet to be reported begins before this.
    pub position: usize,
    /// The end of the last long agreement that was no match.
    near_miss_end: usize,
}

impl Cursor {
    /// Adjusts the cursor after the input before [`position`](Self::position) has been dropped.
    pub fn rebase(&mut self) {
        self.near_miss_end = self.near_miss_end.saturating_sub(self.position);
        self.position = 0;
    }
}

impl Matcher {
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn contains(&self, pattern: &[u8]) -> bool {
        self.patterns.contains(pattern)
    }

    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.patterns.iter()
    }

    pub fn insert(&mut self, pattern: Pattern) {
        if !self.patterns.insert(pattern.clone()) || self.root_at(&pattern).is_some() {
            return;
        }
        while let Some(longer) =
            after(&self.roots, &pattern).filter(|next| next.starts_with(&pattern))
        {
            self.roots.remove(&longer.clone());
        }
        self.roots.insert(pattern.clone());

        let words = (self.roots.len() * FILTER_BITS / 64).next_power_of_two();
        if words <= self.filter.len() {
            set_bit(&mut self.filter, &pattern);
            return;
        }
        self.filter = vec![0; words];
        for root in &self.roots {
            set_bit(&mut self.filter, root);
        }
    }

    pub fn is_in(&self, text: &[u8]) -> bool {
        !self.is_empty()
            && self
                .find(&significant(text), &mut Cursor::default(), true)
                .is_some()
    }

    /// Each pattern in `texts`, once, less those that begin a longer one there.
    pub fn found_in(&self, texts: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
        let mut found = BTreeSet::new();
        for text in texts.take_while(|_| !self.is_empty()) {
            let text = significant(text.as_ref().as_bytes());
            let mut cursor = Cursor::default();
            while let Some(span) = self.find(&text, &mut cursor, true) {
                found.insert(String::from_utf8_lossy(&text[span]).into_owned());
            }
        }
        found.into_iter().collect()
    }

    /// The next match in `input`, which holds only significant bytes. Matches may overlap. Unless
    /// the input `is_whole`, the cursor stays at the first place where more of it could matter.
    pub fn find(&self, input: &[u8], cursor: &mut Cursor, is_whole: bool) -> Option<Range<usize>> {
        while cursor.position < input.len() {
            let start = cursor.position;
            let rest = &input[start..];
            // A short end matters only if more input may follow it.
            let is_hopeless = match rest.len() {
                ..MIN_LENGTH => is_whole,
                _ => !self.passes_filter(rest),
            };
            if is_hopeless {
                cursor.position += 1;
                continue;
            }
            let next = after(&self.patterns, rest);
            if !is_whole && next.is_some_and(|pattern| pattern.starts_with(rest)) {
                return None;
            }

            let neighbours = next.into_iter().chain(up_to(&self.patterns, rest));
            let agreed = neighbours
                .map(|pattern| agreement(pattern, rest))
                .max()
                .unwrap_or(0);
            let mut length = self.longest_at(rest);
            cursor.position += 1;
            if agreed > LONG_AGREEMENT {
                // Only repetitive text nearly matches twice over, and then it is taken for a secret.
                // Rounding keeps the mask from telling how far a guess was right.
                let skipped = 1 << (agreed / 2).ilog2();
                if start < cursor.near_miss_end || length == Some(agreed) {
                    length = length.max(Some(skipped));
                    cursor.position = start + skipped;
                }
                if length != Some(agreed) {
                    cursor.near_miss_end = start + agreed;
                }
            }
            if let Some(length) = length {
                return Some(start..start + length);
            }
        }
        None
    }

    /// The length of the longest end of a pattern with which `input` begins.
    pub fn longest_ending_at(&self, input: &[u8]) -> Option<usize> {
        let ending = |pattern: &Pattern| {
            let earliest = pattern.len().saturating_sub(input.len());
            let mut starts = earliest..=pattern.len() - MIN_LENGTH;
            starts
                .find(|&start| input.starts_with(&pattern[start..]))
                .map(|start| pattern.len() - start)
        };
        self.patterns.iter().filter_map(ending).max()
    }

    fn root_at(&self, input: &[u8]) -> Option<&Pattern> {
        up_to(&self.roots, input).filter(|root| input.starts_with(root))
    }

    /// The length of the longest pattern with which `input` begins.
    fn longest_at(&self, mut input: &[u8]) -> Option<usize> {
        let shortest = self.root_at(input)?.len();
        for _ in 0..MAX_NEIGHBOURS {
            let candidate = up_to(&self.patterns, input)?;
            input = &input[..agreement(candidate, input)];
            if input.len() == candidate.len() {
                return Some(input.len());
            }
        }
        Some(shortest)
    }

    fn passes_filter(&self, input: &[u8]) -> bool {
        !self.filter.is_empty() && {
            let (word, bit) = place_in(&self.filter, input);
            self.filter[word] & bit != 0
        }
    }
}

/// The first pattern that sorts after `text`.
fn after<'a>(set: &'a BTreeSet<Pattern>, text: &[u8]) -> Option<&'a Pattern> {
    set.range::<[u8], _>((Excluded(text), Unbounded)).next()
}

/// The last pattern that does not sort after `text`.
fn up_to<'a>(set: &'a BTreeSet<Pattern>, text: &[u8]) -> Option<&'a Pattern> {
    set.range::<[u8], _>((Unbounded, Included(text)))
        .next_back()
}

/// How many bytes both begin with.
fn agreement(left: &[u8], right: &[u8]) -> usize {
    const STRIDE: usize = 32;
    let strides = left.chunks_exact(STRIDE).zip(right.chunks_exact(STRIDE));
    let done = strides.take_while(|(ours, theirs)| ours == theirs).count() * STRIDE;
    let bytes = left[done..].iter().zip(&right[done..]);
    done + bytes.take_while(|(ours, theirs)| ours == theirs).count()
}

fn set_bit(filter: &mut [u64], pattern: &[u8]) {
    let (word, bit) = place_in(filter, pattern);
    filter[word] |= bit;
}

/// The word and the bit for the first bytes of `text`. The filter's length is a power of two.
fn place_in(filter: &[u64], text: &[u8]) -> (usize, u64) {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let start = u32::from_le_bytes([text[0], text[1], text[2], text[3]]);
    let hash = u64::from(start).wrapping_mul(GOLDEN_RATIO) >> 32;
    ((hash >> 6) as usize & (filter.len() - 1), 1 << (hash & 63))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matcher(patterns: &[&str]) -> Matcher {
        let mut matcher = Matcher::default();
        for pattern in patterns {
            matcher.insert(pattern.as_bytes().into());
        }
        matcher
    }

    #[test]
    fn a_long_beginning_of_a_pattern_is_no_match() {
        let certificate: String = (0..400).map(|number| number.to_string()).collect();
        let matcher = matcher(&[&format!("{certificate}private-key")]);
        assert!(!matcher.is_in(format!("{certificate}public").as_bytes()));
        assert!(matcher.is_in(format!("[{certificate} private-key]").as_bytes()));
    }

    #[test]
    fn a_match_is_not_lost_in_a_repetitive_text() {
        let matcher = matcher(&[&("a".repeat(50_000) + "b")]);
        assert!(matcher.is_in(("a".repeat(170_001) + "b").as_bytes()));
        assert!(!matcher.is_in(("a".repeat(200) + "b").as_bytes()));
    }
}
