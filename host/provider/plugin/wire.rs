//! The messages of plugin protocols 5 and 6, as far as tfbox uses them.

use std::collections::BTreeMap;

use prost::Message;

#[derive(Message)]
pub(super) struct Empty {}

#[derive(Message)]
pub(super) struct Dynamic {
    #[prost(bytes = "vec", tag = 1)]
    pub msgpack: Vec<u8>,
    #[prost(bytes = "vec", tag = 2)]
    pub json: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Identity {
    #[prost(message, optional, tag = 1)]
    pub data: Option<Dynamic>,
}

#[derive(Message)]
pub(super) struct Capabilities {
    #[prost(bool, tag = 2)]
    pub write_only_allowed: bool,
}

#[derive(Message)]
pub(super) struct Diagnostic {
    #[prost(int32, tag = 1)]
    pub severity: i32,
    #[prost(string, tag = 2)]
    pub summary: String,
    #[prost(string, tag = 3)]
    pub detail: String,
    #[prost(message, optional, tag = 4)]
    pub path: Option<Path>,
}

#[derive(Message)]
pub(super) struct Path {
    #[prost(message, repeated, tag = 1)]
    pub steps: Vec<Step>,
}

#[derive(Message)]
pub(super) struct Step {
    #[prost(string, optional, tag = 1)]
    pub attribute: Option<String>,
    #[prost(string, optional, tag = 2)]
    pub key: Option<String>,
    #[prost(int64, optional, tag = 3)]
    pub index: Option<i64>,
}

#[derive(Message)]
pub(super) struct Schemas {
    #[prost(message, optional, tag = 1)]
    pub provider: Option<Schema>,
    #[prost(btree_map = "string, message", tag = 2)]
    pub resources: BTreeMap<String, Schema>,
    #[prost(btree_map = "string, message", tag = 3)]
    pub data_sources: BTreeMap<String, Schema>,
    #[prost(message, repeated, tag = 4)]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(message, optional, tag = 5)]
    pub provider_meta: Option<Schema>,
    #[prost(message, optional, tag = 6)]
    pub capabilities: Option<ServerCapabilities>,
}

#[derive(Message)]
pub(super) struct IdentitySchemas {
    #[prost(btree_map = "string, message", tag = 1)]
    pub by_type: BTreeMap<String, IdentitySchema>,
}

#[derive(PartialEq, Message)]
pub(super) struct IdentitySchema {
    #[prost(int64, tag = 1)]
    pub version: i64,
}

#[derive(Message)]
pub(super) struct ServerCapabilities {
    #[prost(bool, tag = 1)]
    pub plan_destroy: bool,
}

#[derive(PartialEq, Message)]
pub(super) struct Schema {
    #[prost(int64, tag = 1)]
    pub version: i64,
    #[prost(message, optional, tag = 2)]
    pub block: Option<Block>,
}

/// Attributes stay bytes, since the protocols differ in them.
#[derive(PartialEq, Message)]
pub(super) struct Block {
    #[prost(bytes = "vec", repeated, tag = 2)]
    pub attributes: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = 3)]
    pub blocks: Vec<NestedBlock>,
    #[prost(string, tag = 4)]
    pub description: String,
    #[prost(int32, tag = 5)]
    pub description_kind: i32,
    #[prost(bool, tag = 6)]
    pub deprecated: bool,
}

#[derive(PartialEq, Message)]
pub(super) struct NestedBlock {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, optional, tag = 2)]
    pub block: Option<Block>,
    #[prost(int32, tag = 3)]
    pub nesting: i32,
    #[prost(int64, tag = 4)]
    pub min_items: i64,
    #[prost(int64, tag = 5)]
    pub max_items: i64,
}

#[derive(Message)]
pub(super) struct Attribute {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(bytes = "vec", tag = 2)]
    pub r#type: Vec<u8>,
    #[prost(string, tag = 3)]
    pub description: String,
    #[prost(bool, tag = 4)]
    pub required: bool,
    #[prost(bool, tag = 5)]
    pub optional: bool,
    #[prost(bool, tag = 6)]
    pub computed: bool,
    #[prost(bool, tag = 7)]
    pub sensitive: bool,
    #[prost(int32, tag = 8)]
    pub description_kind: i32,
    #[prost(bool, tag = 9)]
    pub deprecated: bool,
}

/// The fields of an attribute that are particular to protocol 5.
#[derive(Message)]
pub(super) struct AttributeOf5 {
    #[prost(bool, tag = 10)]
    pub write_only: bool,
}

/// The fields of an attribute that are particular to protocol 6.
#[derive(Message)]
pub(super) struct AttributeOf6 {
    #[prost(message, optional, tag = 10)]
    pub nested: Option<NestedType>,
    #[prost(bool, tag = 11)]
    pub write_only: bool,
}

#[derive(Message)]
pub(super) struct NestedType {
    #[prost(bytes = "vec", repeated, tag = 1)]
    pub attributes: Vec<Vec<u8>>,
    #[prost(int32, tag = 3)]
    pub nesting: i32,
}

#[derive(Message)]
pub(super) struct ValidateConfig {
    #[prost(message, optional, tag = 1)]
    pub config: Option<Dynamic>,
}

#[derive(Message)]
pub(super) struct ValidatedConfig {
    #[prost(message, optional, tag = 1)]
    pub prepared: Option<Dynamic>,
    #[prost(message, repeated, tag = 2)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Message)]
pub(super) struct Configure {
    #[prost(string, tag = 1)]
    pub terraform_version: String,
    #[prost(message, optional, tag = 2)]
    pub config: Option<Dynamic>,
    #[prost(message, optional, tag = 3)]
    pub capabilities: Option<Capabilities>,
}

/// A reply that holds nothing but diagnostics.
#[derive(Message)]
pub(super) struct Diagnosed {
    #[prost(message, repeated, tag = 1)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Message)]
pub(super) struct Validate {
    #[prost(string, tag = 1)]
    pub r#type: String,
    #[prost(message, optional, tag = 2)]
    pub config: Option<Dynamic>,
    #[prost(message, optional, tag = 3)]
    pub capabilities: Option<Capabilities>,
}

/// The request to upgrade a state, or an identity.
#[derive(Message)]
pub(super) struct Upgrade {
    #[prost(string, tag = 1)]
    pub r#type: String,
    #[prost(int64, tag = 2)]
    pub version: i64,
    #[prost(message, optional, tag = 3)]
    pub state: Option<RawState>,
}

#[derive(Message)]
pub(super) struct UpgradedIdentity {
    #[prost(message, optional, tag = 1)]
    pub identity: Option<Identity>,
    #[prost(message, repeated, tag = 2)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Message)]
pub(super) struct RawState {
    #[prost(bytes = "vec", tag = 1)]
    pub json: Vec<u8>,
}

/// The reply to an upgrade, and to the reading of a data source.
#[derive(Message)]
pub(super) struct Stated {
    #[prost(message, optional, tag = 1)]
    pub state: Option<Dynamic>,
    #[prost(message, repeated, tag = 2)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Message)]
pub(super) struct Read {
    #[prost(string, tag = 1)]
    pub r#type: String,
    #[prost(message, optional, tag = 2)]
    pub state: Option<Dynamic>,
    #[prost(bytes = "vec", tag = 3)]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = 4)]
    pub meta: Option<Dynamic>,
    #[prost(message, optional, tag = 5)]
    pub capabilities: Option<Capabilities>,
    #[prost(message, optional, tag = 6)]
    pub identity: Option<Identity>,
}

#[derive(Message)]
pub(super) struct WasRead {
    #[prost(message, optional, tag = 1)]
    pub state: Option<Dynamic>,
    #[prost(message, repeated, tag = 2)]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bytes = "vec", tag = 3)]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = 5)]
    pub identity: Option<Identity>,
}

#[derive(Message)]
pub(super) struct Plan {
    #[prost(string, tag = 1)]
    pub r#type: String,
    #[prost(message, optional, tag = 2)]
    pub prior: Option<Dynamic>,
    #[prost(message, optional, tag = 3)]
    pub proposed: Option<Dynamic>,
    #[prost(message, optional, tag = 4)]
    pub config: Option<Dynamic>,
    #[prost(bytes = "vec", tag = 5)]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = 6)]
    pub meta: Option<Dynamic>,
    #[prost(message, optional, tag = 7)]
    pub capabilities: Option<Capabilities>,
    #[prost(message, optional, tag = 8)]
    pub identity: Option<Identity>,
}

#[derive(Message)]
pub(super) struct Planned {
    #[prost(message, optional, tag = 1)]
    pub state: Option<Dynamic>,
    #[prost(message, repeated, tag = 2)]
    pub requires_replace: Vec<Path>,
    #[prost(bytes = "vec", tag = 3)]
    pub private: Vec<u8>,
    #[prost(message, repeated, tag = 4)]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bool, tag = 5)]
    pub is_legacy: bool,
    #[prost(message, optional, tag = 7)]
    pub identity: Option<Identity>,
}

#[derive(Message)]
pub(super) struct Apply {
    #[prost(string, tag = 1)]
    pub r#type: String,
    #[prost(message, optional, tag = 2)]
    pub prior: Option<Dynamic>,
    #[prost(message, optional, tag = 3)]
    pub planned: Option<Dynamic>,
    #[prost(message, optional, tag = 4)]
    pub config: Option<Dynamic>,
    #[prost(bytes = "vec", tag = 5)]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = 6)]
    pub meta: Option<Dynamic>,
    #[prost(message, optional, tag = 7)]
    pub identity: Option<Identity>,
}

#[derive(Message)]
pub(super) struct Applied {
    #[prost(message, optional, tag = 1)]
    pub state: Option<Dynamic>,
    #[prost(bytes = "vec", tag = 2)]
    pub private: Vec<u8>,
    #[prost(message, repeated, tag = 3)]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bool, tag = 4)]
    pub is_legacy: bool,
    #[prost(message, optional, tag = 5)]
    pub identity: Option<Identity>,
}

#[derive(Message)]
pub(super) struct Import {
    #[prost(string, tag = 1)]
    pub r#type: String,
    #[prost(string, tag = 2)]
    pub id: String,
    #[prost(message, optional, tag = 3)]
    pub capabilities: Option<Capabilities>,
}

#[derive(Message)]
pub(super) struct Imported {
    #[prost(message, repeated, tag = 1)]
    pub objects: Vec<ImportedObject>,
    #[prost(message, repeated, tag = 2)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Message)]
pub(super) struct ImportedObject {
    #[prost(string, tag = 1)]
    pub r#type: String,
    #[prost(message, optional, tag = 2)]
    pub state: Option<Dynamic>,
    #[prost(bytes = "vec", tag = 3)]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = 4)]
    pub identity: Option<Identity>,
}

#[derive(Message)]
pub(super) struct ReadData {
    #[prost(string, tag = 1)]
    pub r#type: String,
    #[prost(message, optional, tag = 2)]
    pub config: Option<Dynamic>,
    #[prost(message, optional, tag = 3)]
    pub meta: Option<Dynamic>,
    #[prost(message, optional, tag = 4)]
    pub capabilities: Option<Capabilities>,
}
