//! Makes untrusted output fit to show: no secrets and no terminal escapes, however it is cut up.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::automaton::StateID;
use anstream::adapter::StripBytes;

use super::MASK;
use super::matcher::{Matcher, is_significant};

/// Returns `text` without anything that a terminal would act on, other than tabs and line feeds.
pub fn printable(text: &str) -> String {
    let mut plain = anstream::adapter::strip_str(text).to_string();
    plain.retain(|character| !is_terminal_control(character));
    plain
}

fn is_terminal_control(character: char) -> bool {
    let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders_text || (character.is_control() && !matches!(character, '\n' | '\t'))
}

/// Redacts one stream. Escapes go first, so that one inside a secret cannot hide it.
pub(crate) struct Redactor {
    escapes: StripBytes,
    /// The start of a character whose other bytes are yet to come.
    undecoded: Vec<u8>,
    matcher: Arc<Matcher>,
    state: StateID,
    /// Text that may yet turn out to be part of a secret, and its offset in the stream.
    held: String,
    released: usize,
    /// Offsets of the significant bytes that a match could still begin at.
    starts: VecDeque<usize>,
    /// Secrets found and not yet wholly released, in order and apart.
    found: VecDeque<Range<usize>>,
    masked: bool,
}

impl Redactor {
    pub(super) fn new(matcher: Arc<Matcher>) -> Self {
        Self {
            escapes: StripBytes::new(),
            undecoded: Vec::new(),
            state: matcher.start,
            matcher,
            held: String::new(),
            released: 0,
            starts: VecDeque::new(),
            found: VecDeque::new(),
            masked: false,
        }
    }

    /// Takes the next bytes, and returns the text that is now known to be safe.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        for character in self.decode(bytes).chars().filter(|&it| !is_terminal_control(it)) {
            let offset = self.released + self.held.len();
            self.held.push(character);
            for (index, byte) in character.encode_utf8(&mut [0; 4]).bytes().enumerate() {
                self.scan(offset + index, byte);
            }
        }
        self.release()
    }

    /// Returns the rest, at the end of the stream.
    pub fn finish(&mut self) -> String {
        self.starts.clear();
        self.state = self.matcher.start;
        self.release()
    }

    /// Whether anything has been replaced so far.
    pub fn has_masked(&self) -> bool {
        self.masked
    }

    fn decode(&mut self, bytes: &[u8]) -> String {
        self.undecoded.extend(self.escapes.strip_next(bytes).flatten());
        let last = self.undecoded.utf8_chunks().last();
        let whole = self.undecoded.len() - last.map_or(0, |chunk| chunk.invalid().len());
        let text = String::from_utf8_lossy(&self.undecoded[..whole]).into_owned();
        self.undecoded.drain(..whole);
        text
    }

    fn scan(&mut self, offset: usize, byte: u8) {
        if !is_significant(byte) {
            return;
        }
        self.starts.push_back(offset);
        if let Some(length) = self.matcher.advance(&mut self.state, byte) {
            let mut start = self.starts[self.starts.len() - length];
            while let Some(earlier) = self.found.pop_back_if(|earlier| earlier.end > start) {
                start = start.min(earlier.start);
            }
            self.found.push_back(start..offset + 1);
        }
        if self.state == self.matcher.start {
            self.starts.clear();
        } else if self.starts.len() >= self.matcher.longest() {
            self.starts.pop_front();
        }
    }

    fn release(&mut self) -> String {
        let base = self.released;
        let safe = self.starts.front().map_or(self.held.len(), |start| start - base);
        let mut safe = self.held.floor_char_boundary(safe);
        let (mut text, mut done) = (String::new(), 0);
        while let Some(secret) = self.found.pop_front_if(|secret| secret.end - base <= safe) {
            text.extend([&self.held[done..secret.start - base], MASK]);
            done = secret.end - base;
            self.masked = true;
        }
        if let Some(growing) = self.found.front() {
            safe = safe.min(growing.start - base);
        }
        text.push_str(&self.held[done..safe]);
        self.held.drain(..safe);
        self.released += safe;
        text
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn redactor(secrets: &[&str]) -> Redactor {
        let patterns: Vec<_> = secrets.iter().map(|it| it.as_bytes().to_vec()).collect();
        Redactor::new(Arc::new(Matcher::new(&patterns)))
    }

    fn redact(secrets: &[&str], text: &str, chunk: usize) -> String {
        let mut redactor = redactor(secrets);
        let pieces: String = text.as_bytes().chunks(chunk).map(|it| redactor.push(it)).collect();
        pieces + &redactor.finish()
    }

    #[test]
    fn a_short_secret_does_not_uncover_a_longer_one() {
        assert_eq!(redact(&["pass", "xpassword", "wordy"], "1 xpasswordy 2", 3), "1 (sensitive) 2");
    }

    #[test]
    fn wrapping_and_escapes_do_not_hide_a_secret() {
        let text = "\x1b[31m<hun\n  te\x1b[0mr\u{9b}2>\x1b]0;title\x07\r\u{202e}\n";
        assert_eq!(redact(&["hunter2"], text, 1), "<(sensitive)>\n");
    }

    #[test]
    fn a_prompt_is_not_held_back() {
        assert_eq!(redactor(&["value-of-secret"]).push(b"Enter a value: "), "Enter a value: ");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn exactly_the_secrets_are_masked_under_any_chunking(
            secrets in vec("[abé]{2,5}", 0..4),
            text in "[abéc]{0,60}",
            chunk in 1..9_usize,
        ) {
            let secrets: Vec<_> = secrets.iter().map(String::as_str).collect();
            let covered = |at: usize| secrets.iter().any(|secret| {
                (0..=at).any(|start| at < start + secret.len() && text.as_bytes()[start..].starts_with(secret.as_bytes()))
            });
            let expected: String = text.char_indices().filter(|&(at, _)| !covered(at)).map(|(_, c)| c).collect();
            let redacted = redact(&secrets, &text, chunk);
            prop_assert_eq!(redacted.replace(MASK, ""), expected);
            prop_assert_eq!(redacted, redact(&secrets, &text, usize::MAX));
        }
    }
}
