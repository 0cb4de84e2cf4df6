//! Terraform's types.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::{Path, Step};
use crate::Json;
use crate::value::json::Node;

/// The type of a [`Value`](super::Value). It serialises as in `terraform providers schema -json`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    /// Text.
    String,
    /// Whole or not; the wire does not say.
    Number,
    /// True or false.
    Bool,
    /// Any; a value then brings its own type.
    Dynamic,
    /// In order.
    List(Box<Type>),
    /// In no order, and each once.
    Set(Box<Type>),
    /// By any keys.
    Map(Box<Type>),
    /// With exactly these attributes.
    Object(BTreeMap<String, Type>),
    /// With exactly these items.
    Tuple(Vec<Type>),
}

impl Type {
    pub(super) fn parse(json: &[u8]) -> Option<Self> {
        Self::from_node(Json::parse(str::from_utf8(json).ok()?).ok()?.node())
    }

    /// Reads a type as Terraform writes it in JSON, such as `"string"` or `["list","string"]`.
    pub(super) fn from_node(json: Node<'_>) -> Option<Self> {
        let parts = json.items();
        let inner = || Self::from_node(*parts.get(1)?).map(Box::new);
        Some(match &*parts.first().unwrap_or(&json).to_text() {
            "string" => Self::String,
            "number" => Self::Number,
            "bool" => Self::Bool,
            "dynamic" => Self::Dynamic,
            "list" => Self::List(inner()?),
            "set" => Self::Set(inner()?),
            "map" => Self::Map(inner()?),
            "tuple" => Self::Tuple(
                parts
                    .get(1)?
                    .items()
                    .into_iter()
                    .map(Self::from_node)
                    .collect::<Option<_>>()?,
            ),
            "object" => {
                let members = parts.get(1)?.members().into_iter();
                Self::Object(
                    members
                        .map(|(name, member)| Some((name.into_owned(), Self::from_node(member)?)))
                        .collect::<Option<_>>()?,
                )
            }
            _ => return None,
        })
    }

    pub(super) fn to_text(&self) -> String {
        serde_json::to_string(self).expect("every key is a string")
    }

    pub(super) fn has_dynamic(&self) -> bool {
        match self {
            Self::Dynamic => true,
            Self::String | Self::Number | Self::Bool => false,
            Self::List(element) | Self::Set(element) | Self::Map(element) => element.has_dynamic(),
            Self::Object(attributes) => attributes.values().any(Self::has_dynamic),
            Self::Tuple(items) => items.iter().any(Self::has_dynamic),
        }
    }

    /// The type of the item at `index`.
    pub(super) fn item(&self, index: usize) -> Option<&Self> {
        match self {
            Self::List(element) | Self::Set(element) => Some(element),
            Self::Tuple(items) => items.get(index),
            _ => None,
        }
    }

    /// The type of the member `key`.
    pub(super) fn member(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Map(element) => Some(element),
            Self::Object(attributes) => attributes.get(key),
            _ => None,
        }
    }

    /// Whether a value of this type can have a part at `path`.
    pub(crate) fn can_have(&self, path: &Path) -> bool {
        let part = path
            .0
            .iter()
            .try_fold(self, |outer, step| match (outer, step) {
                (Self::Dynamic, _) => Some(outer),
                (Self::Map(_) | Self::Object(_), _) => outer.member(&step.to_string()),
                (_, Step::Index(index)) => outer.item(*index),
                _ => None,
            });
        part.is_some()
    }

    /// Names the type in a message that starts with "expected".
    pub(super) fn noun(&self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Number => "a number",
            Self::Bool => "true or false",
            Self::Dynamic => "a value",
            Self::List(_) | Self::Set(_) => "a list",
            Self::Tuple(_) => "a list of another length",
            Self::Map(_) | Self::Object(_) => "an object",
        }
    }
}

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::String => "string".serialize(serializer),
            Self::Number => "number".serialize(serializer),
            Self::Bool => "bool".serialize(serializer),
            Self::Dynamic => "dynamic".serialize(serializer),
            Self::List(element) => ("list", element).serialize(serializer),
            Self::Set(element) => ("set", element).serialize(serializer),
            Self::Map(element) => ("map", element).serialize(serializer),
            Self::Object(attributes) => ("object", attributes).serialize(serializer),
            Self::Tuple(items) => ("tuple", items).serialize(serializer),
        }
    }
}
