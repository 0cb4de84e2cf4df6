//! Writes a value as OPA does, which is as Rego's source.

use std::fmt::{self, Display, Formatter};

use tfbox_sdk::plan::MASK;

use super::model::Value;
use crate::strconv::quote;

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Number(number) => write!(f, "{number}"),
            Self::String(text) => f.write_str(&quote(text)),
            Self::Array(items) => write!(f, "[{}]", joined(items.iter())),
            Self::Set(members) if members.is_empty() => f.write_str("set()"),
            Self::Set(members) => write!(f, "{{{}}}", joined(members.iter())),
            Self::Object(object) => {
                let entries = object.entries().iter();
                let entries = entries.map(|(key, value)| format!("{key}: {value}"));
                write!(f, "{{{}}}", joined(entries))
            }
            Self::Hidden(_) => f.write_str(MASK),
        }
    }
}

impl Value {
    /// As `to_string`, but a string has no quotes.
    pub fn to_plain_string(&self) -> String {
        self.text().map_or_else(|_| self.to_string(), str::to_owned)
    }
}

fn joined(parts: impl Iterator<Item = impl Display>) -> String {
    Vec::from_iter(parts.map(|part| part.to_string())).join(", ")
}
