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

#[derive(Clone, Copy)]
pub struct Options {
    pub missing: Missing,
    pub numbers: Numbers,
}
