//! `.tf.json` and `.tofu.json` files, where a block at any level may be an object or a list of
//! them, and a key may repeat.

use std::borrow::Cow;

use super::model::{Attribute, Module, Piece};
use crate::report::Result;
use crate::value::json::Node;
use crate::{Error, Json};

type Members<'a> = Vec<(Cow<'a, str>, Node<'a>)>;

pub(super) fn read(module: &mut Module, file: &str, text: &str) -> Result<()> {
    let document = Json::parse(text).map_err(|cause| Error::invalid(format!("{file}: {cause}")))?;
    // Calls are not parsed in JSON, so any file could be a template.
    if document.as_str().contains("templatefile") {
        module.templates.insert(vec![Piece::Unknown]);
    }

    for (block, content) in members(document.node()) {
        match &*block {
            "variable" => labelled(content, |name, body| module.declare(name, attributes(body))),
            "module" => labelled(content, |name, body| {
                module.add_call(name, attributes(body))
            }),
            "output" => labelled(content, |name, body| {
                let is_separator =
                    |character: char| !character.is_alphanumeric() && character != '_';
                let words = body
                    .iter()
                    .flat_map(|(_, value)| value.as_str().split(is_separator));
                module.add_output(name, attributes(body), words)
            }),
            "resource" | "data" => labelled(content, |r#type, named| {
                for (name, _) in named {
                    module.add_resource(&block, r#type, name);
                }
            }),
            "terraform" => read_settings(module, file, content),
            "locals" => {
                for (name, value) in members(content) {
                    module.encryption.add_local(&name, value.as_str());
                }
            }
            "language" => {
                let inner = members(content).into_iter();
                let blocks = inner.filter(|(name, _)| name == "compatible_with");
                let versions: Members<'_> = blocks.flat_map(|(_, body)| members(body)).collect();
                module.add_language(file, attributes(&versions));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Reads a file's `terraform` blocks.
fn read_settings(module: &mut Module, file: &str, blocks: Node<'_>) {
    for body in bodies(blocks) {
        module.require_version(file, attributes(&members(body)));
    }

    for (name, content) in bodies(blocks).into_iter().flat_map(members) {
        let mut set =
            |r#type: &str, body: &Members<'_>| module.set_backend(file, r#type, attributes(body));
        match &*name {
            "backend" => labelled(content, set),
            "encryption" => module.encryption.add_block(content.as_str()),
            "cloud" => {
                for body in bodies(content) {
                    set("cloud", &members(body));
                }
            }
            _ => {}
        }
    }
}

/// Visits each block of a kind that has one label.
fn labelled(content: Node<'_>, mut visit: impl FnMut(&str, &Members<'_>)) {
    for (label, blocks) in members(content) {
        for body in bodies(blocks) {
            visit(&label, &members(body));
        }
    }
}

/// The body of each block that stands below the last label. Null and an empty list have none.
pub(crate) fn bodies(node: Node<'_>) -> Vec<Node<'_>> {
    if node.is_list() || node.is_null() {
        node.items()
    } else {
        vec![node]
    }
}

/// The members of an object, or of all the objects in a list.
pub(crate) fn members(node: Node<'_>) -> Members<'_> {
    node.items()
        .into_iter()
        .chain([node])
        .flat_map(Node::members)
        .collect()
}

fn attributes<'a>(members: &'a Members<'_>) -> impl Iterator<Item = Attribute<'a>> {
    members.iter().map(|(name, value)| Attribute {
        name,
        literal: Some(value.to_json()),
        word: value.as_str().trim_matches(['"', ' ']),
    })
}
