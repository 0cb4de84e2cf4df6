//! A stack's outputs, as text and as JSON.

use std::collections::BTreeMap;

use console::style;
use serde::Serialize;
use tfbox::{Json, Output, Outputs};

use super::{aligned, value, visible};

/// One member of `terraform output -json`, where a value that is not shown is null.
#[derive(Serialize)]
pub struct OutputJson<'a> {
    sensitive: bool,
    r#type: Json,
    value: Option<&'a Json>,
}

impl<'a> OutputJson<'a> {
    pub fn new(output: &'a Output, show_sensitive: bool) -> Self {
        let sensitive = output.is_sensitive();
        match output.reveal() {
            (value, r#type) if show_sensitive => Self {
                sensitive,
                r#type: r#type.clone(),
                value: Some(value),
            },
            _ => Self {
                sensitive,
                r#type: output.r#type(),
                value: output.value(),
            },
        }
    }
}

pub fn as_json(outputs: &Outputs, show_sensitive: bool) -> BTreeMap<&str, OutputJson<'_>> {
    outputs
        .iter()
        .map(|(name, output)| (&**name, OutputJson::new(output, show_sensitive)))
        .collect()
}

pub fn list(outputs: &Outputs, show_sensitive: bool) -> String {
    aligned("", &rows(outputs, show_sensitive))
}

/// The outputs as they are listed after an apply.
pub fn section(outputs: &Outputs) -> String {
    if outputs.is_empty() {
        return String::new();
    }
    format!(
        "\n{}\n{}",
        style("Outputs:").bold(),
        aligned("  ", &rows(outputs, false))
    )
}

fn rows(outputs: &Outputs, show_sensitive: bool) -> Vec<(String, String)> {
    outputs
        .iter()
        .map(|(name, output)| {
            (
                visible(name),
                value(OutputJson::new(output, show_sensitive).value),
            )
        })
        .collect()
}
