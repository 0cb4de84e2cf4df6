//! A step, for its author or for someone who thinks of using it.

use std::path::Path;

use bytesize::ByteSize;
use serde_json::Value;
use tfbox::authoring::{Created, StepInfo};

use super::visible;

/// Makes each line safe to print, for a text that a step had a hand in.
pub fn lines(text: &str) -> String {
    text.split_terminator('\n')
        .map(|line| visible(line) + "\n")
        .collect()
}

/// `dir` is where the command was told to run.
pub fn created(created: &Created, dir: &Path) -> String {
    let Created {
        directory,
        source,
        table,
        ..
    } = created;
    let project = if dir == "." {
        directory.into()
    } else {
        dir.join(directory)
    };
    let project = project.display().to_string();
    let is_word = project
        .chars()
        .all(|c| c.is_alphanumeric() || "/._-".contains(c));
    let project = if is_word {
        project
    } else {
        format!("'{}'", project.replace('\'', r"'\''"))
    };

    let install = created
        .install
        .map(|command| format!("  (cd {project} && {command})\n"))
        .unwrap_or_default();
    let stack = if created.added {
        "Added to tfbox.toml:"
    } else {
        "To use it, add this to a stack's tfbox.toml:"
    };
    lines(&format!(
        "Created {project}. The step is in {source}. To build and test it:\n\n{install}  tfbox -C {project} step test\n\n{stack}\n\n{table}"
    ))
}

pub fn built(path: &str, info: &StepInfo) -> String {
    format!(
        "Built {path}: {}, {}\n",
        kinds(info),
        ByteSize(info.bytes as u64)
    )
}

pub fn describe(info: &StepInfo) -> String {
    let capabilities = if info.capabilities.is_empty() {
        "none".to_owned()
    } else {
        info.capabilities.join(", ")
    };
    let rows = [
        ("Description", info.description.clone()),
        ("Kinds", Some(kinds(info))),
        ("WIT", Some(format!("tfbox:step@{}", info.wit_version))),
        ("Digest", Some(format!("sha256:{}", info.sha256))),
        ("Size", Some(ByteSize(info.bytes as u64).to_string())),
        ("Imports", Some(capabilities)),
        ("Pin", info.pin.clone()),
        (
            "Config",
            info.config_schema
                .is_none()
                .then(|| "not described, so not checked".to_owned()),
        ),
    ];
    let rows = rows
        .into_iter()
        .filter_map(|(name, text)| Some(format!("{name:12} {}\n", visible(&text?))));

    let schema = info
        .config_schema
        .as_ref()
        .and_then(|schema| serde_json::from_str(schema.as_str()).ok());
    rows.chain(schema.map(|schema| config(&schema))).collect()
}

fn kinds(info: &StepInfo) -> String {
    info.kinds
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

/// Describes the top-level keys of a step's config. `--json` has the whole schema.
fn config(schema: &Value) -> String {
    let describe_key = |(key, about): (&String, &Value)| {
        let words = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let choices = |value: &Value| {
            value.as_array().map_or_else(
                || words(value),
                |all| all.iter().map(words).collect::<Vec<_>>().join(" | "),
            )
        };

        let is_required = schema["required"]
            .as_array()
            .is_some_and(|all| all.iter().any(|name| name == key));
        let facts = [
            about.get("enum").or(about.get("type")).map(choices),
            is_required.then(|| "required".to_owned()),
            about.get("default").map(|value| format!("default {value}")),
        ];
        let facts: Vec<_> = facts.into_iter().flatten().collect();
        let facts = if facts.is_empty() {
            String::new()
        } else {
            format!(" ({})", facts.join(", "))
        };

        let description = about
            .get("description")
            .map(|value| format!(": {}", words(value)))
            .unwrap_or_default();
        format!("  {}\n", visible(&format!("{key}{facts}{description}")))
    };

    let keys: String = match schema["properties"].as_object() {
        Some(properties) => properties.iter().map(describe_key).collect(),
        None => String::new(),
    };
    let keys = if keys.is_empty() {
        format!("  {}\n", visible(&schema.to_string()))
    } else {
        keys
    };
    format!("Config\n{keys}")
}
