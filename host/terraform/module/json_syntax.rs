//! `.tf.json` and `.tofu.json` files, where a block at any level may be an object or a list of
//! them, and a key may repeat.

use std::borrow::Cow;

use super::templates::Piece;
use super::{Attribute, Module};
use crate::error::Result;
use crate::json::Node;
use crate::{Error, Json};

type Members<'a> = Vec<(Cow<'a, str>, Node<'a>)>;

pub(super) fn read(module: &mut Module, file: &str, text: &str) -> Result<()> {
    let document = Json::parse(text).map_err(|cause| Error::invalid(format!("{file}: {cause}")))?;
    if document.as_str().contains("templatefile") {
        module.templates.push(vec![Piece::Unknown]);
    }
    for (block, content) in members(document.node()) {
        for (name, body) in members(content) {
            match (&*block, &*name) {
                ("variable", _) => module.declare(&name, attributes(&members(body))),
                ("module", _) => module.add_call(attributes(&members(body))),
                ("terraform", "cloud") => {
                    module.set_backend(file, "cloud", attributes(&members(body)))
                }
                ("terraform", "backend") => {
                    for (r#type, settings) in members(body) {
                        module.set_backend(file, &r#type, attributes(&members(settings)));
                    }
                }
                _ => {}
            }
        }
    }
    Ok(())
}

pub(super) fn members(node: Node<'_>) -> Members<'_> {
    node.items().into_iter().chain([node]).flat_map(Node::members).collect()
}

fn attributes<'a>(members: &'a Members<'a>) -> impl Iterator<Item = Attribute<'a>> {
    members.iter().map(|(name, value)| Attribute {
        name,
        literal: Some(value.to_json()),
        word: value.as_str().trim_matches(['"', ' ']),
    })
}
