//! Finds what a template has made of secrets. It may cut, hash or encode one, and no search would know
//! the result. So it is rendered a second time, with decoys for the secrets. A word of the real result
//! comes from a secret unless that rendering, the template or the other data has it too.

use std::collections::HashSet;

use crate::Json;
use crate::report::Result;
use crate::secret::{MASK, Secrets};
use crate::value::json::Node;

/// What a template is given.
pub(super) struct TemplateData {
    pub real: Json,
    /// The same, with a [decoy](decoy_of) for each secret.
    pub decoy: Json,
}

/// The words that tell nothing of a secret.
#[derive(Default)]
pub(super) struct PlainWords(HashSet<String>);

impl PlainWords {
    pub fn add(&mut self, text: &str) {
        self.0.extend(words(text).map(str::to_owned));
    }

    pub fn add_all(&mut self, value: Node<'_>) {
        value.texts().for_each(|(text, _)| self.add(&text));
    }

    /// Learns the other words of `text` as secrets. Returns whether it has any, or a known secret.
    pub fn learn_others(&self, text: &str, secrets: &Secrets) -> Result<bool> {
        let masked = secrets.mask(text);
        let mut has_secret = masked != text;
        for word in masked.split(MASK).flat_map(words) {
            if !self.0.contains(word) {
                secrets.add_text(word)?;
                has_secret = true;
            }
        }
        Ok(has_secret)
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

/// A value of the same shape, in which each letter and digit differs in the strings and numbers that
/// `is_secret` picks.
pub(super) fn decoy_of(value: Node<'_>, is_secret: impl Fn(Node<'_>) -> bool + Copy) -> Json {
    if value.is_object() {
        let members = value.members().into_iter();
        return Json::object(members.map(|(key, member)| (key, decoy_of(member, is_secret))));
    }
    if value.is_list() {
        let items = value.items().into_iter();
        return Json::list(&Vec::from_iter(items.map(|item| decoy_of(item, is_secret))));
    }
    if !is_secret(value) {
        return value.to_json();
    }
    if value.is_string() {
        return Json::string(&value.to_text().chars().map(other).collect::<String>());
    }
    let digits = value.as_str().chars();
    let changed = digits.map(|part| {
        if part.is_ascii_digit() {
            other(part)
        } else {
            part
        }
    });
    Json::from_compact(changed.collect())
}

/// Another character of the same class. It is never a zero, which no number begins with.
fn other(character: char) -> char {
    match character {
        'z' => 'a',
        'Z' => 'A',
        '9' => '1',
        'a'..='y' | 'A'..='Y' | '0'..='8' => char::from(character as u8 + 1),
        _ if character.is_alphanumeric() => 'x',
        _ => character,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decoy_keeps_keys_types_and_punctuation() {
        let value = Json::parse(r#"{"url":"az-09/Zé","n":[9.5,true,null],"open":"kept"}"#).unwrap();
        assert_eq!(
            decoy_of(value.node(), |part| part.as_str() != "\"kept\"").as_str(),
            r#"{"url":"ba-11/Ax","n":[1.6,true,null],"open":"kept"}"#
        );
    }

    #[test]
    fn only_words_from_nowhere_else_become_secrets() {
        let (mut plain, secrets) = (PlainWords::default(), Secrets::default());
        secrets.add_text("my-prod-password").unwrap();
        plain.add("{{ if .big }}large{{ end }} size");

        assert!(!plain.learn_others("size: large", &secrets).unwrap());
        assert!(plain.learn_others("my-prod-password", &secrets).unwrap());
        assert!(plain.learn_others("size 5f4dcc3b", &secrets).unwrap());
        assert_eq!(
            secrets.clean("prod large 5f4dcc3b"),
            "prod large (sensitive)"
        );
    }
}
