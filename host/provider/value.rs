//! Terraform's values, and their forms in JSON.

use std::collections::BTreeMap;
use std::fmt;

use unicode_normalization::UnicodeNormalization;

use super::path::{Problem, each_item, each_member};
use super::{Number, Path, Step, Type};
use crate::report::suggest;
use crate::value::json::{self, Node};
use crate::{Error, Json};

/// A value for or from a provider. It may hold secrets, so `Debug` shows only its kind.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Value {
    /// Not set, or not there.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// A number.
    Number(Number),
    /// Text.
    String(String),
    /// A list, a tuple, or a set, whose items tfbox sorts.
    List(Vec<Value>),
    /// A map, an object or a block.
    Map(BTreeMap<String, Value>),
    /// A value with its type, where the schema allows any.
    Typed(Type, Box<Value>),
    /// Known only after an apply. It sorts last.
    Unknown,
}

impl Value {
    /// Reads plain JSON. Strings are data: nothing in them is evaluated.
    pub fn from_json(json: &Json) -> Result<Self, Error> {
        Ok(Self::from_node(json.node())?)
    }

    /// Writes plain JSON. An object leaves out what is unknown, and a list has null for it.
    pub fn to_json(&self) -> Json {
        let mut text = String::new();
        self.write(false, &mut text);
        Json::from_compact(text)
    }

    /// The part at `path`. Every part of an unknown value is unknown.
    pub fn at(&self, path: &Path) -> Option<&Self> {
        path.0.iter().try_fold(self, Self::part)
    }

    /// The attribute or key `name`; null if there is none.
    pub fn get(&self, name: &str) -> &Self {
        self.members()
            .and_then(|members| members.get(name))
            .unwrap_or(&Self::Null)
    }

    /// Whether no part of it is unknown.
    pub fn is_known(&self) -> bool {
        *self.bare() != Self::Unknown && self.parts().all(Self::is_known)
    }

    /// Whether it is null, of whatever type.
    pub fn is_null(&self) -> bool {
        *self.bare() == Self::Null
    }

    /// The text, if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self.bare() {
            Some(text)
        } else {
            None
        }
    }

    pub(crate) fn from_node(json: Node<'_>) -> Result<Self, Problem> {
        Ok(match json.as_str() {
            "null" => Self::Null,
            "true" | "false" => Self::Bool(json.is_true()),
            _ if json.is_string() => Self::String(json.to_text().into_owned()),
            _ if json.is_list() => {
                Self::List(each_item(json.items(), |_, item| Self::from_node(item))?)
            }
            _ if json.is_object() => Self::Map(each_member(json.members(), |_, member| {
                Self::from_node(member)
            })?),
            digits => Self::Number(
                Number::read(digits).ok_or_else(|| Problem::new("has too many digits"))?,
            ),
        })
    }

    /// Reads the JSON of a state, in which a dynamic value stands beside its type.
    pub(super) fn from_state(json: Node<'_>, r#type: &Type) -> Result<Self, Problem> {
        let inner = |node, r#type: Option<&Type>| match r#type {
            Some(r#type) => Self::from_state(node, r#type),
            None => Self::from_node(node),
        };

        let value = match r#type {
            Type::Dynamic if !json.is_null() => {
                let own = json
                    .member("type")
                    .and_then(Type::from_node)
                    .zip(json.member("value"));
                let (own, value) = own.ok_or_else(|| Problem::new("has no type"))?;
                return Self::from_state(value, &own).map(|value| Self::Typed(own, value.into()));
            }
            _ if json.is_list() => Self::List(each_item(json.items(), |index, item| {
                inner(item, r#type.item(index))
            })?),
            _ if json.is_object() => Self::Map(each_member(json.members(), |key, member| {
                inner(member, r#type.member(key))
            })?),
            _ => Self::from_node(json)?,
        };
        value.shaped(r#type)
    }

    /// Writes the JSON of a state, which [`Self::from_state`] reads.
    pub(crate) fn to_state(&self) -> Json {
        let mut text = String::new();
        self.write(true, &mut text);
        Json::from_compact(text)
    }

    /// Converts as Terraform does, since providers do not. Strings go into Unicode's form C.
    pub(super) fn convert(&self, r#type: &Type) -> Result<Self, Problem> {
        let converted = match (self.bare(), r#type) {
            (_, Type::Dynamic) if matches!(self, Self::Null | Self::Unknown | Self::Typed(..)) => {
                self.clone()
            }
            (_, Type::Dynamic) => {
                let own = self.own_type();
                Self::Typed(own.clone(), self.convert(&own)?.into())
            }
            (Self::String(text), Type::String) => Self::String(text.nfc().collect()),
            (Self::Number(number), Type::String) => Self::String(number.to_string()),
            (Self::Bool(truth), Type::String) => Self::String(truth.to_string()),
            (Self::String(text), Type::Number) => {
                // Text that is no number stays a string, which `shaped` then refuses.
                Number::read(text).map_or(Self::String(String::new()), Self::Number)
            }
            (Self::String(text), Type::Bool) if matches!(&**text, "true" | "1") => Self::Bool(true),
            (Self::String(text), Type::Bool) if matches!(&**text, "false" | "0") => {
                Self::Bool(false)
            }
            (Self::List(items), _) => Self::List(each_item(items, |index, item| {
                r#type
                    .item(index)
                    .map_or(Ok(Self::Null), |r#type| item.convert(r#type))
            })?),
            (Self::Map(members), _) => {
                let members = members
                    .iter()
                    .map(|(key, member)| (key.nfc().collect::<String>(), member));
                Self::Map(each_member(members, |key, member| {
                    r#type
                        .member(key)
                        .map_or(Ok(Self::Null), |r#type| member.convert(r#type))
                })?)
            }
            (other, _) => other.clone(),
        };
        converted.shaped(r#type)
    }

    /// Checks the top level against `type`, gives an object all its attributes, and sorts a set.
    pub(super) fn shaped(mut self, r#type: &Type) -> Result<Self, Problem> {
        match (&mut self, r#type) {
            (Self::Null | Self::Unknown, _)
            | (Self::Typed(..), Type::Dynamic)
            | (Self::Bool(_), Type::Bool)
            | (Self::Number(_), Type::Number)
            | (Self::String(_), Type::String)
            | (Self::List(_), Type::List(_))
            | (Self::Map(_), Type::Map(_)) => {}
            (Self::List(items), Type::Tuple(types)) if items.len() == types.len() => {}
            (Self::List(items), Type::Set(_)) => sort_set(items),
            (Self::Map(members), Type::Object(attributes)) => {
                if let Some(key) = members.keys().find(|key| !attributes.contains_key(*key)) {
                    return Err(unknown_attribute(key, attributes.keys()));
                }
                for name in attributes.keys() {
                    members.entry(name.clone()).or_default();
                }
            }
            _ => return Err(Problem::new(format!("expected {}", r#type.noun()))),
        }
        Ok(self)
    }

    /// The type that Terraform gives to such a literal.
    pub(super) fn own_type(&self) -> Type {
        match self {
            Self::Null | Self::Unknown => Type::Dynamic,
            Self::Bool(_) => Type::Bool,
            Self::Number(_) => Type::Number,
            Self::String(_) => Type::String,
            Self::List(items) => Type::Tuple(items.iter().map(Self::own_type).collect()),
            Self::Map(members) => Type::Object(
                members
                    .iter()
                    .map(|(key, member)| (key.nfc().collect(), member.own_type()))
                    .collect(),
            ),
            Self::Typed(r#type, _) => r#type.clone(),
        }
    }

    /// The value without the `Typed` wrapper that a dynamic value has.
    pub(crate) fn bare(&self) -> &Self {
        if let Self::Typed(_, value) = self {
            value.bare()
        } else {
            self
        }
    }

    pub(crate) fn bare_mut(&mut self) -> &mut Self {
        if let Self::Typed(_, value) = self {
            value.bare_mut()
        } else {
            self
        }
    }

    pub(crate) fn members(&self) -> Option<&BTreeMap<String, Self>> {
        if let Self::Map(members) = self.bare() {
            Some(members)
        } else {
            None
        }
    }

    pub(crate) fn items(&self) -> &[Self] {
        if let Self::List(items) = self.bare() {
            items
        } else {
            &[]
        }
    }

    /// Its items or its members.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Self> {
        self.items()
            .iter()
            .chain(self.members().into_iter().flat_map(BTreeMap::values))
    }

    pub(crate) fn parts_mut(&mut self) -> Vec<&mut Self> {
        match self.bare_mut() {
            Self::List(items) => items.iter_mut().collect(),
            Self::Map(members) => members.values_mut().collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn part(&self, step: &Step) -> Option<&Self> {
        match (self.bare(), step) {
            (Self::Unknown, _) => Some(&Self::Unknown),
            (Self::List(items), Step::Index(index)) => items.get(*index),
            (Self::Map(members), step) => members.get(&step.to_string()),
            _ => None,
        }
    }

    pub(super) fn part_mut(&mut self, step: &Step) -> Option<&mut Self> {
        match (self.bare_mut(), step) {
            (Self::List(items), Step::Index(index)) => items.get_mut(*index),
            (Self::Map(members), step) => members.get_mut(&step.to_string()),
            _ => None,
        }
    }

    /// Replaces every unknown with null, since a state has no unknowns.
    pub(super) fn null_unknowns(&mut self) {
        if *self.bare() == Self::Unknown {
            *self = Self::Null;
        }
        for part in self.parts_mut() {
            part.null_unknowns();
        }
    }

    fn write(&self, with_types: bool, text: &mut String) {
        match self {
            Self::Null | Self::Unknown => text.push_str("null"),
            Self::Bool(truth) => text.push_str(&truth.to_string()),
            Self::Number(number) => text.push_str(number.as_str()),
            Self::String(string) => text.push_str(&json::quote(string)),
            Self::Typed(r#type, value) if with_types => {
                text.push_str("{\"value\":");
                value.write(true, text);
                text.extend([",\"type\":", &r#type.to_text(), "}"]);
            }
            Self::Typed(_, value) => value.write(false, text),
            Self::List(items) => {
                text.push('[');
                for (index, item) in items.iter().enumerate() {
                    text.push_str(if index == 0 { "" } else { "," });
                    item.write(with_types, text);
                }
                text.push(']');
            }
            Self::Map(members) => {
                text.push('{');
                let known = members
                    .iter()
                    .filter(|(_, member)| *member.bare() != Self::Unknown);
                for (index, (key, member)) in known.enumerate() {
                    text.extend([if index == 0 { "" } else { "," }, &json::quote(key), ":"]);
                    member.write(with_types, text);
                }
                text.push('}');
            }
        }
    }
}

/// Sorts a set's items and merges equal ones. Items with unknowns may turn out to differ, so those
/// are never merged.
pub(super) fn sort_set(items: &mut Vec<Value>) {
    items.sort();
    items.dedup_by(|one, other| one == other && one.is_known());
}

pub(super) fn unknown_attribute<'a>(key: &str, names: impl Iterator<Item = &'a String>) -> Problem {
    let help = suggest::did_you_mean(key, names.map(String::as_str));
    Problem::new("there is no such attribute")
        .with_help(help)
        .in_key(key)
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl<K: Into<String>> FromIterator<(K, Value)> for Value {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(members: I) -> Self {
        Self::Map(
            members
                .into_iter()
                .map(|(key, member)| (key.into(), member))
                .collect(),
        )
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("Null"),
            Self::Unknown => f.write_str("Unknown"),
            Self::Bool(_) => f.write_str("Bool"),
            Self::Number(_) => f.write_str("Number"),
            Self::String(_) => f.write_str("String"),
            Self::List(items) => write!(f, "List of {}", items.len()),
            Self::Map(members) => write!(f, "Map of {}", members.len()),
            Self::Typed(_, value) => write!(f, "Typed {value:?}"),
        }
    }
}
