//! Reads the arguments of a call as the types that a function takes.

use std::ops::Deref;
use std::rc::Rc;

use crate::format;
use crate::options::{Missing, Options};
use crate::result::Result;
use crate::value::{ANY_MAP, IntType, List, Map, Value};

/// The arguments of one call. As in Go, an argument is never converted to the type of its
/// parameter.
pub(super) struct Arguments<'a> {
    pub(super) values: &'a [Value],
    pub(super) options: Options,
}

impl Deref for Arguments<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.values
    }
}

impl Arguments<'_> {
    pub(super) fn text(&self, index: usize) -> Result<&str> {
        match &self[index] {
            Value::String(text) => Ok(text),
            other => Err(other.is_not("a string")),
        }
    }

    pub(super) fn int(&self, index: usize) -> Result<i64> {
        match &self[index] {
            Value::Int(int, IntType::Int) => Ok(*int),
            other => Err(other.is_not("an int, such as `int` gives")),
        }
    }

    pub(super) fn list(&self, index: usize) -> Result<&List> {
        match &self[index] {
            Value::List(list) => Ok(list),
            other => Err(other.is_not("a list")),
        }
    }

    /// Returns a map that is only read, so that a missing one can count as empty.
    pub(super) fn map(&self, index: usize) -> Result<Rc<Map>> {
        match &self[index] {
            Value::Missing => Ok(Rc::new(Map {
                entries: Default::default(),
                type_name: ANY_MAP,
            })),
            Value::Map(map) if map.type_name == ANY_MAP => Ok(map.clone()),
            other => Err(other.is_not("a dict")),
        }
    }

    /// Sprig prints nothing for a missing value, which by default is an error here.
    pub(super) fn is_printed(&self, value: &Value) -> bool {
        !value.is_nil() || self.options.missing == Missing::Error
    }

    /// Any value as `%v` prints it, which is a secret if it holds one.
    pub(super) fn printed(&self, value: &Value) -> Result<Value> {
        Ok(format::print(std::slice::from_ref(value), self.options.missing)?.into())
    }

    /// As [`Self::printed`], for a function that needs the characters.
    pub(super) fn spelled(&self, value: &Value) -> Result<Rc<str>> {
        match self.printed(value)? {
            Value::String(text) => Ok(text),
            other => Err(other.is_not("a string")),
        }
    }
}
