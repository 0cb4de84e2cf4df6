//! The state in a legacy plan.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::values::Values;
use crate::Json;

/// A state of format 3.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct State {
    /// The version of the state's format.
    pub version: i64,
    /// The version of Terraform that wrote the state.
    #[serde(rename = "TFVersion")]
    pub terraform_version: String,
    /// A number that counts the state's changes.
    pub serial: i64,
    /// An id that tells this state from others.
    pub lineage: String,
    /// Remote state from before backends.
    pub remote: Option<BackendState>,
    /// Its backend.
    pub backend: Option<BackendState>,
    /// The state of each module.
    pub modules: Vec<ModuleState>,
}

/// One module's state.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct ModuleState {
    /// The names of the calls that lead to the module, beginning with `root`.
    pub path: Vec<String>,
    /// Its local values.
    pub locals: Values,
    /// Its outputs, by name.
    pub outputs: BTreeMap<String, OutputState>,
    /// Its instances, by `[data.]TYPE.NAME[.INDEX]`.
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
    /// The old objects that a failed replacement left.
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
    /// Its attributes, by flat key.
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
    /// Terraform's hash of the settings.
    pub hash: u64,
}
