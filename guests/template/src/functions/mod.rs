//! The functions that a template can call, and the checks that come before every call.
//!
//! Each module has a table of functions, in which `a` is the call's [`Arguments`].

mod case;
mod dicts;
mod encoding;
mod go;
mod lists;
mod logic;
mod maths;
mod regex;
mod strings;

use std::ops::{Deref, RangeInclusive};
use std::rc::Rc;

use crate::value::{ANY_MAP, IntType, List, Map, STRING_LIST, Value};
use crate::{Missing, Options, Result, format, text};

const TABLES: &[&[Function]] = &[
    go::ALL,
    strings::ALL,
    case::ALL,
    regex::ALL,
    logic::ALL,
    encoding::ALL,
    lists::ALL,
    dicts::ALL,
    maths::ALL,
];

/// An arity's upper end, where there is none.
const MANY: usize = usize::MAX;

type Run = fn(&Arguments) -> Result<Value>;

pub struct Function {
    /// The function's name and its aliases, separated by spaces.
    names: &'static str,
    arity: RangeInclusive<usize>,
    run: Run,
    carries_secrets: bool,
    /// The first argument with this truth is the result, and the rest are not evaluated.
    pub stops_at: Option<bool>,
}

/// A function that is never called with a secret, however deep in an argument.
const fn reads(names: &'static str, arity: RangeInclusive<usize>, run: Run) -> Function {
    Function {
        names,
        arity,
        run,
        carries_secrets: false,
        stops_at: None,
    }
}

/// A function that may move, print or encode secrets, and must decide nothing by them.
const fn carries(names: &'static str, arity: RangeInclusive<usize>, run: Run) -> Function {
    Function {
        carries_secrets: true,
        ..reads(names, arity, run)
    }
}

pub fn find(name: &str) -> Option<&'static Function> {
    all()
        .find(|(candidate, _)| *candidate == name)
        .map(|(_, function)| function)
}

pub fn all() -> impl Iterator<Item = (&'static str, &'static Function)> {
    let functions = TABLES.iter().copied().flatten();
    functions.flat_map(|function| function.names.split(' ').map(move |name| (name, function)))
}

impl Function {
    pub fn call(&self, values: &[Value], options: Options) -> Result<Value> {
        if !self.arity.contains(&values.len()) {
            let wanted = match (*self.arity.start(), *self.arity.end()) {
                (least, MANY) => format!("at least {least}"),
                (least, most) if least == most => least.to_string(),
                (least, most) => format!("{least} to {most}"),
            };
            return Err(format!(
                "wrong number of arguments: takes {wanted}, got {}",
                values.len()
            ));
        }
        if !self.carries_secrets {
            for value in values {
                value.check_readable(0)?;
            }
        }

        let result = (self.run)(&Arguments { values, options })?;
        match &result {
            Value::String(text) => text::check_size(text.len())?,
            Value::Float(float) if !float.is_finite() => {
                return Err("the result is not finite".into());
            }
            _ => {}
        }
        Ok(result)
    }
}

/// The arguments of one call. As in Go, an argument is never converted to the type of its
/// parameter.
struct Arguments<'a> {
    values: &'a [Value],
    options: Options,
}

impl Deref for Arguments<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.values
    }
}

impl Arguments<'_> {
    fn text(&self, index: usize) -> Result<&str> {
        match &self[index] {
            Value::String(text) => Ok(text),
            other => Err(other.is_not("a string")),
        }
    }

    fn int(&self, index: usize) -> Result<i64> {
        match &self[index] {
            Value::Int(int, IntType::Int) => Ok(*int),
            other => Err(other.is_not("an int, such as `int` gives")),
        }
    }

    fn list(&self, index: usize) -> Result<&List> {
        match &self[index] {
            Value::List(list) => Ok(list),
            other => Err(other.is_not("a list")),
        }
    }

    /// Returns a map that is only read, so that a missing one can count as empty.
    fn map(&self, index: usize) -> Result<Rc<Map>> {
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
    fn is_printed(&self, value: &Value) -> bool {
        !value.is_nil() || self.options.missing == Missing::Error
    }

    /// Any value as `%v` prints it, which is a secret if it holds one.
    fn printed(&self, value: &Value) -> Result<Value> {
        Ok(format::print(std::slice::from_ref(value), self.options.missing)?.into())
    }

    /// As [`Self::printed`], for a function that needs the characters.
    fn spelled(&self, value: &Value) -> Result<Rc<str>> {
        match self.printed(value)? {
            Value::String(text) => Ok(text),
            other => Err(other.is_not("a string")),
        }
    }
}

fn string_list(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    Value::list_of(STRING_LIST, items.into_iter().map(Into::into))
}

/// The part between two byte offsets.
fn substring(text: &str, start: i64, end: i64) -> Result<Value> {
    let part = text.get(span(start, end, text.len())?);
    Ok(part.ok_or("would cut a character in two")?.into())
}

fn span(start: i64, end: i64, length: usize) -> Result<std::ops::Range<usize>> {
    if start < 0 || start > end || end > length as i64 {
        return Err("an index is out of range".into());
    }
    Ok(start as usize..end as usize)
}
