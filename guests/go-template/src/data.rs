//! Builds a template's dot: the value that `.` stands for at its start.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value as Json;
use tfbox_sdk::{Input, Inputs, secrets};

use crate::number::Numbers;
use crate::result::Result;
use crate::text::Text;
use crate::value::Value;

/// A declared secret, and its place in the dot.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    /// The keys and indexes that lead to the place.
    pub at: Vec<Json>,
    pub name: String,
}

impl Secret {
    /// Puts the secret's placeholder into `dot`, and makes the maps that are missing on the way. A
    /// list must already have the index.
    pub(crate) fn put_into(&self, dot: &mut Value) -> Result<()> {
        let placeholder = secrets::get(&self.name).map_err(|failure| failure.to_string())?;
        let secret = Text::from_secret(placeholder, true).into();

        let is_usable = (1..=crate::value::MAX_DEPTH).contains(&self.at.len());
        if is_usable && put(dot, &self.at, secret).is_some() {
            return Ok(());
        }
        let at = Json::from(self.at.clone());
        Err(format!(
            "the data has no place {at} for the secret `{}`",
            self.name
        ))
    }
}

fn put(place: &mut Value, path: &[Json], secret: Value) -> Option<()> {
    let Some((step, rest)) = path.split_first() else {
        *place = secret;
        return Some(());
    };
    if matches!(place, Value::Null) {
        *place = Value::map([]);
    }
    match (place, step) {
        (Value::Map(map), Json::String(key)) => put(
            map.entries
                .borrow_mut()
                .entry(key.clone())
                .or_insert(Value::Null),
            rest,
            secret,
        ),
        (Value::List(list), Json::Number(index)) => {
            let index = usize::try_from(index.as_u64()?).ok()?;
            put(Rc::get_mut(list)?.item_mut(index)?, rest, secret)
        }
        _ => None,
    }
}

pub fn from_variables(variables: &Inputs) -> Result<Value> {
    let entries = variables.iter().map(|(name, input)| {
        let value = match input {
            Input::Plain(value) => from_json(value, Numbers::Exact)?,
            Input::Secret(placeholder) => Text::from_secret(placeholder.clone(), false).into(),
            Input::Withheld => Value::Withheld(name.into()),
        };
        Ok((name.to_owned(), value))
    });
    Ok(Value::map(entries.collect::<Result<Vec<_>>>()?))
}

pub fn from_object<'a>(
    entries: impl IntoIterator<Item = (&'a String, &'a Json)>,
    numbers: Numbers,
) -> Result<Value> {
    let entries = entries
        .into_iter()
        .map(|(key, member)| Ok((key.clone(), from_json(member, numbers)?)));
    Ok(Value::map(entries.collect::<Result<Vec<_>>>()?))
}

pub fn from_json(json: &Json, numbers: Numbers) -> Result<Value> {
    Ok(match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => numbers.read(number.as_str())?,
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::list(
            items
                .iter()
                .map(|item| from_json(item, numbers))
                .collect::<Result<Vec<_>>>()?,
        ),
        Json::Object(entries) => from_object(entries, numbers)?,
    })
}
