//! The settings that hold while a template is rendered.

use serde::Deserialize;

use crate::number::Numbers;

/// What printing a missing key or null does.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Missing {
    #[default]
    Error,
    Print,
}

/// What is done to the text that an action prints.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Escape {
    #[default]
    None,
    /// The text is escaped, unless it is already valid as the inside of a JSON string.
    JsonString,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub escape: Escape,
    pub missing: Missing,
    pub numbers: Numbers,
}
