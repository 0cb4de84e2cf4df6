//! The state in a legacy plan.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Values;
use crate::Json;

/// A state of format 3.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct State {
    /// The format.
    pub version: i64,
    /// What wrote it.
    #[serde(rename = "TFVersion")]
    pub terraform_version: String,
    /// Counts its changes.
    pub serial: i64,
    /// Tells it from other states.
    pub lineage: String,
    /// Remote state from before backends.
    pub remote: Option<BackendState>,
    /// Its backend.
    pub backend: Option<BackendState>,
    /// By module.
    pub modules: Vec<ModuleState>,
}

/// One module's state.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct ModuleState {
    /// Its names, from `root`.
    pub path: Vec<String>,
    /// Its local values.
    pub locals: Values,
    /// By name.
    pub outputs: BTreeMap<String, OutputState>,
    /// By `[data.]TYPE.NAME[.INDEX]`.
    pub resources: BTreeMap<String, ResourceState>,
    /// What it depends on.
    pub dependencies: Vec<String>,
}

/// An output in the state.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct OutputState {
    /// Whether it is a secret.
    pub sensitive: bool,
    /// `string`, `list` or `map`.
    pub r#type: String,
    /// Its value.
    pub value: Option<Json>,
}

/// An instance in the state.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct ResourceState {
    /// Such as `aws_instance`.
    pub r#type: String,
    /// What it depends on.
    pub dependencies: Vec<String>,
    /// The current object.
    pub primary: Option<Object>,
    /// Old ones that a failed replacement left.
    pub deposed: Vec<Object>,
    /// Such as `provider.aws.west`.
    pub provider: String,
}

/// One real object.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Object {
    /// The provider's name for it.
    #[serde(rename = "ID")]
    pub id: String,
    /// By flat key.
    pub attributes: BTreeMap<String, String>,
    /// What is not saved with the state.
    pub ephemeral: Ephemeral,
    /// The provider's own data.
    pub meta: Values,
    /// Whether it must be replaced.
    pub tainted: bool,
}

/// What Terraform knows of an object only during a run.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Ephemeral {
    /// How provisioners reach it.
    #[serde(rename = "ConnInfo")]
    pub connection: BTreeMap<String, String>,
    /// Its type, during an import.
    pub r#type: String,
}

/// An initialised backend.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct BackendState {
    /// Such as `s3`.
    pub r#type: String,
    /// Its settings.
    pub config: Values,
    /// Terraform's hash of them.
    pub hash: u64,
}
