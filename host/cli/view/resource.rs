//! Resources and data, by their attributes.

use std::collections::BTreeMap;

use console::style;
use tfbox::Json;
use tfbox::resource::Resource;

use super::{SENSITIVE, aligned, value, visible};

pub fn describe(resources: &[Resource], show_sensitive: bool) -> String {
    let describe_one = |resource: &Resource| {
        let object = if show_sensitive {
            resource.attributes().reveal()
        } else {
            resource.attributes().masked()
        };
        let id = style(visible(resource.id())).bold();
        if object.as_str() == "null" {
            format!("{id} does not exist\n")
        } else {
            format!("{id}\n{}", attributes("  ", object))
        }
    };
    resources
        .iter()
        .map(describe_one)
        .collect::<Vec<_>>()
        .join("\n")
}

/// Lists the attributes of `object`, without those that are null.
pub fn attributes(indent: &str, object: &Json) -> String {
    let members: BTreeMap<String, Json> = serde_json::from_str(object.as_str()).unwrap_or_default();
    let set = members.iter().filter(|(_, json)| json.as_str() != "null");
    let row = |(name, json): (&String, &Json)| {
        (
            visible(name),
            value(Some(json).filter(|json| json.to_text() != SENSITIVE)),
        )
    };
    aligned(indent, &set.map(row).collect::<Vec<_>>())
}
