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
    /// Its output is a string, less the final line ending.
    Text(Vec<String>),
    /// Its output is JSON.
    Json { json: Vec<String> },
}

impl Command {
    pub fn value(&self) -> Result<Value> {
        let (Self::Text(words) | Self::Json { json: words }) = self;
        let finished = process::run(words, &[])?;
        let program = words.first().map_or("", String::as_str);
        if finished.status != 0 {
            let complaint = String::from_utf8_lossy(&finished.stderr);
            let message = format!("`{program}` exited with {}\n{complaint}", finished.status);
            return Err(message.trim_end().into());
        }
        let name = format!("the output of `{program}`");
        let text = source::decode(&name, &finished.stdout)?;
        match self {
            Self::Text(_) => Ok(text.strip_suffix('\n').unwrap_or(&text).into()),
            Self::Json { .. } => Ok(json::parse(&name, &text)?),
        }
    }
}
