//! The functions that are built into `text/template`, less `slice`, which Sprig replaces.

use std::cmp::Ordering;
use std::rc::Rc;

use super::arguments::Arguments;
use super::function::{Function, MANY, carries, reads};
use crate::options::Missing;
use crate::result::Result;
use crate::text::Text;
use crate::value::{IntType, STRING_MAP, Value};
use crate::{format, strconv};

pub const ALL: &[Function] = &[
    Function {
        stops_at: Some(false),
        ..carries("and", 1..=MANY, |a| Ok(a[a.len() - 1].clone()))
    },
    Function {
        stops_at: Some(true),
        ..carries("or", 1..=MANY, |a| Ok(a[a.len() - 1].clone()))
    },
    carries("not", 1..=1, |a| Ok((!a[0].is_true()?).into())),
    reads("eq", 2..=MANY, |a| {
        let decisive = a[1..]
            .iter()
            .map(|other| equals(&a[0], other))
            .find(|is_equal| *is_equal != Ok(false));
        Ok(decisive.unwrap_or(Ok(false))?.into())
    }),
    reads("ne", 2..=2, |a| Ok((!equals(&a[0], &a[1])?).into())),
    reads("lt", 2..=2, |a| Ok(order(&a[0], &a[1])?.is_lt().into())),
    reads("le", 2..=2, |a| Ok(order(&a[0], &a[1])?.is_le().into())),
    reads("gt", 2..=2, |a| Ok(order(&a[0], &a[1])?.is_gt().into())),
    reads("ge", 2..=2, |a| Ok(order(&a[0], &a[1])?.is_ge().into())),
    carries("len", 1..=1, |a| match &a[0] {
        Value::String(text) => Ok(Value::int(text.len() as i64)),
        Value::Bytes(bytes) => Ok(Value::int(bytes.len() as i64)),
        Value::List(list) => Ok(Value::int(list.items().len() as i64)),
        Value::Map(map) => Ok(Value::int(map.entries.borrow().len() as i64)),
        other => Err(other.is_not(COLLECTION)),
    }),
    carries("index", 1..=MANY, |a| match &a[0] {
        nil if nil.is_nil() => Err(nil.is_not(COLLECTION)),
        first => a[1..].iter().try_fold(first.clone(), index),
    }),
    carries("print", 0..=MANY, |a| {
        Ok(format::print(a, a.options.missing)?.into())
    }),
    carries("printf", 1..=MANY, |a| {
        Ok(format::printf(a.text(0)?, &a[1..], a.options.missing)?.into())
    }),
    carries("println", 0..=MANY, |a| {
        let mut line = Text::default();
        format::join(&mut line, a.iter(), " ", a.options.missing)?;
        line.push("\n")?;
        Ok(line.into())
    }),
    reads("html", 0..=MANY, |a| escape(a, html)),
    reads("js", 0..=MANY, |a| escape(a, js)),
    reads("urlquery", 0..=MANY, |a| escape(a, url)),
    reads("call", 1..=MANY, |a| Err(a[0].is_not("a function"))),
];

const COLLECTION: &str = "a string, a list or a map";

fn equals(a: &Value, b: &Value) -> Result<bool> {
    let is_nil = |value: &Value| match value {
        Value::List(list) => list.is_nil,
        Value::Map(map) => map.is_nil,
        _ => value.is_nil(),
    };
    match (a, b) {
        _ if a.is_nil() || b.is_nil() => Ok(is_nil(a) && is_nil(b)),
        (Value::List(_), Value::List(_)) | (Value::Map(_), Value::Map(_))
            if is_nil(a) || is_nil(b) =>
        {
            Ok(is_nil(a) && is_nil(b))
        }
        (Value::Bool(a), Value::Bool(b)) => Ok(a == b),
        (Value::Object(a), Value::Object(b)) if a.is_pointer() == b.is_pointer() => {
            Ok(if a.is_pointer() {
                Rc::ptr_eq(a, b)
            } else {
                a == b
            })
        }
        _ => Ok(order(a, b)?.is_eq()),
    }
}

fn order(a: &Value, b: &Value) -> Result<Ordering> {
    let order = match (a, b) {
        (Value::Int(a, _), Value::Int(b, _)) => Some(a.cmp(b)),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
        _ => a.as_bytes().zip(b.as_bytes()).map(|(a, b)| a.cmp(b)),
    };
    let a = a.type_name()?;
    let b = b.type_name()?;
    order.ok_or_else(|| format!("cannot compare {a} with {b}"))
}

fn index(collection: Value, key: &Value) -> Result<Value> {
    let position = |int: &i64| usize::try_from(*int).ok();
    let item = match (&collection, key) {
        (Value::List(list), Value::Int(at, _)) => {
            position(at).and_then(|at| list.items().get(at)).cloned()
        }
        (_, Value::Int(at, _)) if let Some(bytes) = collection.as_bytes() => position(at)
            .and_then(|at| bytes.get(at))
            .map(|&byte| Value::Int(byte.into(), IntType::Byte)),
        (Value::Map(map), Value::String(key)) => {
            let absent = if map.type_name == STRING_MAP {
                "".into()
            } else {
                Value::Null
            };
            Some(map.entries.borrow().get(&**key).cloned().unwrap_or(absent))
        }
        (Value::List(_) | Value::String(_), _) => return Err(key.is_not("an integer")),
        (Value::Map(_), _) => return Err(key.is_not("a string")),
        _ => return Err(collection.is_not(COLLECTION)),
    };
    Ok(item.ok_or("an index is out of range")?)
}

/// Prints the arguments, and replaces each character for which `replacement` gives a text.
fn escape(a: &Arguments, replacement: fn(char) -> Option<String>) -> Result<Value> {
    let shown = |value: &Value| match a.options.missing {
        Missing::Print if value.is_nil() => "<no value>".into(),
        _ => value.clone(),
    };
    let values: Vec<_> = a.iter().map(shown).collect();

    let mut escaped = Text::default();
    for c in a
        .spelled(&format::print(&values, a.options.missing)?.into())?
        .chars()
    {
        escaped.push(
            replacement(c)
                .as_deref()
                .unwrap_or(c.encode_utf8(&mut [0; 4])),
        )?;
    }
    Ok(escaped.into())
}

fn html(c: char) -> Option<String> {
    let entity = match c {
        '\0' => "\u{fffd}",
        '"' => "&#34;",
        '\'' => "&#39;",
        '&' => "&amp;",
        '<' => "&lt;",
        '>' => "&gt;",
        _ => return None,
    };
    Some(entity.to_owned())
}

fn js(c: char) -> Option<String> {
    if matches!(c, '\\' | '\'' | '"') {
        return Some(format!("\\{c}"));
    }
    let is_special = matches!(c, '<' | '>' | '&' | '=') || c != '\x7f' && !strconv::is_printable(c);
    is_special.then(|| format!("\\u{:04X}", u32::from(c)))
}

fn url(c: char) -> Option<String> {
    match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '_' | '.' | '~' => None,
        ' ' => Some("+".to_owned()),
        _ => Some(
            c.to_string()
                .bytes()
                .map(|byte| format!("%{byte:02X}"))
                .collect(),
        ),
    }
}
