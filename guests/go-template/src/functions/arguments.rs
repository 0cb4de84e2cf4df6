//! Reads the arguments of a call as the types that a function takes.

use std::ops::Deref;
use std::rc::Rc;

use crate::format;
use crate::objects::{Object, Time, Version};
use crate::options::{Missing, Options};
use crate::result::{OVERFLOW, Result};
use crate::value::{ANY_MAP, IntType, List, Map, Value};

/// The arguments of one call. As in Go, only a number that is written in the call is converted to
/// the type of its parameter.
pub struct Arguments<'a> {
    pub values: &'a [Value],
    /// Whether each value, less the one from a pipe, is a constant that is written in the call.
    pub literals: Vec<bool>,
    pub options: Options,
}

impl Deref for Arguments<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.values
    }
}

impl Arguments<'_> {
    pub(super) fn text(&self, index: usize) -> Result<&str> {
        self[index].as_text()
    }

    pub(super) fn bytes(&self, index: usize) -> Result<&[u8]> {
        self[index]
            .as_bytes()
            .ok_or_else(|| self[index].is_not("a string"))
    }

    pub(super) fn int(&self, index: usize) -> Result<i64> {
        self.integer(index, IntType::Int)
    }

    pub(super) fn integer(&self, index: usize, wanted: IntType) -> Result<i64> {
        match self[index] {
            Value::Int(int, found) if found == wanted || self.is_literal(index) => Ok(int),
            Value::Float(float) if self.is_literal(index) && float.fract() == 0.0 => {
                Ok((float as i128).try_into().map_err(|_| OVERFLOW)?)
            }
            _ if wanted == IntType::Duration => Err(self[index].is_not("a duration")),
            _ => Err(self[index].is_not("an int, such as `int` gives")),
        }
    }

    pub(super) fn float(&self, index: usize) -> Result<f64> {
        match self[index] {
            Value::Float(float) => Ok(float),
            Value::Int(int, _) if self.is_literal(index) => Ok(int as f64),
            _ => Err(self[index].is_not("a float64")),
        }
    }

    fn is_literal(&self, index: usize) -> bool {
        self.literals.get(index) == Some(&true)
    }

    pub(super) fn time(&self, index: usize) -> Result<&Time> {
        match &self[index] {
            Value::Object(object) if let Object::Time(time) = &**object => Ok(time),
            other => Err(other.is_not("a time, such as `toDate` gives")),
        }
    }

    pub(super) fn version(&self, index: usize) -> Result<&Version> {
        match &self[index] {
            Value::Object(object) if let Object::VersionPointer(version) = &**object => Ok(version),
            other => Err(other.is_not("a version, such as `semver` gives")),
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
                is_nil: true,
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
        if let Value::Bytes(_) = value {
            return Ok(value.clone());
        }
        Ok(format::print(std::slice::from_ref(value), self.options.missing)?.into())
    }

    /// As [`Self::printed`], for a function that needs the characters.
    pub(super) fn spelled(&self, value: &Value) -> Result<Rc<str>> {
        Ok(self.printed(value)?.as_text()?.into())
    }
}
