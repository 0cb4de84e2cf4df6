//! What `render` found.

use std::collections::BTreeMap;

use console::style;
use tfbox::{Rendered, RenderedValue};

use super::{aligned, value, visible};

pub fn describe(rendered: &Rendered) -> String {
    let mut sections = Vec::new();
    if !rendered.variables.is_empty() {
        sections.push(section("Variables:", &values(&rendered.variables)));
    }
    if let Some(backend) = &rendered.backend {
        sections.push(section(
            &format!("Backend {}:", backend.r#type),
            &values(&backend.settings),
        ));
    }
    for file in &rendered.files {
        let private = if file.sensitive { ", private" } else { "" };
        let content = file.content.as_deref().unwrap_or("(not text)");
        let lines: String = content
            .lines()
            .map(|line| format!("  | {line}\n"))
            .collect();
        sections.push(section(
            &format!(
                "File {} (step `{}`{private}):",
                visible(&file.path),
                file.step
            ),
            &lines,
        ));
    }

    if sections.is_empty() {
        "Nothing would be set or written.\n".to_owned()
    } else {
        sections.join("\n")
    }
}

fn section(title: &str, body: &str) -> String {
    format!("{}\n{body}", style(title).bold())
}

fn values(values: &BTreeMap<String, RenderedValue>) -> String {
    let row = |(name, rendered): (&String, &RenderedValue)| {
        let shown = if rendered.value.is_none() && !rendered.sensitive {
            "(not read)".to_owned()
        } else {
            value(rendered.value.as_ref())
        };
        let origin = style(format!("# {}", visible(&rendered.set_by))).dim();
        (visible(name), format!("{shown}  {origin}"))
    };
    aligned("  ", &values.iter().map(row).collect::<Vec<_>>())
}
