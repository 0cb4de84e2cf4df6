//! Placeholders: what a step holds instead of secrets, for one call.
//!
//! A placeholder reads `tfbox_secret_`, the call's random part, `_`, six digits that number the
//! value, and a digit for its encoding (0 for none).

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::AhoCorasick;

use super::{Encoding, MASK, forms};
use crate::Json;
use crate::report::Result;
use crate::value::json::{self, token_text};

const PREFIX: &str = "tfbox_secret_";
const INDEX_DIGITS: usize = 6;

#[derive(Clone)]
pub(crate) struct Placeholders {
    random: String,
    values: Vec<Held>,
    /// Finds the random part, also after a change of case or base64. Built with the first value.
    finder: Option<AhoCorasick>,
}

/// What a placeholder stands for.
#[derive(Clone)]
pub(crate) struct Held {
    /// The name that it was asked for or offered under.
    pub name: String,
    pub value: Json,
    /// Whether it is one of `[secrets]`, and not a sensitive variable or output.
    pub is_declared: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum FillError {
    /// The step changed a placeholder, which can only give a wrong value.
    Altered,
    /// The encoding cannot hold the secret.
    Nul,
    /// The result is larger than the budget.
    TooLarge,
}

/// The result of filling in, and whether there was anything to fill.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Filled<T> {
    pub value: T,
    pub has_secret: bool,
}

/// A placeholder in a text: its span, the index of its value, and its encoding.
type Found = (Range<usize>, usize, Option<Encoding>);

impl Placeholders {
    /// `random` is as from [`random_hex`].
    pub fn new(random: String) -> Self {
        Self {
            random,
            values: Vec::new(),
            finder: None,
        }
    }

    pub fn issue(&mut self, held: Held) -> String {
        self.finder.get_or_insert_with(|| {
            let traces = forms::within_base64(&self.random).chain([self.random.clone()]);
            let finder = AhoCorasick::builder()
                .ascii_case_insensitive(true)
                .build(traces);
            finder.expect("four short patterns always fit")
        });
        self.values.push(held);
        self.name(self.values.len() - 1, 0)
    }

    /// Returns the placeholder for the same secret in `encoding`. It is `None` unless `placeholder`
    /// is exactly one of this call's, with no encoding yet.
    pub fn encode(&self, placeholder: &str, encoding: Encoding) -> Option<String> {
        let code = Encoding::ALL
            .iter()
            .position(|&candidate| candidate == encoding)?
            + 1;
        Some(self.name(self.plain(placeholder)?, code))
    }

    pub fn are_in(&self, text: &[u8]) -> bool {
        self.finder
            .as_ref()
            .is_some_and(|finder| finder.is_match(text))
    }

    /// Masks the placeholders in text that is shown to the user, where they would be noise.
    pub fn mask(&self, text: &[u8]) -> String {
        let masked = self.replace(text, usize::MAX, |_, _| Ok(MASK.into()));
        String::from_utf8_lossy(masked.as_ref().map_or(text, |filled| &filled.value)).into_owned()
    }

    /// For test cases and recordings: writes `<secret NAME>`, or `<secret NAME as ENCODING>`.
    pub fn label(&self, text: &[u8]) -> Vec<u8> {
        let labelled = self.replace(text, usize::MAX, |Held { name, .. }, encoding| {
            let encoding = encoding
                .map(|encoding| format!(" as {encoding:?}").to_lowercase())
                .unwrap_or_default();
            Ok(format!("<secret {name:.64}{encoding}>").into())
        });
        labelled.map_or_else(|_| text.to_owned(), |filled| filled.value)
    }

    /// The secrets whose placeholders are in `text`, each once.
    pub fn held_in(&self, text: &[u8]) -> Result<Vec<&Held>, FillError> {
        let mut indices = BTreeSet::new();
        for found in self.find(text) {
            indices.insert(found?.1);
        }
        Ok(indices
            .into_iter()
            .map(|index| &self.values[index])
            .collect())
    }

    /// The secret, if `text` is exactly one placeholder with no encoding.
    pub fn held_by(&self, text: &str) -> Option<&Held> {
        Some(&self.values[self.plain(text)?])
    }

    /// The same placeholders, which stand for what `other` gives, where it gives anything.
    pub fn standing_for(&self, other: impl Fn(&Held) -> Option<Json>) -> Self {
        let mut changed = self.clone();
        for held in &mut changed.values {
            if let Some(value) = other(held) {
                held.value = value;
            }
        }
        changed
    }

    pub fn fill(&self, text: &[u8], budget: usize) -> Result<Filled<Vec<u8>>, FillError> {
        self.fill_as(text, budget, None)
    }

    /// As [`fill`](Self::fill), with `default` for the placeholders that have no encoding.
    pub fn fill_as(
        &self,
        text: &[u8],
        budget: usize,
        default: Option<Encoding>,
    ) -> Result<Filled<Vec<u8>>, FillError> {
        self.replace(
            text,
            budget,
            |Held { value, .. }, encoding| match encoding.or(default) {
                None => Ok(value.to_text()),
                Some(encoding) => encoding.apply(value).map(Cow::from).ok_or(FillError::Nul),
            },
        )
    }

    /// Returns JSON text, in which a string that was one plain placeholder has the secret's type.
    pub fn fill_json(&self, value: &Json, budget: usize) -> Result<Filled<String>, FillError> {
        let mut filled = String::new();
        let has_secret = self.are_in(value.as_str().as_bytes());
        let mut tokens = value.node().tokens().peekable();
        while let Some(token) = tokens.next() {
            if has_secret && self.are_in(token.as_bytes()) {
                let text = token_text(token);
                match self.plain(&text).filter(|_| tokens.peek() != Some(&":")) {
                    Some(index) => filled.push_str(self.values[index].value.as_str()),
                    None => {
                        let bytes = self.fill(text.as_bytes(), budget)?.value;
                        filled.push_str(&json::quote(&String::from_utf8_lossy(&bytes)));
                    }
                }
            } else {
                filled.push_str(token);
            }
            if filled.len() > budget {
                return Err(FillError::TooLarge);
            }
        }
        Ok(Filled {
            value: filled,
            has_secret,
        })
    }

    fn name(&self, index: usize, code: usize) -> String {
        format!("{PREFIX}{}_{index:0INDEX_DIGITS$}{code}", self.random)
    }

    /// The index of the value, if `text` is exactly one placeholder with no encoding.
    fn plain(&self, text: &str) -> Option<usize> {
        match self.parse(text.as_bytes(), 0)? {
            (span, index, None) if span.end == text.len() => Some(index),
            _ => None,
        }
    }

    /// Reads the placeholder at `start`.
    fn parse(&self, text: &[u8], start: usize) -> Option<Found> {
        let rest = text.get(start..)?.strip_prefix(PREFIX.as_bytes())?;
        let rest = rest
            .strip_prefix(self.random.as_bytes())?
            .strip_prefix(b"_")?;
        let (digits, rest) = rest.split_at_checked(INDEX_DIGITS + 1)?;
        let number: usize = str::from_utf8(digits).ok()?.parse().ok()?;
        let encoding = match number % 10 {
            0 => None,
            code => Some(*Encoding::ALL.get(code - 1)?),
        };
        let index = number / 10;
        (index < self.values.len()).then_some((start..text.len() - rest.len(), index, encoding))
    }

    fn find(&self, text: &[u8]) -> impl Iterator<Item = Result<Found, FillError>> {
        let mut done = 0;
        let traces = self
            .finder
            .iter()
            .flat_map(move |finder| finder.find_iter(text));
        traces.map(move |trace| {
            let start = trace
                .start()
                .checked_sub(PREFIX.len())
                .filter(|&start| start >= done);
            let found = start
                .and_then(|start| self.parse(text, start))
                .ok_or(FillError::Altered)?;
            done = found.0.end;
            Ok(found)
        })
    }

    fn replace(
        &self,
        text: &[u8],
        budget: usize,
        with: impl Fn(&Held, Option<Encoding>) -> Result<Cow<'_, str>, FillError>,
    ) -> Result<Filled<Vec<u8>>, FillError> {
        let mut value = Vec::new();
        let mut done = 0;
        for found in self.find(text) {
            let (span, index, encoding) = found?;
            value.extend(&text[done..span.start]);
            value.extend(with(&self.values[index], encoding)?.as_bytes());
            done = span.end;
            if value.len() > budget {
                return Err(FillError::TooLarge);
            }
        }

        value.extend(&text[done..]);
        if value.len() > budget {
            return Err(FillError::TooLarge);
        }
        Ok(Filled {
            value,
            has_secret: done > 0,
        })
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;

    use super::*;
    use crate::os::random_hex;

    fn holding(json: &str) -> (Placeholders, String) {
        let mut placeholders = Placeholders::new(random_hex().unwrap());
        let placeholder = placeholders.issue(Held {
            name: "name".to_owned(),
            value: Json::parse(json).unwrap(),
            is_declared: true,
        });
        (placeholders, placeholder)
    }

    #[test]
    fn a_whole_placeholder_keeps_the_type_and_any_other_becomes_text() {
        let (placeholders, placeholder) = holding("[1]");
        let value = Json::parse(&format!(
            r#"{{"{placeholder}":["{placeholder}","<{placeholder}>"]}}"#
        ))
        .unwrap();
        assert_eq!(
            placeholders.fill_json(&value, 99).unwrap().value,
            r#"{"[1]":[[1],"<[1]>"]}"#
        );
    }

    #[test]
    fn another_calls_placeholder_stays_text() {
        let (mine, _) = holding("1");
        let (_, theirs) = holding("2");
        let filled = mine.fill(theirs.as_bytes(), 99).unwrap();
        assert_eq!(
            filled,
            Filled {
                value: theirs.into_bytes(),
                has_secret: false
            }
        );
    }

    #[test]
    fn an_altered_placeholder_is_an_error() {
        let (placeholders, placeholder) = holding("1");
        let encoded =
            base64::engine::general_purpose::STANDARD.encode(format!("user:{placeholder}"));
        let unissued = placeholder.replace("_0000000", "_0000010");
        for altered in [
            &placeholder.to_uppercase(),
            &placeholder[1..],
            &placeholder[..placeholder.len() - 1],
            &encoded,
            &unissued,
        ] {
            assert_eq!(
                placeholders.fill(altered.as_bytes(), 99),
                Err(FillError::Altered)
            );
        }
    }

    #[test]
    fn filling_stops_at_the_budget() {
        let (placeholders, placeholder) = holding(&json::quote(&"x".repeat(1000)));
        assert!(
            placeholders
                .fill(placeholder.repeat(2).as_bytes(), 2000)
                .is_ok()
        );
        assert_eq!(
            placeholders.fill(placeholder.repeat(3).as_bytes(), 2000),
            Err(FillError::TooLarge)
        );
    }
}
