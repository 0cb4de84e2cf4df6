//! The configuration in a legacy plan.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::values::Values;
use crate::Json;

/// A module, and those that it calls.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Tree {
    /// Its blocks.
    pub config: Config,
    /// The modules that it calls, by name.
    pub children: BTreeMap<String, Tree>,
    /// The module's name, which is empty for the root.
    pub name: String,
    /// The names of the calls that lead to the module, without `root`.
    pub path: Vec<String>,
}

/// One module's blocks.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Config {
    /// Its directory on the machine that planned.
    pub dir: String,
    /// The `terraform` block.
    pub terraform: Option<Settings>,
    /// The `atlas` block.
    pub atlas: Option<Atlas>,
    /// `module` blocks.
    pub modules: Vec<ModuleCall>,
    /// `provider` blocks.
    #[serde(rename = "ProviderConfigs")]
    pub providers: Vec<Provider>,
    /// `resource` and `data` blocks.
    pub resources: Vec<Resource>,
    /// `variable` blocks.
    pub variables: Vec<Variable>,
    /// Local values.
    pub locals: Vec<Local>,
    /// `output` blocks.
    pub outputs: Vec<Output>,
}

/// A block's arguments. `${...}` is not evaluated, and a nested block is a list of objects.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Body {
    /// The argument that matters, if just one does.
    pub key: String,
    /// The arguments, by name.
    #[serde(rename = "Raw")]
    pub arguments: Values,
}

/// A `terraform` block.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Settings {
    /// The constraint on Terraform's version.
    pub required_version: String,
    /// Its `backend` block.
    pub backend: Option<Backend>,
}

/// A `backend` block.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Backend {
    /// Such as `s3`.
    pub r#type: String,
    /// Its settings.
    #[serde(rename = "RawConfig")]
    pub body: Body,
    /// Terraform's hash of the settings.
    pub hash: u64,
}

/// An `atlas` block.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Atlas {
    /// The environment.
    pub name: String,
    /// Files to upload.
    pub include: Vec<String>,
    /// Files not to upload.
    pub exclude: Vec<String>,
}

/// A `module` block.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct ModuleCall {
    /// Its label.
    pub name: String,
    /// Where it comes from.
    pub source: String,
    /// The constraint on the module's version.
    pub version: String,
    /// The providers passed to it.
    pub providers: BTreeMap<String, String>,
    /// Its arguments.
    #[serde(rename = "RawConfig")]
    pub body: Body,
}

/// A `provider` block.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Provider {
    /// Such as `aws`.
    pub name: String,
    /// The alias, which is empty for the default configuration.
    pub alias: String,
    /// The constraint on the provider's version.
    pub version: String,
    /// Its arguments.
    #[serde(rename = "RawConfig")]
    pub body: Body,
}

/// A `resource` or `data` block.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Resource {
    /// Whether it is a `resource` or a `data` block.
    pub mode: Mode,
    /// Its second label.
    pub name: String,
    /// Its first label.
    pub r#type: String,
    /// Its `count`.
    #[serde(rename = "RawCount")]
    pub count: Body,
    /// Its arguments.
    #[serde(rename = "RawConfig")]
    pub body: Body,
    /// Its `provisioner` blocks, in order.
    pub provisioners: Vec<Provisioner>,
    /// Its `provider`, which is empty for the default one.
    pub provider: String,
    /// Its `depends_on`, as written.
    pub depends_on: Vec<String>,
    /// Its `lifecycle` block.
    pub lifecycle: Lifecycle,
}

/// A `provisioner` block.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Provisioner {
    /// Such as `local-exec`.
    pub r#type: String,
    /// Its arguments.
    #[serde(rename = "RawConfig")]
    pub body: Body,
    /// Its `connection` block.
    #[serde(rename = "ConnInfo")]
    pub connection: Body,
    /// When it runs.
    pub when: When,
    /// What its failure means.
    pub on_failure: OnFailure,
}

/// A `lifecycle` block.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Lifecycle {
    /// Whether a replacement is created before the old object is deleted.
    pub create_before_destroy: bool,
    /// Whether deleting it is an error.
    pub prevent_destroy: bool,
    /// Attributes to leave alone.
    pub ignore_changes: Vec<String>,
}

/// A `variable` block.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Variable {
    /// Its label.
    pub name: String,
    /// Its `type`, as written.
    pub declared_type: String,
    /// Its default.
    pub default: Option<Json>,
    /// Its `description`.
    pub description: String,
}

/// A local value.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Local {
    /// Its name.
    pub name: String,
    /// Its expression, under `value`.
    #[serde(rename = "RawConfig")]
    pub body: Body,
}

/// An `output` block.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Output {
    /// Its label.
    pub name: String,
    /// Its `depends_on`, as written.
    pub depends_on: Vec<String>,
    /// Its `description`.
    pub description: String,
    /// Whether it is a secret.
    pub sensitive: bool,
    /// Its expression, under `value`.
    #[serde(rename = "RawConfig")]
    pub body: Body,
}

/// The kind of a [`Resource`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "i64")]
pub enum Mode {
    /// A `resource` block.
    #[default]
    Managed,
    /// A `data` block.
    Data,
}

impl From<i64> for Mode {
    fn from(code: i64) -> Self {
        if code == 1 { Self::Data } else { Self::Managed }
    }
}

/// When a [`Provisioner`] runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "i64")]
pub enum When {
    /// After its resource is created.
    #[default]
    Create,
    /// Before it is deleted.
    Destroy,
}

impl From<i64> for When {
    fn from(code: i64) -> Self {
        if code == 2 {
            Self::Destroy
        } else {
            Self::Create
        }
    }
}

/// What the failure of a [`Provisioner`] means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "i64")]
pub enum OnFailure {
    /// The apply fails.
    #[default]
    Fail,
    /// The apply goes on.
    Continue,
}

impl From<i64> for OnFailure {
    fn from(code: i64) -> Self {
        if code == 1 {
            Self::Continue
        } else {
            Self::Fail
        }
    }
}
