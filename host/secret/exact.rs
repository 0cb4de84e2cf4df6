//! Secrets that are known as whole values, for when they have no text to search for: they are
//! short, or all in their keys.

use std::collections::HashSet;

use crate::value::json::Node;

/// A shorter scalar, such as `1`, is inside nearly every collection.
const MIN_NESTED_LENGTH: usize = 3;

#[derive(Clone, Default)]
pub(super) struct ExactValues {
    texts: HashSet<Box<str>>,
    /// The lengths of `texts`. Checking these first saves hashing most values.
    lengths: HashSet<usize>,
}

/// Whether a string or number is one that tells nothing.
pub(super) fn is_keyword(scalar: Node<'_>) -> bool {
    matches!(unquoted(scalar.as_str()), "" | "true" | "false" | "null")
}

/// Values are compared without their quotes, since the CLI turns strings into numbers and back.
fn unquoted(json: &str) -> &str {
    json.trim_matches('"')
}

impl ExactValues {
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    pub fn insert(&mut self, value: Node<'_>) {
        if !is_keyword(value) && value.texts().any(|(text, _)| !text.is_empty()) {
            self.lengths.insert(unquoted(value.as_str()).len());
            self.texts.insert(unquoted(value.as_str()).into());
        }
    }

    /// Adds one string or number from inside a secret, unless it is too short to tell anything.
    pub fn insert_part(&mut self, scalar: Node<'_>) {
        if unquoted(scalar.as_str()).len() >= MIN_NESTED_LENGTH {
            self.insert(scalar);
        }
    }

    pub fn contains(&self, json: &str) -> bool {
        self.lengths.contains(&unquoted(json).len()) && self.texts.contains(unquoted(json))
    }

    /// Whether `value` is one of these secrets, or has one at any depth.
    pub fn is_within(&self, value: Node<'_>) -> bool {
        if self.texts.is_empty() {
            return false;
        }
        let json = value.as_str();
        if self.contains(json) {
            return true;
        }

        // `starts` has the offset of each open bracket.
        let mut starts = Vec::new();
        let mut end = 0;
        for token in value.tokens() {
            end += token.len();
            let is_secret = match token {
                "{" | "[" => {
                    starts.push(end - 1);
                    false
                }
                "}" | "]" => self.contains(&json[starts.pop().unwrap_or(0)..end]),
                _ => {
                    unquoted(token).len() >= MIN_NESTED_LENGTH
                        && !json[end..].starts_with(':')
                        && self.contains(token)
                }
            };
            if is_secret {
                return true;
            }
        }
        false
    }
}
