//! Resources and data, by their attributes.

use std::collections::BTreeMap;

use console::style;
use tfbox::Json;
use tfbox::resource::Resource;

use super::{SENSITIVE, aligned, value, visible};

pub fn describe(resources: &[Resource], show_sensitive: bool) -> String {
    let one = |resource: &Resource| {
        let all = if show_sensitive {
            resource.attributes().reveal()
        } else {
            resource.attributes().masked()
        };
        let id = style(visible(resource.id())).bold();
        if all.as_str() == "null" {
            format!("{id} does not exist\n")
        } else {
            format!("{id}\n{}", attributes("  ", all))
        }
    };
    resources.iter().map(one).collect::<Vec<_>>().join("\n")
}

/// Leaves out those that are null.
pub fn attributes(indent: &str, object: &Json) -> String {
    let members: BTreeMap<String, Json> = serde_json::from_str(object.as_str()).unwrap_or_default();
    let set = members.iter().filter(|(_, it)| it.as_str() != "null");
    let row = |(name, it): (&String, &Json)| {
        (
            visible(name),
            value(Some(it).filter(|it| it.to_text() != SENSITIVE)),
        )
    };
    aligned(indent, &set.map(row).collect::<Vec<_>>())
}
