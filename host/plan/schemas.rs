//! What `providers schema -json` tells of the attributes that only a provider sets.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::edit::{Edit, EditKey, EditKind};
use crate::report::Result;
use crate::{Error, ErrorKind};

/// A large provider has thousands of types, so each is read only when it is needed.
#[derive(Deserialize)]
pub(super) struct Schemas<'a> {
    #[serde(default, borrow)]
    provider_schemas: HashMap<String, ProviderSchema<'a>>,
}

#[derive(Deserialize)]
struct ProviderSchema<'a> {
    #[serde(default, borrow)]
    resource_schemas: HashMap<String, &'a RawValue>,
}

/// A resource, or a block within one.
#[derive(Deserialize)]
struct BlockType {
    block: Block,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Block {
    attributes: HashMap<String, Attribute>,
    block_types: HashMap<String, BlockType>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attribute {
    computed: bool,
    optional: bool,
    nested_type: Option<Block>,
}

impl<'a> Schemas<'a> {
    pub fn parse(json: &'a [u8]) -> Result<Self> {
        serde_json::from_slice(json).map_err(|cause| {
            Error::new(
                ErrorKind::Cli,
                format!("the providers' schemas cannot be read: {cause}"),
            )
        })
    }

    pub fn block(&self, provider: &str, r#type: &str) -> Option<Block> {
        let schema = self
            .provider_schemas
            .get(provider)?
            .resource_schemas
            .get(r#type)?;
        let BlockType { block } = serde_json::from_str(schema.get()).ok()?;
        Some(block)
    }
}

impl Block {
    /// Drops the edits of attributes that nobody can set, at any depth.
    pub fn retain_settable(&self, edits: &mut Vec<Edit>) {
        edits.retain_mut(|edit| {
            let within = match &edit.key {
                EditKey::Name(name) => {
                    match (self.attributes.get(name), self.block_types.get(name)) {
                        (Some(attribute), _) if attribute.computed && !attribute.optional => {
                            return false;
                        }
                        (Some(attribute), _) => attribute.nested_type.as_ref(),
                        (None, Some(nested)) => Some(&nested.block),
                        // It is the key of one block in a map of them.
                        (None, None) => Some(self),
                    }
                }
                EditKey::Index(_) => Some(self),
            };

            match within {
                Some(block) if edit.kind == EditKind::Changed && !edit.parts.is_empty() => {
                    block.retain_settable(&mut edit.parts);
                    edit.parts.iter().any(|part| part.kind != EditKind::Kept)
                }
                _ => true,
            }
        });
    }
}
