//! A variable from what a granted command prints.

use serde::Deserialize;
use tfbox_sdk::{Result, Value, process};

use crate::{json, source};

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = "expected [\"program\", \"argument\"] or { json = [\"program\", \"argument\"] }"
)]
pub enum Command {
    /// The command's output is a string, less the final line ending.
    Text(Vec<String>),
    /// The command's output is JSON.
    Json { json: Vec<String> },
}

impl Command {
    pub fn value(&self) -> Result<Value> {
        let (Self::Text(words) | Self::Json { json: words }) = self;
        let name = format!(
            "the output of `{}`",
            words.first().map_or("", String::as_str)
        );
        let text = source::decode(&name, process::output(words)?.as_bytes())?;
        match self {
            Self::Text(_) => Ok(text.into()),
            Self::Json { .. } => Ok(json::parse(&name, &text)?),
        }
    }
}
