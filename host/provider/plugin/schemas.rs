//! Reads schemas from the protocol's messages.

use std::collections::BTreeMap;

use prost::Message;

use super::wire;
use crate::plugin::Protocol;
use crate::provider::{
    About, Attribute, Block, Content, NestedBlock, Nesting, Schema, Schemas, Type,
};

/// The deepest nesting of attributes. The Protobuf decoder bounds the nesting of blocks.
const MAX_DEPTH: usize = 32;

/// `None` if any part is malformed.
pub(super) fn read(protocol: Protocol, schemas: wire::Schemas) -> Option<Schemas> {
    let by_name = |schemas: BTreeMap<String, wire::Schema>| {
        schemas
            .into_iter()
            .map(|(name, message)| Some((name, schema(protocol, message)?)))
            .collect::<Option<_>>()
    };
    Some(Schemas {
        provider: schema(protocol, schemas.provider.unwrap_or_default())?,
        resources: by_name(schemas.resources)?,
        data_sources: by_name(schemas.data_sources)?,
    })
}

fn schema(protocol: Protocol, schema: wire::Schema) -> Option<Schema> {
    Some(Schema {
        version: schema.version,
        block: block(protocol, schema.block.unwrap_or_default())?,
    })
}

fn block(protocol: Protocol, message: wire::Block) -> Option<Block> {
    let nested = |nested: wire::NestedBlock| {
        let min_items = nested.min_items.try_into().ok()?;
        let max_items = nested.max_items.try_into().ok()?;
        let block = block(protocol, nested.block.unwrap_or_default())?;
        Some((
            nested.name,
            NestedBlock {
                nesting: nesting(nested.nesting)?,
                block,
                min_items,
                max_items,
            },
        ))
    };

    Some(Block {
        attributes: attributes(protocol, &message.attributes, 0)?,
        blocks: message
            .blocks
            .into_iter()
            .map(nested)
            .collect::<Option<_>>()?,
        about: About {
            description: message.description,
            is_markdown: message.description_kind == 1,
            deprecated: message.deprecated,
        },
    })
}

fn attributes(
    protocol: Protocol,
    encoded: &[Vec<u8>],
    depth: usize,
) -> Option<BTreeMap<String, Attribute>> {
    encoded
        .iter()
        .map(|bytes| attribute(protocol, bytes, depth))
        .collect()
}

/// Decodes `bytes` twice: for the fields that both protocols have, and for those that differ.
fn attribute(protocol: Protocol, bytes: &[u8], depth: usize) -> Option<(String, Attribute)> {
    if depth >= MAX_DEPTH {
        return None;
    }

    let common = wire::Attribute::decode(bytes).ok()?;
    let (nested, write_only) = match protocol {
        Protocol::Five => (None, wire::AttributeOf5::decode(bytes).ok()?.write_only),
        Protocol::Six => {
            let fields = wire::AttributeOf6::decode(bytes).ok()?;
            (fields.nested, fields.write_only)
        }
    };

    let content = match nested {
        Some(nested) => {
            let block = Block {
                attributes: attributes(protocol, &nested.attributes, depth + 1)?,
                ..Block::default()
            };
            Content::Nested(nesting(nested.nesting)?, block)
        }
        None => Content::Plain(Type::parse(&common.r#type)?),
    };
    let attribute = Attribute {
        content,
        about: About {
            description: common.description,
            is_markdown: common.description_kind == 1,
            deprecated: common.deprecated,
        },
        required: common.required,
        optional: common.optional,
        computed: common.computed,
        sensitive: common.sensitive,
        write_only,
    };
    Some((common.name, attribute))
}

fn nesting(number: i32) -> Option<Nesting> {
    match number {
        1 => Some(Nesting::Single),
        2 => Some(Nesting::List),
        3 => Some(Nesting::Set),
        4 => Some(Nesting::Map),
        5 => Some(Nesting::Group),
        _ => None,
    }
}
