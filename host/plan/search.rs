//! Finds secrets in one value of a plan.

use std::sync::OnceLock;

use crate::Json;
use crate::secret::{MASK, Secrets};
use crate::value::json::Node;

/// The run's secrets and the plan's marked values, taken together.
pub(super) struct Search<'a> {
    pub sets: [&'a Secrets; 2],
    /// The texts of both sets, which are joined when the first value is masked.
    pub texts: &'a OnceLock<Secrets>,
}

impl Search<'_> {
    pub fn finds(&self, value: Node<'_>) -> bool {
        self.sets.iter().any(|set| set.are_in(value))
    }

    pub fn is_one(&self, value: Node<'_>) -> bool {
        self.sets.iter().any(|set| set.is_one(value))
    }

    /// The secrets in `value`, each in the form that it has there.
    pub fn found_in(&self, value: Node<'_>) -> Vec<String> {
        self.texts().found_in(value)
    }

    /// The text of `value`, with the mask in place of each secret. Where the ends of one are not
    /// known, the mask is all that is left.
    pub fn mask(&self, value: Node<'_>) -> String {
        let text = value.to_text();
        if !self.finds(value) {
            return text.into_owned();
        }

        let is_scalar = !value.is_list() && !value.is_object();
        let is_bounded = is_scalar && !self.is_one(value) && !self.texts().has_sample_in(&text);
        let masked = is_bounded.then(|| self.texts().mask(&text));
        masked
            .filter(|masked| *masked != text)
            .unwrap_or_else(|| MASK.to_owned())
    }

    /// The object or list that a string holds as JSON. It is `None` if a secret spans several of its
    /// values, since none of those would be found by itself.
    pub fn document(&self, string: Node<'_>) -> Option<Json> {
        let text = Some(string).filter(|string| string.is_string())?.to_text();
        if !text.trim_ascii_start().starts_with(['{', '[']) {
            return None;
        }

        let document = Json::parse(&text).ok()?;
        let is_separable = !self.is_one(string)
            && (!self.texts().are_in_bytes(text.as_bytes())
                || Json::parse(&self.mask(string)).is_ok_and(|masked| {
                    masked == document.map_texts(|text| self.mask_if_searched(text))
                }));
        is_separable.then_some(document)
    }

    /// Masks the single lines of secrets too, which make no value secret but must not be quoted.
    pub fn mask_lines(&self, text: &str) -> String {
        self.texts().mask(text)
    }

    fn mask_if_searched(&self, text: &str) -> String {
        if self.texts().are_in_bytes(text.as_bytes()) {
            self.texts().mask(text)
        } else {
            text.to_owned()
        }
    }

    fn texts(&self) -> &Secrets {
        let [secrets, marked] = self.sets;
        self.texts.get_or_init(|| secrets.with_texts_of(marked))
    }
}
