//! The messages of `runner.Runner`. Protobuf sends no names, so messages of one shape share a type.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

/// Each message that has one string, as field 1.
#[derive(Message)]
pub(super) struct Text {
    #[prost(string, tag = 1)]
    pub text: String,
}

#[derive(Message)]
pub(super) struct LookPath {
    #[prost(string, repeated, tag = 1)]
    pub files: Vec<String>,
}

#[derive(Message)]
pub(super) struct NewTerraform {
    #[prost(string, tag = 1)]
    pub working_dir: String,
    #[prost(string, tag = 2)]
    pub exec_path: String,
    #[prost(bytes = "vec", tag = 3)]
    pub terraform: Vec<u8>,
    #[prost(string, tag = 4)]
    pub instance_id: String,
}

#[derive(Message)]
pub(super) struct SetEnv {
    #[prost(string, tag = 1)]
    pub instance: String,
    #[prost(btree_map = "string, string", tag = 2)]
    pub envs: BTreeMap<String, String>,
}

#[derive(Message)]
pub(super) struct CreateFileMappings {
    #[prost(string, tag = 1)]
    pub working_dir: String,
    #[prost(message, repeated, tag = 2)]
    pub mappings: Vec<FileMapping>,
}

#[derive(Message)]
pub(super) struct FileMapping {
    #[prost(bytes = "vec", tag = 1)]
    pub content: Vec<u8>,
    #[prost(string, tag = 2)]
    pub location: String,
    #[prost(string, tag = 3)]
    pub path: String,
}

#[derive(Message)]
pub(super) struct UploadAndExtract {
    #[prost(string, tag = 1)]
    pub namespace: String,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(bytes = "bytes", tag = 3)]
    pub tar_gz: Bytes,
    #[prost(string, tag = 4)]
    pub path: String,
}

#[derive(Message)]
pub(super) struct Extracted {
    #[prost(string, tag = 1)]
    pub working_dir: String,
    #[prost(string, tag = 2)]
    pub tmp_dir: String,
}

#[derive(Message)]
pub(super) struct WriteBackendConfig {
    #[prost(string, tag = 1)]
    pub dir_path: String,
    #[prost(bytes = "vec", tag = 2)]
    pub backend_config: Vec<u8>,
}

#[derive(Message)]
pub(super) struct ProcessCliConfig {
    #[prost(string, tag = 1)]
    pub dir_path: String,
    #[prost(string, tag = 2)]
    pub namespace: String,
    #[prost(string, tag = 3)]
    pub name: String,
}

/// Controller 0.9 sends the resource and then the directory, and 0.16 only the directory.
#[derive(Message)]
pub(super) struct GenerateVars {
    #[prost(bytes = "vec", tag = 1)]
    pub first: Vec<u8>,
    #[prost(string, tag = 2)]
    pub second: String,
}

#[derive(Message)]
pub(super) struct Init {
    #[prost(string, tag = 1)]
    pub instance: String,
    #[prost(bool, tag = 2)]
    pub upgrade: bool,
    #[prost(bool, tag = 3)]
    pub force_copy: bool,
    /// Only controller 0.12 sends the resource here.
    #[prost(bytes = "vec", tag = 4)]
    pub terraform: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Plan {
    #[prost(string, tag = 1)]
    pub instance: String,
    #[prost(string, tag = 2)]
    pub out: String,
    #[prost(bool, tag = 3)]
    pub refresh: bool,
    #[prost(bool, tag = 4)]
    pub destroy: bool,
    #[prost(string, repeated, tag = 5)]
    pub targets: Vec<String>,
    #[prost(string, tag = 6)]
    pub lock_timeout: String,
    #[prost(string, tag = 7)]
    pub source_root: String,
}

#[derive(Message)]
pub(super) struct Planned {
    #[prost(bool, tag = 1)]
    pub drifted: bool,
    #[prost(string, tag = 2)]
    pub message: String,
    #[prost(string, tag = 3)]
    pub lock_id: String,
    #[prost(bool, tag = 4)]
    pub plan_created: bool,
}

#[derive(Message)]
pub(super) struct ShowPlan {
    #[prost(string, tag = 1)]
    pub instance: String,
    #[prost(string, tag = 2)]
    pub filename: String,
}

/// Each message that has only bytes, as field 1.
#[derive(Message)]
pub(super) struct Data {
    #[prost(bytes = "vec", tag = 1)]
    pub data: Vec<u8>,
}

#[derive(Message)]
pub(super) struct SavePlan {
    #[prost(string, tag = 1)]
    pub instance: String,
    #[prost(bool, tag = 2)]
    pub has_no_backend: bool,
    #[prost(string, tag = 3)]
    pub name: String,
    #[prost(string, tag = 4)]
    pub namespace: String,
    #[prost(string, tag = 5)]
    pub uuid: String,
    #[prost(string, tag = 6)]
    pub revision: String,
}

#[derive(Message)]
pub(super) struct LoadPlan {
    #[prost(string, tag = 1)]
    pub instance: String,
    #[prost(bool, tag = 2)]
    pub has_no_backend: bool,
    #[prost(string, tag = 3)]
    pub name: String,
    #[prost(string, tag = 4)]
    pub namespace: String,
    #[prost(string, tag = 5)]
    pub pending_plan: String,
}

/// Field 3, `refreshBeforeApply`, is left out: it must not set an approved plan aside.
#[derive(Message)]
pub(super) struct Apply {
    #[prost(string, tag = 1)]
    pub instance: String,
    #[prost(string, tag = 2)]
    pub plan: String,
    #[prost(string, repeated, tag = 4)]
    pub targets: Vec<String>,
    #[prost(int32, tag = 5)]
    pub parallelism: i32,
}

#[derive(Message)]
pub(super) struct Destroy {
    #[prost(string, tag = 1)]
    pub instance: String,
    #[prost(string, repeated, tag = 2)]
    pub targets: Vec<String>,
}

/// The reply of Init, Apply and Destroy.
#[derive(Message)]
pub(super) struct Locked {
    #[prost(string, tag = 1)]
    pub message: String,
    #[prost(string, tag = 2)]
    pub lock_id: String,
}

#[derive(Message)]
pub(super) struct Inventories {
    #[prost(message, repeated, tag = 1)]
    pub inventories: Vec<Inventory>,
}

#[derive(Message)]
pub(super) struct Inventory {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub r#type: String,
    #[prost(string, tag = 3)]
    pub identifier: String,
}

#[derive(Message)]
pub(super) struct Outputs {
    #[prost(btree_map = "string, message", tag = 1)]
    pub outputs: BTreeMap<String, Output>,
}

#[derive(PartialEq, Message)]
pub(super) struct Output {
    #[prost(bool, tag = 1)]
    pub sensitive: bool,
    #[prost(bytes = "vec", tag = 2)]
    pub r#type: Vec<u8>,
    #[prost(bytes = "vec", tag = 3)]
    pub value: Vec<u8>,
}

#[derive(Message)]
pub(super) struct WriteOutputs {
    #[prost(string, tag = 1)]
    pub namespace: String,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(string, tag = 3)]
    pub secret_name: String,
    #[prost(string, tag = 4)]
    pub uuid: String,
    #[prost(btree_map = "string, bytes", tag = 5)]
    pub data: BTreeMap<String, Vec<u8>>,
    #[prost(btree_map = "string, string", tag = 6)]
    pub labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = 7)]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Message)]
pub(super) struct GetOutputs {
    #[prost(string, tag = 1)]
    pub namespace: String,
    #[prost(string, tag = 2)]
    pub secret_name: String,
}

#[derive(Message)]
pub(super) struct StoredOutputs {
    #[prost(btree_map = "string, string", tag = 1)]
    pub outputs: BTreeMap<String, String>,
}

#[derive(Message)]
pub(super) struct CreateBlob {
    #[prost(string, tag = 1)]
    pub instance: String,
    #[prost(string, tag = 2)]
    pub working_dir: String,
    #[prost(string, tag = 3)]
    pub namespace: String,
}

#[derive(Message)]
pub(super) struct Blob {
    #[prost(bytes = "vec", tag = 2)]
    pub blob: Vec<u8>,
    #[prost(bytes = "vec", tag = 3)]
    pub sha256: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Finalize {
    #[prost(string, tag = 1)]
    pub namespace: String,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(string, tag = 3)]
    pub workspace: String,
    #[prost(bool, tag = 4)]
    pub has_output_secret: bool,
    #[prost(string, tag = 5)]
    pub output_secret: String,
}

#[derive(Message)]
pub(super) struct OldFinalize {
    #[prost(string, tag = 1)]
    pub namespace: String,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(bool, tag = 3)]
    pub has_output_secret: bool,
    #[prost(string, tag = 4)]
    pub output_secret: String,
}

/// Each reply with a `success` or a `changed`.
#[derive(Message)]
pub(super) struct Flagged {
    #[prost(string, tag = 1)]
    pub message: String,
    #[prost(bool, tag = 2)]
    pub flag: bool,
}

/// `google.rpc.Status`.
#[derive(Message)]
pub(super) struct RichStatus {
    #[prost(int32, tag = 1)]
    pub code: i32,
    #[prost(string, tag = 2)]
    pub message: String,
    #[prost(message, repeated, tag = 3)]
    pub details: Vec<Any>,
}

#[derive(Message)]
pub(super) struct Any {
    #[prost(string, tag = 1)]
    pub type_url: String,
    #[prost(bytes = "vec", tag = 2)]
    pub value: Vec<u8>,
}

impl Text {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into() }
    }

    pub fn ok() -> Self {
        Self::new("ok")
    }
}

impl Flagged {
    pub fn new(message: impl Into<String>, flag: bool) -> Self {
        Self {
            message: message.into(),
            flag,
        }
    }
}
