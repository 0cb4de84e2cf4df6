//! YAML 1.2 as JSON text, with numbers as they were written.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser};
use serde_saphyr::{Error, Spanned};

/// A limit above the size of any real file. Aliases may stand for a million more values.
const MAX_NODES: usize = 4_000_000;
/// A value may have 100 levels, below the one that names it.
const MAX_DEPTH: usize = 101;

const NO_BINARY: &str =
    "Terraform has no binary values; remove `!!binary` to keep the base64 as text";

pub(crate) fn to_json(name: &str, text: &str) -> Result<String, String> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_depth: MAX_DEPTH,
            max_aliases: MAX_NODES,
            max_merge_keys: MAX_NODES,
            enforce_alias_anchor_ratio: false,
        },
        allow_numeric_underscores: false,
        leading_zero_numbers_as_strings: true,
        reject_unsupported_tags: true,
        strict_booleans: true,
        with_snippet: false,
    };

    let invalid =
        |(line, column), problem| format!("{name}:{line}:{column}: invalid YAML: {problem}");
    let document = serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let place = error.location().map(|at| (at.line(), at.column()));
        invalid(place.unwrap_or((1, 1)), problem(&error))
    })?;
    if let Some(place) = binary_tag(text) {
        return Err(invalid(place, NO_BINARY));
    }

    let mut json = String::new();
    write(document, text, &mut json);
    Ok(json)
}

/// The line and column of the first `!!binary` value, which the parser would decode without a word.
fn binary_tag(text: &str) -> Option<(u64, u64)> {
    if !text.contains("binary") {
        return None;
    }
    let mut events = Parser::new_from_str(text).map_while(Result::ok);
    events.find_map(|(event, span)| match event {
        Event::Scalar { tag: Some(tag), .. } if tag.suffix().ends_with("binary") => {
            Some((span.start.line() as u64, span.start.col() as u64 + 1))
        }
        _ => None,
    })
}

/// Describes `error` in fixed words, since the parser's own messages can quote the input.
fn problem(error: &Error) -> &'static str {
    match error {
        Error::AliasError { error, .. } => problem(error),
        Error::DuplicateMappingKey { .. } => "this key is set twice; remove one",
        Error::MultipleDocuments { .. } => "expected one document; remove the `---` between them",
        Error::UnknownAnchor { .. } => {
            "this alias has no anchor; put text that starts with `*` in quotes"
        }
        Error::UnsupportedTag { .. } => {
            "tags are not supported; put text that starts with `!` in quotes"
        }
        Error::BinaryNotUtf8 { .. } => NO_BINARY,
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
    /// A string, a boolean or null, as JSON text.
    Scalar(String),
    /// A number as the parser has rounded it.
    Number(String),
    List(Vec<Spanned<Node>>),
    Map(Vec<(String, Spanned<Node>)>),
}

/// Appends `node` to `json`. A number is copied from the source `text` if it is valid JSON there.
fn write(node: Spanned<Node>, text: &str, json: &mut String) {
    let comma = |index| if index == 0 { "" } else { "," };
    match node.value {
        Node::List(items) => {
            json.push('[');
            for (index, item) in items.into_iter().enumerate() {
                json.push_str(comma(index));
                write(item, text, json);
            }
            json.push(']');
        }
        Node::Map(members) => {
            json.push('{');
            for (index, (key, member)) in members.into_iter().enumerate() {
                json.extend([comma(index), &Value::from(key).to_string(), ":"]);
                write(member, text, json);
            }
            json.push('}');
        }
        Node::Number(rounded) => {
            let span = node.defined.span();
            let source = span.byte_offset().zip(span.byte_len());
            let source = source.and_then(|(at, len)| text.get(at as usize..(at + len) as usize));
            // The parser takes these for numbers, as YAML 1.1 did.
            let is_binary = |text: &&str| text.trim_start_matches(['+', '-']).starts_with("0b");
            if let Some(text) = source.filter(is_binary) {
                return json.push_str(&Value::from(text).to_string());
            }
            let is_json = |digits: &&str| {
                digits.starts_with(|first: char| first == '-' || first.is_ascii_digit())
                    && serde_json::from_str::<IgnoredAny>(digits).is_ok()
            };
            json.push_str(
                source
                    .map(|digits| digits.trim_start_matches('+'))
                    .filter(is_json)
                    .unwrap_or(&rounded),
            );
        }
        Node::Scalar(scalar) => json.push_str(&scalar),
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! visit {
    ($node:ident: $($method:ident($value:ty)),*) => {
        $(fn $method<E: de::Error>(self, value: $value) -> Result<Node, E> {
            serde_json::to_string(&value).map(Node::$node).map_err(E::custom)
        })*
    };
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    visit!(Scalar: visit_bool(bool), visit_str(&str));
    visit!(Number: visit_f64(f64), visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar("null".to_owned()))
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
