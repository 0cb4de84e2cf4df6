//! YAML 1.2, with numbers as they were written.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Error, Spanned};
use tfbox_sdk::Value;

/// Above any real file. Aliases have their own, smaller budgets.
const MAX_NODES: usize = 4_000_000;

pub fn parse(name: &str, text: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_nodes: MAX_NODES, max_events: 2 * MAX_NODES },
        leading_zero_numbers_as_strings: true,
        reject_unsupported_tags: true,
        strict_booleans: true,
        with_snippet: false,
    };
    match serde_saphyr::from_str_with_options(text, options) {
        Ok(document) => Ok(to_value(document, text)),
        Err(error) => {
            let (line, column) = error.location().map_or((1, 1), |at| (at.line(), at.column()));
            Err(format!("{name}:{line}:{column}: invalid YAML: {}", problem(&error)))
        }
    }
}

/// The parser's own messages can quote the input.
fn problem(error: &Error) -> &'static str {
    match error {
        Error::DuplicateMappingKey { .. } => "this key is set twice; remove one",
        Error::MultipleDocuments { .. } => "expected one document; remove the `---` between them",
        Error::UnknownAnchor { .. } => {
            "this alias has no anchor; put text that starts with `*` in quotes"
        }
        Error::UnsupportedTag { .. } => {
            "tags are not supported; put text that starts with `!` in quotes"
        }
        Error::NonFiniteFloat { .. } | Error::FloatUnderflow { .. } => {
            "this number is out of range; put it in quotes"
        }
        Error::Budget { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasExpansionLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => {
            "it has too many values, aliases or nested levels; split or flatten it"
        }
        _ => "check the indentation, and put text with special characters in quotes",
    }
}

enum Node {
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Map(Vec<(String, Spanned<Node>)>),
}

fn to_value(node: Spanned<Node>, text: &str) -> Value {
    match node.value {
        Node::List(items) => items.into_iter().map(|item| to_value(item, text)).collect(),
        Node::Map(members) => {
            members.into_iter().map(|(key, member)| (key, to_value(member, text))).collect()
        }
        // The parser rounds to 64 bits; the source has every digit.
        Node::Scalar(Value::Number(rounded)) => {
            let span = node.defined.span();
            let source = span.byte_offset().zip(span.byte_len());
            let source = source.and_then(|(at, len)| text.get(at as usize..(at + len) as usize));
            let exact = source.and_then(|digits| digits.trim_start_matches('+').parse().ok());
            Value::Number(exact.unwrap_or(rounded))
        }
        Node::Scalar(value) => value,
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! scalars {
    ($($method:ident($value:ty)),*) => {
        $(fn $method<E>(self, value: $value) -> Result<Node, E> { Ok(Node::Scalar(value.into())) })*
    };
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    scalars!(visit_bool(bool), visit_str(&str), visit_f64(f64));
    scalars!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Node, A::Error> {
        let members = std::iter::from_fn(|| members.next_entry().transpose());
        members.collect::<Result<_, _>>().map(Node::Map)
    }
}
