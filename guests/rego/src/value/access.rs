//! Reads the parts of a value. A value of the wrong type gives an undefined result, and a hidden
//! one that may be of the right type gives a doubt.

use super::model::{Object, Value};
use super::number::Number;
use super::types::{Type, Types};
use crate::outcome::{self, Miss, OrUndefined, Outcome, require};

/// A key of an object, and its value.
type Entry = (Value, Value);

impl Value {
    /// The doubt about the first hidden part. Without such a part, the result is "undefined".
    pub fn doubt(&self) -> Miss {
        if let Self::Hidden(hidden) = self {
            return Miss::Doubt(hidden.cause.clone());
        }
        let members = self.members().ok();
        members
            .and_then(|mut members| members.find(|member| member.holds_hidden()))
            .map_or(Miss::Undefined, Self::doubt)
    }

    /// Returns the value if all of it is shown.
    pub fn shown(&self) -> Outcome<&Self> {
        if self.holds_hidden() {
            Err(self.doubt())
        } else {
            Ok(self)
        }
    }

    /// Why this is not a shown value of one of the `wanted` types.
    pub fn is_not(&self, wanted: impl Into<Types>) -> Miss {
        match self {
            Self::Hidden(hidden) if hidden.types.meets(wanted.into()) => self.doubt(),
            _ => Miss::Undefined,
        }
    }

    /// Succeeds unless the value is `false`, as a statement does.
    pub fn test(&self) -> Outcome<()> {
        match self {
            Self::Bool(truth) => require(*truth),
            Self::Hidden(hidden) if hidden.types.has(Type::Boolean) => Err(self.doubt()),
            _ => Ok(()),
        }
    }

    pub fn text(&self) -> Outcome<&str> {
        match self {
            Self::String(text) => Ok(text),
            _ => Err(self.is_not(Type::String)),
        }
    }

    pub fn number(&self) -> Outcome<&Number> {
        match self {
            Self::Number(number) => Ok(number),
            _ => Err(self.is_not(Type::Number)),
        }
    }

    pub fn integer(&self) -> Outcome<i64> {
        self.number()?.to_i64().or_undefined()
    }

    pub fn array(&self) -> Outcome<&[Self]> {
        match self {
            Self::Array(items) => Ok(items),
            _ => Err(self.is_not(Type::Array)),
        }
    }

    pub fn set_members(&self) -> Outcome<&[Self]> {
        match self {
            Self::Set(members) => Ok(members),
            _ => Err(self.is_not(Type::Set)),
        }
    }

    /// The members of an array or a set.
    pub fn list(&self) -> Outcome<&[Self]> {
        match self {
            Self::Array(items) | Self::Set(items) => Ok(items),
            _ => Err(self.is_not(Types::of(&[Type::Array, Type::Set]))),
        }
    }

    pub fn object(&self) -> Outcome<&Object> {
        match self {
            Self::Object(object) => Ok(object),
            _ => Err(self.is_not(Type::Object)),
        }
    }

    /// The values in any collection.
    pub fn members(&self) -> Outcome<impl Iterator<Item = &Self>> {
        let (items, entries) = self.parts()?;
        Ok(items.iter().chain(entries.iter().map(|(_, value)| value)))
    }

    /// The keys and values of any collection. A set's members are their own keys.
    pub fn pairs(&self) -> Outcome<impl Iterator<Item = (Self, &Self)>> {
        let (items, entries) = self.parts()?;
        let is_set = matches!(self, Self::Set(_));
        let items = items.iter().enumerate().map(move |(index, item)| {
            let key = if is_set { item.clone() } else { index.into() };
            (key, item)
        });
        Ok(items.chain(entries.iter().map(|(key, value)| (key.clone(), value))))
    }

    /// A collection's items and entries, of which one is empty.
    fn parts(&self) -> Outcome<(&[Self], &[Entry])> {
        match self {
            Self::Array(items) | Self::Set(items) => Ok((items, &[])),
            Self::Object(object) => Ok((&[], object.entries())),
            _ => Err(self.is_not(Types::COLLECTIONS)),
        }
    }

    /// Rego's `self[key]`.
    pub fn get(&self, key: &Self) -> Outcome<Self> {
        let item = |items: &[Self]| {
            let index = usize::try_from(key.integer()?).or_undefined()?;
            items.get(index).cloned().or_undefined()
        };
        match self {
            Self::Object(object) if key.holds_hidden() => {
                let keys = object.entries().iter().map(|(other, _)| other.equals(key));
                outcome::all(keys).and(Err(Miss::Undefined))
            }
            Self::Object(object) => object.get(key).cloned().or_undefined(),
            Self::Array(items) => item(items),
            Self::Set(_) => require(self.has_member(key)?).map(|()| key.clone()),
            Self::Hidden(hidden) if hidden.types == Type::Array.into() => {
                key.integer()?;
                item(&hidden.prefix).map_err(|_| self.doubt())
            }
            _ => Err(self.is_not(Types::COLLECTIONS)),
        }
    }

    /// Merges two objects at every depth. The result is undefined if they give a key two values.
    pub fn merge(&self, other: &Self) -> Outcome<Self> {
        if self.equals(other)? {
            return Ok(self.clone());
        }
        let object = self.object()?;
        let mut entries = object.entries().to_vec();
        for (key, value) in other.object()?.entries() {
            let merged = object
                .get(key)
                .map_or(Ok(value.clone()), |own| own.merge(value))?;
            entries.push((key.clone(), merged));
        }
        Ok(Object::new(entries).into())
    }

    /// The value of an object's key, for documents that tfbox itself reads.
    pub fn field(&self, name: &str) -> Option<&Self> {
        self.object().ok()?.get(&name.into())
    }
}
