//! What a provider says of its configuration, resources and data sources.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Type;
use crate::Error;
use crate::report::suggest;

/// All of a provider's schemas. They serialise as in `terraform providers schema -json`.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Schemas {
    /// The schema of the provider's own configuration.
    pub provider: Schema,
    /// The schemas of resources, by type.
    #[serde(
        rename = "resource_schemas",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub resources: BTreeMap<String, Schema>,
    /// The schemas of data sources, by type.
    #[serde(
        rename = "data_source_schemas",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub data_sources: BTreeMap<String, Schema>,
}

/// One type's schema.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Schema {
    /// The schema's version. A stored object with a lower version is upgraded.
    pub version: i64,
    /// Its body.
    pub block: Block,
}

/// A body of attributes and nested blocks.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Block {
    /// The attributes, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, Attribute>,
    /// The nested blocks, by name.
    #[serde(rename = "block_types", skip_serializing_if = "BTreeMap::is_empty")]
    pub blocks: BTreeMap<String, NestedBlock>,
    /// The block's documentation.
    #[serde(flatten)]
    pub about: About,
}

/// One attribute of a block.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Attribute {
    /// What it holds.
    #[serde(flatten)]
    pub content: Content,
    /// The attribute's documentation.
    #[serde(flatten)]
    pub about: About,
    /// The configuration must set it.
    #[serde(skip_serializing_if = "is_default")]
    pub required: bool,
    /// The configuration may set it.
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
    /// The provider sets it, unless the configuration does.
    #[serde(skip_serializing_if = "is_default")]
    pub computed: bool,
    /// It is a secret.
    #[serde(skip_serializing_if = "is_default")]
    pub sensitive: bool,
    /// It is sent to the provider, and is null in every plan and state.
    #[serde(skip_serializing_if = "is_default")]
    pub write_only: bool,
}

/// What an attribute holds.
#[derive(Debug, Clone, Serialize)]
pub enum Content {
    /// A value.
    #[serde(rename = "type")]
    Plain(Type),
    /// Objects whose attributes have schemas of their own. Only protocol 6 has these.
    #[serde(rename = "nested_type", serialize_with = "as_nested_type")]
    Nested(Nesting, Block),
}

/// A kind of block within another.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct NestedBlock {
    /// How the blocks are held.
    #[serde(rename = "nesting_mode")]
    pub nesting: Nesting,
    /// The body of each block.
    pub block: Block,
    /// The fewest blocks allowed.
    #[serde(skip_serializing_if = "is_default")]
    pub min_items: usize,
    /// The most blocks allowed; 0 is no limit.
    #[serde(skip_serializing_if = "is_default")]
    pub max_items: usize,
}

/// How the objects of a nested block or attribute are held.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Nesting {
    /// One, or null.
    Single,
    /// In order.
    List,
    /// In no order.
    Set,
    /// By a key.
    Map,
    /// Always one, whose attributes may all be null.
    Group,
}

/// The documentation of a block or an attribute.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct About {
    /// The description, which may be empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Whether the description is Markdown.
    #[serde(rename = "description_kind", serialize_with = "as_kind")]
    pub is_markdown: bool,
    /// The block or attribute should no longer be used.
    #[serde(skip_serializing_if = "is_default")]
    pub deprecated: bool,
}

impl Schemas {
    /// Keeps only the resource type and the data source of this name. Fails if there is neither.
    #[doc(hidden)]
    pub fn narrow_to(&mut self, name: &str) -> Result<(), Error> {
        if !self.resources.contains_key(name) && !self.data_sources.contains_key(name) {
            let names = self
                .resources
                .keys()
                .chain(self.data_sources.keys())
                .map(String::as_str);
            return Err(
                Error::invalid(format!("the provider has no type `{name:.200}`"))
                    .with_help(suggest::did_you_mean(name, names)),
            );
        }

        self.resources.retain(|r#type, _| r#type == name);
        self.data_sources.retain(|r#type, _| r#type == name);
        Ok(())
    }
}

impl Block {
    /// The type of its values.
    pub fn r#type(&self) -> Type {
        let attributes = self
            .attributes
            .iter()
            .map(|(name, attribute)| (name.clone(), attribute.r#type()));
        let blocks = self
            .blocks
            .iter()
            .map(|(name, nested)| (name.clone(), nested.r#type()));
        Type::Object(attributes.chain(blocks).collect())
    }

    /// Its nested blocks and nested attributes alike.
    pub fn nested(&self) -> impl Iterator<Item = (&str, Nesting, &Self)> {
        let attributes =
            self.attributes
                .iter()
                .filter_map(|(name, attribute)| match &attribute.content {
                    Content::Nested(nesting, block) => Some((&**name, *nesting, block)),
                    Content::Plain(_) => None,
                });
        attributes.chain(
            self.blocks
                .iter()
                .map(|(name, nested)| (&**name, nested.nesting, &nested.block)),
        )
    }
}

impl Attribute {
    /// The type of its value.
    pub fn r#type(&self) -> Type {
        match &self.content {
            Content::Plain(r#type) => r#type.clone(),
            Content::Nested(nesting, block) => nesting.around(block.r#type()),
        }
    }
}

impl NestedBlock {
    /// The type of all the blocks together. It is dynamic where their attributes may differ in
    /// type, since no list or map could hold them.
    pub fn r#type(&self) -> Type {
        match (self.nesting, self.block.r#type()) {
            (Nesting::List | Nesting::Map, each) if each.has_dynamic() => Type::Dynamic,
            (nesting, each) => nesting.around(each),
        }
    }
}

impl Nesting {
    fn around(self, each: Type) -> Type {
        match self {
            Self::Single | Self::Group => each,
            Self::List => Type::List(each.into()),
            Self::Set => Type::Set(each.into()),
            Self::Map => Type::Map(each.into()),
        }
    }

    /// Whether the value is a single object, not a collection of them.
    pub(super) fn is_one(self) -> bool {
        matches!(self, Self::Single | Self::Group)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn as_kind<S: serde::Serializer>(is_markdown: &bool, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(if *is_markdown { "markdown" } else { "plain" })
}

fn as_nested_type<S: serde::Serializer>(
    nesting: &Nesting,
    block: &Block,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serde_json::json!({ "attributes": block.attributes, "nesting_mode": nesting })
        .serialize(serializer)
}
