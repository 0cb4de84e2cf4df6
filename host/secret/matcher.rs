//! Finds many texts at once, in linear time, a byte at a time.
//!
//! White space and control characters are ignored on both sides, so a secret is still found after
//! something has wrapped or indented it.

use aho_corasick::Anchored;
use aho_corasick::automaton::{Automaton, StateID};
use aho_corasick::nfa::noncontiguous::NFA;

pub(super) fn is_significant(byte: u8) -> bool {
    byte > b' ' && byte != 0x7f
}

pub(super) fn significant(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|&byte| is_significant(byte)).collect()
}

pub(super) struct Matcher {
    automaton: NFA,
    pub start: StateID,
}

impl Matcher {
    /// Each pattern holds only significant bytes, and at least one.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a Vec<u8>>) -> Self {
        let mut builder = NFA::builder();
        // Dense states cost a kilobyte each.
        builder.prefilter(false).dense_depth(1);
        let automaton = builder.build(patterns).expect("the size of all secrets is limited");
        let start = automaton.start_state(Anchored::No).expect("an NFA has every start state");
        Self { automaton, start }
    }

    /// Takes one significant byte. Returns the length of the longest pattern that ends with it.
    pub fn advance(&self, state: &mut StateID, byte: u8) -> Option<usize> {
        *state = self.automaton.next_state(Anchored::No, *state, byte);
        // A state lists its own pattern before those that are suffixes of it.
        let longest = || self.automaton.pattern_len(self.automaton.match_pattern(*state, 0));
        self.automaton.is_match(*state).then(longest)
    }

    pub fn is_in(&self, text: &[u8]) -> bool {
        let mut state = self.start;
        text.iter().any(|&byte| is_significant(byte) && self.advance(&mut state, byte).is_some())
    }

    pub fn longest(&self) -> usize {
        self.automaton.max_pattern_len()
    }
}
