//! Schemas, from their messages.

use std::collections::BTreeMap;

use prost::Message;

use super::protocol::Protocol;
use super::wire;
use crate::provider::{
    About, Attribute, Block, Content, NestedBlock, Nesting, Schema, Schemas, Type,
};

/// Of nested attributes. The decoder bounds that of blocks.
const MAX_DEPTH: usize = 32;

/// `None` if any part is malformed.
pub(super) fn read(protocol: Protocol, schemas: wire::Schemas) -> Option<Schemas> {
    let all = |all: BTreeMap<String, wire::Schema>| {
        all.into_iter()
            .map(|(name, it)| Some((name, schema(protocol, it)?)))
            .collect::<Option<_>>()
    };
    Some(Schemas {
        provider: schema(protocol, schemas.provider.unwrap_or_default())?,
        resources: all(schemas.resources)?,
        data_sources: all(schemas.data_sources)?,
    })
}

fn schema(protocol: Protocol, schema: wire::Schema) -> Option<Schema> {
    Some(Schema {
        version: schema.version,
        block: block(protocol, schema.block.unwrap_or_default())?,
    })
}

fn block(protocol: Protocol, found: wire::Block) -> Option<Block> {
    let nested = |it: wire::NestedBlock| {
        let (min_items, max_items) = (it.min_items.try_into().ok()?, it.max_items.try_into().ok()?);
        let block = block(protocol, it.block.unwrap_or_default())?;
        Some((
            it.name,
            NestedBlock {
                nesting: nesting(it.nesting)?,
                block,
                min_items,
                max_items,
            },
        ))
    };
    Some(Block {
        attributes: attributes(protocol, &found.attributes, 0)?,
        blocks: found
            .blocks
            .into_iter()
            .map(nested)
            .collect::<Option<_>>()?,
        about: About {
            description: found.description,
            is_markdown: found.description_kind == 1,
            deprecated: found.deprecated,
        },
    })
}

fn attributes(
    protocol: Protocol,
    all: &[Vec<u8>],
    depth: usize,
) -> Option<BTreeMap<String, Attribute>> {
    let one = |bytes: &[u8]| {
        let it = wire::Attribute::decode(bytes)
            .ok()
            .filter(|_| depth < MAX_DEPTH)?;
        let (nested, write_only) = match protocol {
            Protocol::Five => (None, wire::AttributeOf5::decode(bytes).ok()?.write_only),
            Protocol::Six => wire::AttributeOf6::decode(bytes)
                .ok()
                .map(|it| (it.nested, it.write_only))?,
        };
        let content = match nested {
            Some(nested) => {
                let attributes = attributes(protocol, &nested.attributes, depth + 1)?;
                Content::Nested(
                    nesting(nested.nesting)?,
                    Block {
                        attributes,
                        ..Block::default()
                    },
                )
            }
            None => Content::Plain(Type::parse(&it.r#type)?),
        };
        let wire::Attribute {
            name,
            description,
            required,
            optional,
            computed,
            sensitive,
            deprecated,
            ..
        } = it;
        let about = About {
            description,
            is_markdown: it.description_kind == 1,
            deprecated,
        };
        Some((
            name,
            Attribute {
                content,
                about,
                required,
                optional,
                computed,
                sensitive,
                write_only,
            },
        ))
    };
    all.iter().map(|it| one(it)).collect()
}

fn nesting(number: i32) -> Option<Nesting> {
    let all = [
        Nesting::Single,
        Nesting::List,
        Nesting::Set,
        Nesting::Map,
        Nesting::Group,
    ];
    all.get(usize::try_from(number).ok()?.checked_sub(1)?)
        .copied()
}
