//! JSON kept as text, so that numbers keep every digit and a value takes no more memory than its
//! size.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::Error;

const MAX_DEPTH: usize = 100;

/// One valid JSON value, as compact text. `Display` gives that text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Json(Arc<str>);

impl Json {
    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The content of a string, or else the JSON text.
    pub fn to_text(&self) -> Cow<'_, str> {
        self.node().to_text()
    }

    /// Validates and compacts `text`. The error never quotes the text.
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        let raw: &RawValue =
            serde_json::from_str(text).map_err(|cause| Error::invalid(cause.to_string()))?;
        Self::compact(raw.get()).map_err(Error::invalid)
    }

    /// Parses with no limit on nesting, for a whole document that is never walked level by level.
    pub(crate) fn parse_any_depth(text: &str) -> Option<Self> {
        serde_json::from_str::<&RawValue>(text)
            .ok()
            .map(|raw| Self(raw.get().into()))
    }

    /// Deserialises with one copy fewer, from a document that is in memory.
    pub(crate) fn from_borrowed<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Self>, D::Error> {
        match Option::<&RawValue>::deserialize(deserializer)? {
            Some(raw) if raw.get() == "{}" => Ok(Some(Self::empty_object())),
            Some(raw) => Self::compact(raw.get())
                .map(Some)
                .map_err(serde::de::Error::custom),
            None => Ok(None),
        }
    }

    /// Wraps text without checking it. The text must be put together from other values' text.
    pub(crate) fn from_compact(text: String) -> Self {
        Self(text.into())
    }

    pub(crate) fn string(text: &str) -> Self {
        Self(quote(text).into())
    }

    /// Each value is a [`Json`] or a [`Node`].
    pub(crate) fn object(
        members: impl IntoIterator<Item = (impl AsRef<str>, impl fmt::Display)>,
    ) -> Self {
        let members = members
            .into_iter()
            .map(|(key, value)| format!("{}:{value}", quote(key.as_ref())));
        Self(format!("{{{}}}", members.collect::<Vec<_>>().join(",")).into())
    }

    pub(crate) fn null() -> Self {
        Self("null".into())
    }

    /// All share one text, since a plan has several for each resource.
    pub(crate) fn empty_object() -> Self {
        static EMPTY: LazyLock<Json> = LazyLock::new(|| Json("{}".into()));
        EMPTY.clone()
    }

    pub(crate) fn list(items: &[Json]) -> Self {
        let items: Vec<_> = items.iter().map(Json::as_str).collect();
        Self(format!("[{}]", items.join(",")).into())
    }

    /// Changes every string, number and key. A number that changes becomes a string.
    pub(crate) fn map_texts(&self, change: impl Fn(&str) -> String) -> Self {
        let map_token = |token: &'_ str| {
            if !is_word(token) {
                return token.to_owned();
            }
            let text = token_text(token);
            let changed = change(&text);
            if changed == text {
                token.to_owned()
            } else {
                quote(&changed)
            }
        };
        let mapped: String = self.node().tokens().map(map_token).collect();
        Self(mapped.into())
    }

    pub(crate) fn node(&self) -> Node<'_> {
        Node(&self.0)
    }

    /// Drops white space, and writes each string in one way, so that equal strings have equal text.
    fn compact(valid: &str) -> Result<Self, String> {
        let mut depth = 0;
        let mut has_space = false;
        for (_, byte) in Node(valid).outside_strings() {
            match byte {
                b'{' | b'[' if depth == MAX_DEPTH => {
                    return Err(format!("it is nested more than {MAX_DEPTH} levels deep"));
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => has_space |= byte.is_ascii_whitespace(),
            }
        }

        if !has_space && !valid.contains('\\') {
            return Ok(Self(valid.into()));
        }
        let mut text = String::with_capacity(valid.len());
        for token in Node(valid).tokens() {
            if token.contains('\\') {
                let string: String = serde_json::from_str(token)
                    .map_err(|_| "a string has half of a surrogate pair")?;
                text.push_str(&quote(&string));
            } else {
                text.push_str(token);
            }
        }
        Ok(Self(text.into()))
    }
}

pub(crate) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Keeps every digit of a number. It refuses more than 100 levels of nesting.
impl FromStr for Json {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(&self.0).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        Self::compact(raw.get()).map_err(serde::de::Error::custom)
    }
}

/// A [`Json`], or one value inside it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Node<'a>(&'a str);

impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl<'a> Node<'a> {
    pub fn as_str(self) -> &'a str {
        self.0
    }

    pub fn to_json(self) -> Json {
        Json(self.0.into())
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_list(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    pub fn to_text(self) -> Cow<'a, str> {
        token_text(self.0)
    }

    /// Each punctuation mark, string (with its quotes), number and keyword.
    pub fn tokens(self) -> impl Iterator<Item = &'a str> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            rest = rest.trim_ascii_start();
            let bytes = rest.as_bytes();
            let length = match bytes.first()? {
                b'{' | b'}' | b'[' | b']' | b',' | b':' => 1,
                b'"' => string_end(bytes, 0),
                _ => bytes
                    .iter()
                    .take_while(|byte| !b",]} \t\r\n".contains(byte))
                    .count(),
            };
            let (token, after) = rest.split_at(length);
            rest = after;
            Some(token)
        })
    }

    /// The bytes that are in no string, with their offsets. Quicker than `tokens` for structure alone.
    fn outside_strings(self) -> impl Iterator<Item = (usize, u8)> {
        let bytes = self.0.as_bytes();
        let mut at = 0;
        std::iter::from_fn(move || {
            while *bytes.get(at)? == b'"' {
                at = string_end(bytes, at);
            }
            at += 1;
            Some((at - 1, bytes[at - 1]))
        })
    }

    /// The text of every string and number at any depth, each with whether it is a key.
    pub fn texts(self) -> impl Iterator<Item = (Cow<'a, str>, bool)> {
        self.words()
            .map(|(token, is_key)| (token_text(token), is_key))
    }

    fn words(self) -> impl Iterator<Item = (&'a str, bool)> {
        let mut tokens = self.tokens().peekable();
        std::iter::from_fn(move || {
            let token = tokens.find(|token| is_word(token))?;
            Some((token, tokens.peek() == Some(&":")))
        })
    }

    /// Whether the CLI would keep each text as it is. It puts all of them into Unicode's form C.
    pub fn is_composed(self) -> bool {
        self.texts()
            .all(|(text, _)| unicode_normalization::is_nfc(&text))
    }

    /// Every string and number at any depth that is not a key.
    pub fn scalars(self) -> impl Iterator<Item = Node<'a>> {
        self.words()
            .filter(|(_, is_key)| !is_key)
            .map(|(token, _)| Node(token))
    }

    /// An object's members in order, repeated keys included; nothing for any other value.
    pub fn members(self) -> Vec<(Cow<'a, str>, Node<'a>)> {
        if !self.is_object() {
            return Vec::new();
        }
        let mut parts = self.parts();
        std::iter::from_fn(|| Some((parts.next()?.to_text(), parts.next()?))).collect()
    }

    pub fn member(self, name: &str) -> Option<Node<'a>> {
        self.members()
            .into_iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value)
    }

    /// The keys and values of an object's members, less those with which the object `other` begins
    /// or ends too. It costs one comparison of the texts, and no more of a scan than it must.
    pub fn parts_unlike(self, other: Self) -> impl Iterator<Item = Node<'a>> {
        let (ours, theirs) = (self.0.bytes(), other.0.bytes());
        let is_same = |(ours, theirs): &(u8, u8)| ours == theirs;
        let same_start = ours.clone().zip(theirs.clone()).take_while(is_same).count();
        let same_end = ours.rev().zip(theirs.rev()).take_while(is_same).count();

        let offset = move |part: Node<'_>| part.0.as_ptr().addr() - self.0.as_ptr().addr();
        let mut parts = self.parts();
        std::iter::from_fn(move || Some([parts.next()?, parts.next()?]))
            .skip_while(move |&[_, value]| offset(value) + value.0.len() < same_start)
            .take_while(move |&[key, _]| self.0.len() - offset(key) >= same_end)
            .flatten()
    }

    /// A list's items; nothing for any other value.
    pub fn items(self) -> Vec<Node<'a>> {
        if self.is_list() {
            self.parts().collect()
        } else {
            Vec::new()
        }
    }

    /// What stands between the outermost brackets, commas and colons.
    fn parts(self) -> impl Iterator<Item = Node<'a>> {
        let mut depth = 0;
        let mut start = 1;
        self.outside_strings().filter_map(move |(at, byte)| {
            let is_end = depth == 1 && matches!(byte, b',' | b':' | b'}' | b']') && at > start;
            match byte {
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            is_end.then(|| Node(&self.0[std::mem::replace(&mut start, at + 1)..at]))
        })
    }
}

/// The offset after the string that opens at `start`.
fn string_end(valid: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    loop {
        match valid[at] {
            b'"' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// Whether a token is a string or a number.
fn is_word(token: &str) -> bool {
    token.starts_with(|first| matches!(first, '"' | '-' | '0'..='9'))
}

/// The content of a string token; any other token as it is.
pub(crate) fn token_text(token: &str) -> Cow<'_, str> {
    match token
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        None => token.into(),
        Some(plain) if !plain.contains('\\') => plain.into(),
        Some(_) => serde_json::from_str::<String>(token)
            .unwrap_or_default()
            .into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_members_between_a_common_start_and_end_are_unlike() {
        let other = Json::parse(r#"{"a":1,"b":{"c":2},"d":3}"#).unwrap();
        for (json, expected) in [
            (r#"{"a":1,"b":{"c":9},"d":3}"#, r#""b" {"c":9}"#),
            (r#"{"a":12,"b":{"c":2},"d":3}"#, r#""a" 12"#),
            (r#"{"a":1,"b":{"c":2},"xd":3}"#, r#""xd" 3"#),
            (r#"{"a":1,"b":{"c":2},"d":3,"e":3}"#, r#""d" 3 "e" 3"#),
        ] {
            let json = Json::parse(json).unwrap();
            let parts: Vec<_> = json
                .node()
                .parts_unlike(other.node())
                .map(Node::as_str)
                .collect();
            assert_eq!(parts.join(" "), expected);
        }
    }

    #[test]
    fn numbers_keep_every_digit_and_space_is_dropped() {
        let json = Json::parse(" { \"a b\" : [ 123456789012345678901 , 1.10, \"\\u003c\\\"\" ]\n}");
        assert_eq!(
            json.unwrap().as_str(),
            r#"{"a b":[123456789012345678901,1.10,"<\""]}"#
        );
    }

    #[test]
    fn an_escape_is_written_in_one_way_also_where_there_is_no_space() {
        let json = Json::parse(r#"{"\u0061":"\\","b":["\"]\/"]}"#).unwrap();
        assert_eq!(json.as_str(), r#"{"a":"\\","b":["\"]/"]}"#);
        assert_eq!(
            json.node().member("b").unwrap().items(),
            [Node(r#""\"]/""#)]
        );
    }

    #[test]
    fn members_and_items_split_only_the_outermost_level() {
        let json = Json::parse(r#"{"a":{"b":[1,2]},"c,":"]:","d":[[],{}]}"#).unwrap();
        let members = json.node().members();
        let texts: Vec<_> = members
            .iter()
            .map(|(key, value)| (&**key, value.as_str()))
            .collect();
        assert_eq!(
            texts,
            [("a", r#"{"b":[1,2]}"#), ("c,", r#""]:""#), ("d", "[[],{}]")]
        );
        let items = members[2].1.items();
        assert_eq!(items, [Node("[]"), Node("{}")]);
        assert!(items[0].items().is_empty() && items[1].members().is_empty());
    }

    #[test]
    fn deep_nesting_and_lone_surrogates_are_refused() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(Json::parse(&nested(MAX_DEPTH)).is_ok());
        assert!(
            Json::parse(&nested(100_000))
                .unwrap_err()
                .to_string()
                .contains("100 levels")
        );
        assert!(Json::parse(r#""\ud800""#).is_err());
    }
}
