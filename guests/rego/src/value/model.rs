//! What a value is made of.

use std::cmp::Ordering;
use std::ops::Deref;
use std::rc::Rc;

use super::number::Number;
use super::types::{Type, Types};
use crate::outcome::Cause;

/// `Ord` and `Eq` treat a hidden value as equal only to itself, which is fit for storage. A
/// policy's comparisons need [`Value::equals`] and [`Value::order`].
#[derive(Clone)]
pub enum Value {
    Null,
    Bool(bool),
    Number(Number),
    String(Rc<str>),
    Array(Rc<List>),
    Object(Rc<Object>),
    /// Its members are surely distinct, and in OPA's order.
    Set(Rc<List>),
    Hidden(Rc<Hidden>),
}

pub struct List {
    items: Vec<Value>,
    holds_hidden: bool,
}

#[derive(Clone, Default)]
pub struct Object {
    /// Sorted by key. No key holds a hidden value.
    entries: Vec<(Value, Value)>,
    /// tfbox's additions to Terraform's JSON. They are found by name, but not counted, walked,
    /// compared or printed, so that they cannot change what a policy for conftest finds.
    unlisted: Vec<(Value, Value)>,
    holds_hidden: bool,
}

/// A value that exists, but that the step is not shown.
#[derive(Clone)]
pub struct Hidden {
    pub cause: Cause,
    pub types: Types,
    /// The host masks no empty string.
    pub may_be_empty_string: bool,
    /// If it is a string, it begins with this.
    pub start: String,
    /// If it is an array, it begins with these items.
    pub prefix: Vec<Value>,
}

impl Hidden {
    /// A value of which nothing is known but its possible types.
    pub fn new(cause: Cause, types: impl Into<Types>) -> Self {
        Self {
            cause,
            types: types.into(),
            may_be_empty_string: true,
            start: String::new(),
            prefix: Vec::new(),
        }
    }
}

impl List {
    pub(super) fn new(items: Vec<Value>) -> Rc<Self> {
        Rc::new(Self {
            holds_hidden: items.iter().any(Value::holds_hidden),
            items,
        })
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.items
    }
}

impl Object {
    /// Of two entries with the same key, the later one counts.
    pub fn new(mut entries: Vec<(Value, Value)>) -> Self {
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        entries.dedup_by(|later, earlier| {
            let is_repeated = later.0 == earlier.0;
            if is_repeated {
                std::mem::swap(later, earlier);
            }
            is_repeated
        });
        Self {
            holds_hidden: entries.iter().any(|(_, value)| value.holds_hidden()),
            entries,
            unlisted: Vec::new(),
        }
    }

    pub fn entries(&self) -> &[(Value, Value)] {
        &self.entries
    }

    fn position(&self, key: &Value) -> Result<usize, usize> {
        self.entries.binary_search_by(|(other, _)| other.cmp(key))
    }

    pub fn get(&self, key: &Value) -> Option<&Value> {
        match self.position(key) {
            Ok(position) => Some(&self.entries[position].1),
            Err(_) => Some(&self.unlisted.iter().find(|(other, _)| other == key)?.1),
        }
    }

    pub fn insert(&mut self, key: Value, value: Value) {
        match self.position(&key) {
            Ok(position) => self.entries[position].1 = value,
            Err(position) => self.entries.insert(position, (key, value)),
        }
        self.note_hidden();
    }

    pub fn remove(&mut self, key: &Value) -> Option<Value> {
        let (_, value) = self.entries.remove(self.position(key).ok()?);
        self.note_hidden();
        Some(value)
    }

    /// Replaces the value of `name`, if there is one, with what `change` makes of it.
    pub fn update(&mut self, name: &str, change: impl FnOnce(Value) -> Value) {
        if let Ok(position) = self.position(&name.into()) {
            let value = &mut self.entries[position].1;
            *value = change(std::mem::replace(value, Value::Null));
            self.note_hidden();
        }
    }

    /// Leaves each of `names` to be found by name alone.
    pub fn unlist(&mut self, names: &[&str]) {
        for &name in names {
            if let Ok(position) = self.position(&name.into()) {
                self.unlisted.reserve_exact(1);
                self.unlisted.push(self.entries.remove(position));
            }
        }
        self.note_hidden();
    }

    fn note_hidden(&mut self) {
        self.holds_hidden = self.entries.iter().any(|(_, value)| value.holds_hidden());
    }
}

impl Value {
    pub fn types(&self) -> Types {
        match self {
            Self::Null => Type::Null.into(),
            Self::Bool(_) => Type::Boolean.into(),
            Self::Number(_) => Type::Number.into(),
            Self::String(_) => Type::String.into(),
            Self::Array(_) => Type::Array.into(),
            Self::Object(_) => Type::Object.into(),
            Self::Set(_) => Type::Set.into(),
            Self::Hidden(hidden) => hidden.types,
        }
    }

    /// Whether this is hidden, or has a hidden part at any depth.
    pub fn holds_hidden(&self) -> bool {
        match self {
            Self::Array(list) | Self::Set(list) => list.holds_hidden,
            Self::Object(object) => object.holds_hidden,
            other => matches!(other, Self::Hidden(_)),
        }
    }

    /// Whether both are one collection in memory.
    pub fn is_same_collection(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Array(one), Self::Array(other)) | (Self::Set(one), Self::Set(other)) => {
                Rc::ptr_eq(one, other)
            }
            (Self::Object(one), Self::Object(other)) => Rc::ptr_eq(one, other),
            _ => false,
        }
    }

    /// How many members a shown collection has. Anything else has none.
    pub fn size(&self) -> usize {
        match self {
            Self::Array(list) | Self::Set(list) => list.len(),
            Self::Object(object) => object.entries.len(),
            _ => 0,
        }
    }

    /// Takes an object apart to change it, without a copy if nothing else holds it.
    pub fn into_object(self) -> Result<Object, Self> {
        match self {
            Self::Object(object) => Ok(Rc::unwrap_or_clone(object)),
            other => Err(other),
        }
    }

    /// Replaces each item of an array, or each value of an object, given its index or key.
    pub fn map_members(self, mut change: impl FnMut(&Self, Self) -> Self) -> Self {
        match self {
            Self::Array(list) => Rc::try_unwrap(list)
                .map_or_else(|shared| shared.to_vec(), |list| list.items)
                .into_iter()
                .enumerate()
                .map(|(index, item)| change(&index.into(), item))
                .collect(),
            Self::Object(object) => {
                let mut object = Rc::unwrap_or_clone(object);
                for (key, value) in &mut object.entries {
                    *value = change(key, std::mem::replace(value, Self::Null));
                }
                object.note_hidden();
                object.into()
            }
            other => other,
        }
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::String(one), Self::String(other)) => one.cmp(other),
            (Self::Bool(one), Self::Bool(other)) => one.cmp(other),
            (Self::Number(one), Self::Number(other)) => one.compare(other),
            _ if self.is_same_collection(other) => Ordering::Equal,
            (Self::Array(one), Self::Array(other)) | (Self::Set(one), Self::Set(other)) => {
                one.items.cmp(&other.items)
            }
            (Self::Object(one), Self::Object(other)) => one.entries.cmp(&other.entries),
            _ => {
                let rank = |value: &Self| {
                    let address = match value {
                        Self::Hidden(hidden) => Some(Rc::as_ptr(hidden)),
                        _ => None,
                    };
                    (value.types().only(), address)
                };
                rank(self).cmp(&rank(other))
            }
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Number(Number::Integer(integer))
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::from(count as i64)
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl From<Vec<Self>> for Value {
    fn from(items: Vec<Self>) -> Self {
        Self::Array(List::new(items))
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        Self::Object(Rc::new(object))
    }
}

impl From<Hidden> for Value {
    fn from(hidden: Hidden) -> Self {
        Self::Hidden(Rc::new(hidden))
    }
}

/// Makes an array.
impl<T: Into<Self>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items.into_iter().map(Into::into)).into()
    }
}
