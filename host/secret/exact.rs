//! Secrets that are known as whole values, for when they have no text to search for: they are
//! short, or all in their keys.

use std::collections::HashSet;

use crate::value::json::Node;

/// A shorter scalar, such as `1`, is inside nearly every collection.
const MIN_NESTED_LENGTH: usize = 3;

#[derive(Clone, Default)]
pub(super) struct Exact {
    texts: HashSet<Box<str>>,
    /// Saves hashing most values.
    lengths: HashSet<usize>,
}

/// Whether a string or number is one that tells nothing.
pub(super) fn is_keyword(scalar: Node<'_>) -> bool {
    matches!(unquoted(scalar.as_str()), "" | "true" | "false" | "null")
}

/// The CLI turns strings into numbers and back.
fn unquoted(json: &str) -> &str {
    json.trim_matches('"')
}

impl Exact {
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    pub fn insert(&mut self, value: Node<'_>) {
        if !is_keyword(value) && value.texts().any(|(text, _)| !text.is_empty()) {
            self.lengths.insert(unquoted(value.as_str()).len());
            self.texts.insert(unquoted(value.as_str()).into());
        }
    }

    /// For one string or number in a secret.
    pub fn insert_part(&mut self, scalar: Node<'_>) {
        if unquoted(scalar.as_str()).len() >= MIN_NESTED_LENGTH {
            self.insert(scalar);
        }
    }

    pub fn contains(&self, json: &str) -> bool {
        self.lengths.contains(&unquoted(json).len()) && self.texts.contains(unquoted(json))
    }

    /// Whether `value` is one of them, or has one at any depth.
    pub fn is_within(&self, value: Node<'_>) -> bool {
        let (json, mut starts, mut end) = (value.as_str(), Vec::new(), 0);
        let mut is_one = |token: &str| {
            end += token.len();
            match token {
                "{" | "[" => starts.push(end - 1),
                "}" | "]" => return self.contains(&json[starts.pop().unwrap_or(0)..end]),
                _ => {
                    return unquoted(token).len() >= MIN_NESTED_LENGTH
                        && !json[end..].starts_with(':')
                        && self.contains(token);
                }
            }
            false
        };
        !self.texts.is_empty() && (self.contains(json) || value.tokens().any(&mut is_one))
    }
}
