//! Makes untrusted output fit to show: no secrets and no terminal escapes, however it is cut up.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use anstream::adapter::StripBytes;

use super::MASK;
use super::cut_quotes::CutQuotes;
use super::line_editing::LineEditing;
use super::matcher::{Cursor, Matcher, is_significant};
use crate::report::is_terminal_control;

/// Redacts one stream. Secrets are looked for before escapes are removed, since one can swallow a
/// secret's first letters, and again after, since one can split a secret.
pub(crate) struct Redactor {
    /// The start of a character whose other bytes are yet to come.
    undecoded: Vec<u8>,
    /// Masks the text before its escapes are removed.
    before: Masker,
    escapes: StripBytes,
    /// It takes the place of `escapes`.
    line_editing: Option<LineEditing>,
    cut_quotes: Option<CutQuotes>,
    /// Masks the text after its escapes are removed.
    after: Masker,
}

impl Redactor {
    pub(super) fn new(matcher: Arc<Matcher>) -> Self {
        Self {
            undecoded: Vec::new(),
            before: Masker::new(matcher.clone()),
            escapes: StripBytes::new(),
            line_editing: None,
            cut_quotes: None,
            after: Masker::new(matcher),
        }
    }

    /// Also masks the end of a secret where a quote in the CLI's errors begins inside it. Text
    /// is held back for longer, so a question for the user shows only at [`finish`](Self::finish).
    pub fn masking_cut_quotes(self) -> Self {
        Self {
            cut_quotes: Some(CutQuotes::new(self.after.matcher.clone())),
            ..self
        }
    }

    /// Keeps the escapes with which a line editor moves the cursor and redraws its line.
    pub fn for_line_editor(self) -> Self {
        Self {
            line_editing: Some(LineEditing::default()),
            ..self
        }
    }

    /// Redacts a stream that consists of `text` alone.
    pub fn whole(mut self, text: &str) -> String {
        self.push(text.as_bytes()) + &self.finish()
    }

    /// Takes the next bytes, and returns the text that is now known to be safe.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        self.undecoded.extend(bytes);
        let last = self.undecoded.utf8_chunks().last();
        let whole = self.undecoded.len() - last.map_or(0, |chunk| chunk.invalid().len());
        let masked = self
            .before
            .push(&String::from_utf8_lossy(&self.undecoded[..whole]));
        self.undecoded.drain(..whole);
        self.strip_and_mask(&masked, false)
    }

    /// Returns the rest, at the end of the stream.
    pub fn finish(&mut self) -> String {
        let masked = self.before.finish();
        self.strip_and_mask(&masked, true) + &self.after.finish()
    }

    /// Replaces the secrets in a whole text, and changes nothing else.
    pub(super) fn mask_only(mut self, text: &str) -> String {
        self.before.push(text) + &self.before.finish()
    }

    fn strip_and_mask(&mut self, text: &str, is_last: bool) -> String {
        let mut plain = match &mut self.line_editing {
            Some(line_editing) => line_editing.keep(text),
            None => {
                let plain = self.escapes.strip_next(text.as_bytes());
                let plain: Vec<u8> = plain.flatten().copied().collect();
                let mut plain = String::from_utf8_lossy(&plain).into_owned();
                plain.retain(|character| !is_terminal_control(character));
                plain
            }
        };
        if let Some(cut_quotes) = &mut self.cut_quotes {
            plain = cut_quotes.push(&plain, is_last);
        }
        self.after.push(&plain)
    }
}

/// Replaces the secrets in a stream of text.
struct Masker {
    matcher: Arc<Matcher>,
    /// Text that may yet turn out to be part of a secret.
    held: String,
    /// The offset of `held` in the stream.
    released: usize,
    /// The significant bytes that are yet to be searched, and the offset of each in the stream.
    unsearched: Vec<u8>,
    offsets: Vec<usize>,
    cursor: Cursor,
    /// Secrets found and not yet wholly released, in order and apart.
    found: VecDeque<Range<usize>>,
}

impl Masker {
    fn new(matcher: Arc<Matcher>) -> Self {
        Self {
            matcher,
            held: String::new(),
            released: 0,
            unsearched: Vec::new(),
            offsets: Vec::new(),
            cursor: Cursor::default(),
            found: VecDeque::new(),
        }
    }

    fn push(&mut self, text: &str) -> String {
        /// Bounds the memory that the offsets take.
        const PIECE_BYTES: usize = 256 << 10;
        if self.matcher.is_empty() {
            return text.to_owned();
        }

        let mut offset = self.released + self.held.len();
        self.held.push_str(text);
        for piece in text.as_bytes().chunks(PIECE_BYTES) {
            for &byte in piece {
                if is_significant(byte) {
                    self.unsearched.push(byte);
                    self.offsets.push(offset);
                }
                offset += 1;
            }
            self.search(false);
        }
        self.release()
    }

    fn finish(&mut self) -> String {
        self.search(true);
        self.release()
    }

    fn search(&mut self, is_whole: bool) {
        while let Some(span) = self
            .matcher
            .find(&self.unsearched, &mut self.cursor, is_whole)
        {
            let start = self.offsets[span.start];
            let last = self.offsets[span.end - 1] - self.released;
            let end = self.released + self.held.ceil_char_boundary(last + 1);
            match self.found.back_mut().filter(|earlier| earlier.end > start) {
                Some(earlier) => earlier.end = earlier.end.max(end),
                None => self.found.push_back(start..end),
            }
        }
        self.unsearched.drain(..self.cursor.position);
        self.offsets.drain(..self.cursor.position);
        self.cursor.rebase();
    }

    /// Returns the held text that no later input can change, with its secrets masked.
    fn release(&mut self) -> String {
        let base = self.released;
        let safe = self
            .offsets
            .first()
            .map_or(self.held.len(), |start| start - base);
        let mut safe = self.held.floor_char_boundary(safe);

        let mut text = String::new();
        let mut done = 0;
        while let Some(secret) = self.found.pop_front_if(|secret| secret.end - base <= safe) {
            text.extend([&self.held[done..secret.start - base], MASK]);
            done = secret.end - base;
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
    use crate::printable;

    fn redactor(secrets: &[&str]) -> Redactor {
        let mut matcher = Matcher::default();
        for secret in secrets {
            matcher.insert(secret.as_bytes().into());
        }
        Redactor::new(Arc::new(matcher))
    }

    fn redact(secrets: &[&str], text: &str, chunk: usize) -> String {
        let mut redactor = redactor(secrets);
        let pieces: String = text
            .as_bytes()
            .chunks(chunk)
            .map(|piece| redactor.push(piece))
            .collect();
        pieces + &redactor.finish()
    }

    #[test]
    fn a_short_secret_does_not_uncover_a_longer_one() {
        assert_eq!(
            redact(&["pass", "xpassword", "wordy"], "1 xpasswordy 2", 3),
            "1 (sensitive) 2"
        );
    }

    #[test]
    fn wrapping_and_escapes_do_not_hide_a_secret() {
        let text = "\x1b[31m<hun\n  te\x1b[0mr\u{9b}2>\x1b]0;title\x07\r\u{202e}\n";
        assert_eq!(redact(&["hunter2"], text, 1), "<(sensitive)>\n");
    }

    #[test]
    fn an_escape_cannot_swallow_the_start_of_a_secret() {
        assert!(!redact(&["hunter2"], "\x1b[hunter2", 1).contains("ter2"));
    }

    #[test]
    fn a_prompt_is_not_held_back() {
        assert_eq!(
            redactor(&["value-of-secret"]).push(b"Enter a value: "),
            "Enter a value: "
        );
    }

    #[test]
    fn the_end_of_a_secret_is_masked_where_a_quote_begins_with_it() {
        let log = "installing\n".repeat(800);
        for (margin, chunk) in [
            (" ", 1),
            ("\n\x1b[31m│\x1b[0m ", 7),
            (" \u{fffd}", usize::MAX),
        ] {
            let text = format!("exit status 1. Output:{margin}ter2-Secret {log}");
            let mut redactor = redactor(&["hunter2-Secret"]).masking_cut_quotes();
            let pieces: String = text
                .as_bytes()
                .chunks(chunk)
                .map(|piece| redactor.push(piece))
                .collect();
            let expected = format!(
                "exit status 1. Output:{}(sensitive) {log}",
                printable(margin)
            );
            assert_eq!(pieces + &redactor.finish(), expected);
        }
        let uncut = "Output: Secret not found";
        assert_eq!(
            redactor(&["hunter2-Secret"])
                .masking_cut_quotes()
                .whole(uncut),
            uncut
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn exactly_the_secrets_are_masked_under_any_chunking(
            secrets in vec("[abé]{4,6}", 0..12),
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
