//! The text of a configuration or a policy, from a file or from code.

use std::sync::Arc;

use serde::Serialize;

use super::entry::{self, Entry, Problem};
use crate::Error;
use crate::error::Result;

#[derive(Clone)]
pub(crate) struct Document {
    /// For messages.
    name: String,
    text: Arc<str>,
    /// Whether a person wrote the text, so that a position in it means something to them.
    is_written: bool,
}

impl Document {
    pub fn written(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: text.into(), is_written: true }
    }

    /// A value from code passes the same checks as a file, since it is read as one.
    pub fn of_value(name: &str, value: &impl Serialize) -> Result<Self> {
        let text = toml::to_string(value).map_err(|cause| {
            Error::invalid(format!("{name} is not a table that TOML can hold: {cause}"))
                .with_hint("leave out keys that are null")
        })?;
        Ok(Self { is_written: false, ..Self::written(name, &text) })
    }

    pub fn len(&self) -> usize {
        self.text.len()
    }

    pub fn read<T>(&self, read: impl FnOnce(&Entry<'_>) -> Result<T, Problem>) -> Result<T> {
        if self.is_written {
            return entry::read(&self.name, &self.text, read);
        }
        entry::parse(&self.text, read).map_err(|Problem { mistake, help }| {
            Error::invalid(mistake.message).with_help(help).at(&self.name)
        })
    }
}
