//! The fields of the `Terraform` resource that a runner reads.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::report::Result;
use crate::{Error, Json};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Resource {
    pub api_version: String,
    pub metadata: Metadata,
    pub spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub namespace: String,
    pub uid: String,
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
    store_readable_plan: String,
    pub plan: Option<PlanSpec>,
    pub force: bool,
    pub destroy: bool,
    pub targets: Vec<String>,
    pub always_cleanup_runner_pod: bool,
    workspace: String,
    approve_plan: String,
    plan_only: bool,
    destroy_resources_on_deletion: bool,
    write_outputs_to_secret: Option<WrittenOutputs>,
    runner_pod_template: PodTemplate,
}

/// The forms of `storeReadablePlan`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ReadableForm {
    Text,
    Json,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenOutputs {
    /// Each is `output` or `output:key`. With none, every output is written under its own name.
    outputs: Vec<String>,
}

/// A Secret whose every key is in the pod's environment.
pub(super) struct EnvironmentSource {
    pub secret: String,
    /// What stands before each key in the name of its variable.
    pub prefix: String,
    pub is_optional: bool,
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

    /// Whether the controller asks for plans that destroy. A deletion alone leaves the objects.
    pub fn is_being_destroyed(&self) -> bool {
        self.spec.destroy || self.is_torn_down()
    }

    /// Whether it has been deleted, and asks that its objects go with it.
    fn is_torn_down(&self) -> bool {
        self.is_deleted() && self.spec.destroy_resources_on_deletion
    }

    /// Whether a plan is applied only once a person has approved it.
    pub fn needs_approval(&self) -> bool {
        let spec = &self.spec;
        !(spec.force || spec.approve_plan == "auto" || self.is_torn_down())
    }

    /// Whether a person has approved the plan `id`. The controller takes any start of it.
    pub fn approves(&self, id: &str) -> bool {
        let approved = &self.spec.approve_plan;
        self.needs_approval()
            && !self.spec.plan_only
            && !approved.is_empty()
            && id.starts_with(approved)
    }

    pub fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn readable_form(&self) -> Option<ReadableForm> {
        match &*self.spec.store_readable_plan {
            "human" => Some(ReadableForm::Text),
            "json" => Some(ReadableForm::Json),
            _ => None,
        }
    }

    /// The name of the output that the controller writes under `key`.
    pub fn output_for<'a>(&'a self, key: &'a str) -> &'a str {
        let written = self.spec.write_outputs_to_secret.iter();
        let entries = written.flat_map(|written| &written.outputs);
        let mut pairs = entries.map(|entry| entry.split_once(':').unwrap_or((entry, entry)));
        pairs
            .rfind(|(_, alias)| *alias == key)
            .map_or(key, |(output, _)| output)
    }

    pub fn environment_sources(&self) -> Vec<EnvironmentSource> {
        let source = |source: &Json| {
            let reference = source.node().member("secretRef")?;
            let secret = reference.member("name")?;
            let prefix = source.node().member("prefix");
            Some(EnvironmentSource {
                secret: secret.to_text().into(),
                prefix: prefix.map(|text| text.to_text().into()).unwrap_or_default(),
                is_optional: reference
                    .member("optional")
                    .is_some_and(|flag| flag.is_true()),
            })
        };
        let sources = self.spec.runner_pod_template.spec.env_from.iter();
        sources.filter_map(source).collect()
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
