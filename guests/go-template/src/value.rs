//! The Go values that a template can meet.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;

use crate::objects::{Object, duration};
use crate::result::Result;
use crate::text::Text;

pub const MAX_DEPTH: usize = 128;

/// Type names, as Go prints them.
pub const ANY_LIST: &str = "[]interface {}";
pub const ANY_MAP: &str = "map[string]interface {}";
pub const STRING_LIST: &str = "[]string";
pub const STRING_MAP: &str = "map[string]string";

#[derive(Clone)]
pub enum Value {
    /// No value at all. Unlike [`Self::Null`], it has fields, which are missing too.
    Missing,
    /// A null that was taken from a list or a map.
    Null,
    Bool(bool),
    Int(i64, IntType),
    Float(f64),
    String(Rc<str>),
    /// A string that is not UTF-8. It can be measured, compared, hashed and encoded, but not printed.
    Bytes(Rc<[u8]>),
    Object(Rc<Object>),
    List(Rc<List>),
    Map(Rc<Map>),
    /// A number that neither an `int` nor a `float64` can hold.
    Digits(Rc<str>),
    /// Text with at least one secret.
    Secret(Rc<Text>),
    /// The name of a sensitive variable that the step has no grant for.
    Withheld(Rc<str>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum IntType {
    Int,
    Int64,
    Byte,
    Uint64,
    Month,
    Weekday,
    Duration,
}

impl IntType {
    /// What Go prints for `number`, if this type has a `String` method.
    pub fn spell(self, number: i64) -> Option<String> {
        let name =
            |names: &[&str], at: i64| Some((*names.get(usize::try_from(at).ok()?)?).to_owned());
        match self {
            Self::Month => name(&go_time::MONTHS, number - 1),
            // Go counts from Sunday.
            Self::Weekday => name(&go_time::WEEKDAYS, (number + 6) % 7),
            Self::Duration => Some(duration::write(number)),
            _ => None,
        }
    }
}

pub struct List {
    items: Vec<Value>,
    /// Sprig's `sortAlpha` sorts a `[]string` in place, after which these are the items.
    pub sorted: OnceCell<Vec<Value>>,
    pub type_name: &'static str,
    /// Go's nil slice is empty, but is `null` in JSON.
    pub is_nil: bool,
}

impl List {
    pub fn items(&self) -> &[Value] {
        self.sorted.get().unwrap_or(&self.items)
    }

    pub fn item_mut(&mut self, index: usize) -> Option<&mut Value> {
        self.items.get_mut(index)
    }
}

pub struct Map {
    pub entries: RefCell<BTreeMap<String, Value>>,
    pub type_name: &'static str,
    /// Go's nil map is empty, but is `null` in JSON and takes no entry.
    pub is_nil: bool,
}

impl Value {
    pub fn int(number: i64) -> Self {
        Self::Int(number, IntType::Int)
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::list_of(ANY_LIST, items)
    }

    pub fn list_of(type_name: &'static str, items: impl IntoIterator<Item = Self>) -> Self {
        let items = items.into_iter().map(Self::stored).collect();
        Self::List(Rc::new(List {
            items,
            sorted: OnceCell::new(),
            type_name,
            is_nil: false,
        }))
    }

    pub fn nil_list(type_name: &'static str) -> Self {
        Self::List(Rc::new(List {
            items: Vec::new(),
            sorted: OnceCell::new(),
            type_name,
            is_nil: true,
        }))
    }

    pub fn map(entries: impl IntoIterator<Item = (String, Self)>) -> Self {
        Self::map_of(ANY_MAP, entries)
    }

    pub fn map_of(
        type_name: &'static str,
        entries: impl IntoIterator<Item = (String, Self)>,
    ) -> Self {
        let entries = entries
            .into_iter()
            .map(|(key, value)| (key, value.stored()))
            .collect();
        Self::Map(Rc::new(Map {
            entries: RefCell::new(entries),
            type_name,
            is_nil: false,
        }))
    }

    /// Returns the value as a list or a map holds it, where a missing value becomes null.
    pub fn stored(self) -> Self {
        if self.is_nil() { Self::Null } else { self }
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Missing | Self::Null)
    }

    pub fn as_text(&self) -> Result<&str> {
        match self {
            Self::String(text) => Ok(text),
            Self::Bytes(_) => {
                Err("the string is not UTF-8, as when a character is cut in two".into())
            }
            other => Err(other.is_not("a string")),
        }
    }

    /// The bytes of a string, whether or not it is UTF-8.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::String(text) => Some(text.as_bytes()),
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn is_true(&self) -> Result<bool> {
        Ok(match self {
            Self::Missing | Self::Null => false,
            Self::Bool(truth) => *truth,
            Self::Int(number, _) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::String(text) => !text.is_empty(),
            Self::List(list) => !list.items().is_empty(),
            Self::Map(map) => !map.entries.borrow().is_empty(),
            Self::Bytes(_) | Self::Object(_) | Self::Digits(_) => true,
            Self::Secret(text) => text.require_text().map(|()| true)?,
            Self::Withheld(name) => return Err(withheld(name)),
        })
    }

    /// Fails for the values that a template may not look at, since their type is unknown too.
    pub fn type_name(&self) -> Result<&'static str> {
        Ok(match self {
            Self::Missing | Self::Null => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_, IntType::Int) => "int",
            Self::Int(_, IntType::Int64) => "int64",
            Self::Int(_, IntType::Byte) => "uint8",
            Self::Int(_, IntType::Uint64) => "uint64",
            Self::Int(_, IntType::Month) => "time.Month",
            Self::Int(_, IntType::Weekday) => "time.Weekday",
            Self::Int(_, IntType::Duration) => "time.Duration",
            Self::Float(_) => "float64",
            Self::String(_) | Self::Bytes(_) => "string",
            Self::Object(object) => object.type_name(),
            Self::List(list) => list.type_name,
            Self::Map(map) => map.type_name,
            Self::Digits(_) => return Err("would round a number that has too many digits".into()),
            Self::Secret(_) => return Err("would need the value of a secret".into()),
            Self::Withheld(name) => return Err(withheld(name)),
        })
    }

    /// Returns the error message for getting this value in place of `wanted`.
    pub fn is_not(&self, wanted: &str) -> String {
        match self.type_name() {
            Ok(_) if self.is_nil() => format!("expected {wanted}, found a missing key or null"),
            Ok(found) => format!("expected {wanted}, found {found}"),
            Err(refusal) => refusal,
        }
    }

    /// Fails if any part is a value that a template may not look at.
    pub fn check_readable(&self, depth: usize) -> Result<()> {
        let check = |part: &Self| part.check_readable(deeper(depth)?);
        match self {
            Self::List(list) => list.items().iter().try_for_each(check),
            Self::Map(map) => map.entries.borrow().values().try_for_each(check),
            _ => self.type_name().map(drop),
        }
    }

    pub fn deep_copy(&self, depth: usize) -> Result<Self> {
        let copy = |part: &Self| part.deep_copy(deeper(depth)?);
        Ok(match self {
            Self::List(list) if !list.is_nil => {
                let items: Result<Vec<_>> = list.items().iter().map(copy).collect();
                Self::list_of(list.type_name, items?)
            }
            Self::Map(map) if !map.is_nil => {
                let entries = map.entries.borrow();
                let entries = entries
                    .iter()
                    .map(|(key, value)| Ok((key.clone(), copy(value)?)));
                Self::map_of(map.type_name, entries.collect::<Result<Vec<_>>>()?)
            }
            other => other.clone(),
        })
    }

    /// Go's `reflect.DeepEqual`, for values that have passed [`Self::check_readable`].
    pub fn deep_equals(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self.type_name() != other.type_name() => false,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a, _), Self::Int(b, _)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::String(a), Self::String(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::Object(a), Self::Object(b)) => a == b,
            (Self::List(a), Self::List(b)) => {
                (a.is_nil, a.items().len()) == (b.is_nil, b.items().len())
                    && a.items()
                        .iter()
                        .zip(b.items())
                        .all(|(a, b)| a.deep_equals(b))
            }
            (Self::Map(a), Self::Map(b)) if a.is_nil == b.is_nil => {
                let a = a.entries.borrow();
                let b = b.entries.borrow();
                a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| a.deep_equals(b))
            }
            _ => self.is_nil(),
        }
    }
}

/// Returns the error message for using the sensitive variable `name` without a grant.
pub fn withheld(name: &str) -> String {
    format!("`{name}` is sensitive; add `sensitive = [\"{name}\"]` under `allow` to use it")
}

/// Counts one level of a walk through a value.
pub fn deeper(depth: usize) -> Result<usize> {
    if depth >= MAX_DEPTH {
        return Err(format!(
            "a value is nested more than {MAX_DEPTH} deep, or contains itself"
        ));
    }
    Ok(depth + 1)
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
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

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes)
            .map_or_else(|error| Self::Bytes(error.into_bytes().into()), Self::from)
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        Self::Object(Rc::new(object))
    }
}

impl From<Text> for Value {
    fn from(text: Text) -> Self {
        match text.as_plain() {
            Some(plain) => Self::from(plain),
            None => Self::Secret(Rc::new(text)),
        }
    }
}

impl Drop for List {
    fn drop(&mut self) {
        release(mem::take(&mut self.items));
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        release(self.entries.take().into_values().collect());
    }
}

/// Drops without recursion, since a loop in a template can nest values to any depth.
fn release(mut pending: Vec<Value>) {
    while let Some(mut value) = pending.pop() {
        match &mut value {
            Value::List(list) => {
                if let Some(list) = Rc::get_mut(list) {
                    pending.append(&mut list.items);
                }
            }
            Value::Map(map) if Rc::strong_count(map) == 1 => {
                pending.extend(map.entries.take().into_values());
            }
            _ => {}
        }
    }
}
