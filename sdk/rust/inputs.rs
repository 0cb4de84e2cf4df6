//! The variables, outputs or backend settings that a step is given.

use std::collections::BTreeMap;

use serde::Deserializer;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Placeholder, Result, Values};

/// One variable, output or setting.
#[derive(Debug, Clone, PartialEq)]
pub enum Input {
    /// A value that holds no secret.
    Plain(Value),
    /// A sensitive value that `allow.sensitive` lists.
    Secret(Placeholder),
    /// A sensitive value that the step has no grant for.
    Withheld,
}

/// Variables, outputs or settings, by name.
#[derive(Debug, Clone, Default)]
pub struct Inputs {
    pub(crate) entries: BTreeMap<String, Input>,
    pub(crate) types: Values,
}

impl Inputs {
    /// Reads a plain value as any type. If `T` is an `Option`, it may be missing.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        match self.input(name) {
            Some(Input::Plain(value)) => Ok(typed(name, value)?),
            Some(_) => Err(format!("`{name}` is sensitive, so a step cannot read it").into()),
            None => T::deserialize(Value::Null).map_err(|_| format!("`{name}` is not set").into()),
        }
    }

    /// Returns the placeholder of a sensitive value.
    pub fn secret(&self, name: &str) -> Result<Placeholder> {
        let problem = match self.input(name) {
            Some(Input::Secret(placeholder)) => return Ok(placeholder.clone()),
            Some(Input::Withheld) => {
                format!("is sensitive; add `sensitive = [\"{name}\"]` under `allow`")
            }
            Some(Input::Plain(_)) => "is not sensitive".to_owned(),
            None => "is not set".to_owned(),
        };
        Err(format!("`{name}` {problem}").into())
    }

    /// The input called `name`, whether it is plain, secret or withheld.
    pub fn input(&self, name: &str) -> Option<&Input> {
        self.entries.get(name)
    }

    /// Every input, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Input)> {
        self.entries.iter().map(|(name, input)| (&**name, input))
    }

    /// An output's type, as in `terraform output -json`.
    pub fn type_of(&self, name: &str) -> Option<&Value> {
        self.types.get(name)
    }

    /// An empty set of inputs, for a test to add to.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a plain value.
    pub fn with(self, name: &str, value: impl Into<Value>) -> Self {
        self.with_input(name, Input::Plain(value.into()))
    }

    /// Adds any input.
    pub fn with_input(mut self, name: &str, input: Input) -> Self {
        self.entries.insert(name.to_owned(), input);
        self
    }
}

/// Deserializes `source`, with an error that names the key that is wrong. A position in the JSON
/// would mean nothing to one who wrote TOML, and a value may be a secret, so both are left out.
pub(crate) fn typed<'de, T: DeserializeOwned>(
    name: &str,
    source: impl Deserializer<'de>,
) -> Result<T, String> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        let text = error.inner().to_string();
        let text = text
            .rsplit_once(" at line ")
            .map_or(&*text, |(text, _)| text);
        let problem = match text.rsplit_once(", expected ") {
            Some((_, expected)) if text.starts_with("invalid ") => format!("expected {expected}"),
            _ => text.to_owned(),
        };
        match error.path().iter().next() {
            Some(_) => format!("`{name}.{}`: {problem}", error.path()),
            None => format!("`{name}`: {problem}"),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json;

    #[test]
    fn a_value_is_read_as_its_type_and_a_mistake_names_its_place() {
        let inputs = Inputs::new()
            .with("ports", json!({ "web": 80, "db": "hunter2" }))
            .with("count", 2)
            .with_input("key", Input::Withheld);
        assert_eq!(inputs.get::<u8>("count").unwrap(), 2);
        assert_eq!(inputs.get::<Option<u8>>("other").unwrap(), None);
        let problem = |name| {
            inputs
                .get::<BTreeMap<String, u16>>(name)
                .unwrap_err()
                .to_string()
        };
        assert_eq!(problem("ports"), "`ports.db`: expected u16");
        assert_eq!(problem("other"), "`other` is not set");
        assert_eq!(
            problem("key"),
            "`key` is sensitive, so a step cannot read it"
        );
        assert!(
            inputs
                .secret("key")
                .unwrap_err()
                .to_string()
                .contains("sensitive = [\"key\"]")
        );
    }
}
