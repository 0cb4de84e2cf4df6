//! The CLI quotes the last 8,192 bytes that a failed provisioner printed. Where that cuts a secret
//! in two, the quote begins with the secret's end, which no search for whole secrets finds.

use std::sync::Arc;

use super::MASK;
use super::matcher::{Matcher, is_significant, significant};

/// What stands before the quote.
const INTRODUCTION: &str = "Output:";

/// The quote's length at most, after the CLI has wrapped or escaped it.
const MAX_QUOTE_BYTES: usize = 64 << 10;

/// The CLI cuts no quote that is much shorter than its limit.
const MIN_CUT_BYTES: usize = 4 << 10;

/// Masks the ends of cut secrets in a stream of text. It holds back what follows an introduction.
pub(super) struct CutQuotes {
    matcher: Arc<Matcher>,
    held: String,
    /// Whether `held` follows an introduction.
    is_in_quote: bool,
}

impl CutQuotes {
    pub fn new(matcher: Arc<Matcher>) -> Self {
        Self {
            matcher,
            held: String::new(),
            is_in_quote: false,
        }
    }

    /// Takes the next text, and returns the text that is settled. With `is_last`, nothing is held back.
    pub fn push(&mut self, text: &str, is_last: bool) -> String {
        self.held.push_str(text);
        let mut settled = String::new();
        let mut rest = &*self.held;
        loop {
            if self.is_in_quote {
                if !is_last && rest.len() < MAX_QUOTE_BYTES {
                    break;
                }
                let (margin, quote) = split_margin(rest);
                let secret_bytes = secret_end(&self.matcher, quote);
                settled.extend([margin, if secret_bytes > 0 { MASK } else { "" }]);
                rest = &quote[secret_bytes..];
            }

            let introduced = rest
                .find(INTRODUCTION)
                .map(|start| start + INTRODUCTION.len());
            // The text may end partway through an introduction, which must then be held back.
            let begun = (1..INTRODUCTION.len())
                .find(|&length| !is_last && rest.ends_with(&INTRODUCTION[..length]));
            let (done, later) =
                rest.split_at(introduced.unwrap_or(rest.len() - begun.unwrap_or(0)));
            settled.push_str(done);
            rest = later;
            self.is_in_quote = introduced.is_some();
            if !self.is_in_quote {
                break;
            }
        }
        self.held = rest.to_owned();
        settled
    }
}

/// Splits off the frame that the CLI draws around an error, and a character that it has cut in two.
fn split_margin(text: &str) -> (&str, &str) {
    let is_margin = |character: char| character.is_whitespace() || "│\u{fffd}".contains(character);
    text.split_at(text.len() - text.trim_start_matches(is_margin).len())
}

/// How many of the first bytes of `quote` are the end of a secret.
fn secret_end(matcher: &Matcher, quote: &str) -> usize {
    let quote = &quote.as_bytes()[..quote.len().min(MAX_QUOTE_BYTES)];
    if quote.len() < MIN_CUT_BYTES {
        return 0;
    }
    let Some(length) = matcher.longest_ending_at(&significant(quote)) else {
        return 0;
    };
    let mut offsets = (0..quote.len()).filter(|&offset| is_significant(quote[offset]));
    offsets.nth(length - 1).map_or(0, |last| last + 1)
}
