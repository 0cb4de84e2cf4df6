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
        Self::of(Json::parse(str::from_utf8(json).ok()?).ok()?.node())
    }

    pub(super) fn of(json: Node<'_>) -> Option<Self> {
        let parts = json.items();
        let inner = || Self::of(*parts.get(1)?).map(Box::new);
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
                    .map(Self::of)
                    .collect::<Option<_>>()?,
            ),
            "object" => {
                let members = parts.get(1)?.members().into_iter();
                Self::Object(
                    members
                        .map(|(name, it)| Some((name.into_owned(), Self::of(it)?)))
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
            Self::List(it) | Self::Set(it) | Self::Map(it) => it.has_dynamic(),
            Self::Object(all) => all.values().any(Self::has_dynamic),
            Self::Tuple(all) => all.iter().any(Self::has_dynamic),
        }
    }

    /// That of the item at `index`.
    pub(super) fn item(&self, index: usize) -> Option<&Self> {
        match self {
            Self::List(it) | Self::Set(it) => Some(it),
            Self::Tuple(all) => all.get(index),
            _ => None,
        }
    }

    /// That of the member `key`.
    pub(super) fn member(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Map(it) => Some(it),
            Self::Object(all) => all.get(key),
            _ => None,
        }
    }

    /// Whether a value of it can have a part at `path`.
    pub(crate) fn can_have(&self, path: &Path) -> bool {
        let part = path.0.iter().try_fold(self, |it, step| match (it, step) {
            (Self::Dynamic, _) => Some(it),
            (Self::Map(_) | Self::Object(_), _) => it.member(&step.to_string()),
            (_, Step::Index(index)) => it.item(*index),
            _ => None,
        });
        part.is_some()
    }

    /// Completes "expected ...".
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
            Self::List(it) => ("list", it).serialize(serializer),
            Self::Set(it) => ("set", it).serialize(serializer),
            Self::Map(it) => ("map", it).serialize(serializer),
            Self::Object(all) => ("object", all).serialize(serializer),
            Self::Tuple(all) => ("tuple", all).serialize(serializer),
        }
    }
}
