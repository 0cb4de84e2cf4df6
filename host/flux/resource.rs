//! The fields of the `Terraform` resource that a runner reads.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::report::Result;
use crate::{Error, Json};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Resource {
    pub metadata: Metadata,
    pub spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub namespace: String,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    pub vars: Vec<Variable>,
    pub vars_from: Vec<Reference>,
    pub values: Option<Json>,
    pub read_inputs_from_secrets: Vec<Input>,
    pub tf_vars_files: Vec<String>,
    pub backend_configs_from: Vec<Reference>,
    pub store_readable_plan: String,
    pub plan: Option<PlanSpec>,
    pub force: bool,
    workspace: String,
    destroy: bool,
    runner_pod_template: PodTemplate,
}

#[derive(Deserialize)]
pub(super) struct Variable {
    pub name: String,
    pub value: Option<Json>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Reference {
    pub kind: String,
    pub name: String,
    #[serde(alias = "varsKeys")]
    pub keys: Option<Vec<String>>,
    pub optional: bool,
}

#[derive(Deserialize)]
pub(super) struct Input {
    pub name: String,
    pub r#as: String,
}

#[derive(Deserialize)]
pub(super) struct PlanSpec {
    pub lock: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodTemplate {
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    env: Vec<EnvironmentVariable>,
    env_from: Vec<Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EnvironmentVariable {
    name: String,
    value_from: Option<Json>,
}

impl Resource {
    /// The error tells only where parsing failed, since serde's message could quote a value.
    pub fn parse(json: &[u8]) -> Result<Self> {
        serde_json::from_slice(json).map_err(|cause| {
            Error::invalid(format!(
                "the Terraform resource cannot be read from byte {} of its JSON",
                cause.column()
            ))
        })
    }

    pub fn workspace(&self) -> &str {
        if self.spec.workspace.is_empty() {
            "default"
        } else {
            &self.spec.workspace
        }
    }

    /// Whether the controller asks for plans that destroy.
    pub fn is_being_destroyed(&self) -> bool {
        self.spec.destroy || self.metadata.deletion_timestamp.is_some()
    }

    /// The names of the Secrets whose every key is in the pod's environment.
    pub fn environment_sources(&self) -> Vec<String> {
        let sources = self.spec.runner_pod_template.spec.env_from.iter();
        sources
            .filter_map(|source| {
                Some(
                    source
                        .node()
                        .member("secretRef")?
                        .member("name")?
                        .to_text()
                        .into(),
                )
            })
            .collect()
    }

    /// Whether the pod's environment variable `name` comes from a Secret.
    pub fn takes_from_secret(&self, name: &str) -> bool {
        let named = self
            .spec
            .runner_pod_template
            .spec
            .env
            .iter()
            .filter(|variable| variable.name == name);
        named
            .filter_map(|variable| variable.value_from.as_ref())
            .any(|source| source.node().member("secretKeyRef").is_some())
    }
}
