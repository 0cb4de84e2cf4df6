//! The state, for the outputs. `state pull` costs what `output` does, and also shows which of them may
//! hold a secret that has lost its mark.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Cli, selected_workspace};
use crate::module::Module;
use crate::os::disk;
use crate::report::Result;
use crate::secret::Secrets;
use crate::value::json::Node;
use crate::{Error, ErrorKind, Json};

pub(super) const MAX_LOCAL_BYTES: u64 = 1 << 30;

/// The root module's outputs, with every secret in the clear.
pub(crate) type StateOutputs = BTreeMap<String, StateOutput>;

#[derive(Deserialize)]
pub(crate) struct StateOutput {
    #[serde(default)]
    pub sensitive: bool,
    pub r#type: Json,
    pub value: Json,
}

/// A state in format 4, which every CLI since Terraform 0.12 writes.
#[derive(Deserialize)]
struct StateFile<'a> {
    outputs: StateOutputs,
    #[serde(borrow)]
    resources: Vec<Resource<'a>>,
}

#[derive(Deserialize)]
struct Resource<'a> {
    r#type: String,
    #[serde(borrow)]
    instances: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct TerraformData {
    attributes: Attributes,
    #[serde(default)]
    sensitive_attributes: Vec<Vec<Wrapped>>,
}

#[derive(Deserialize)]
struct Attributes {
    input: Option<Wrapped>,
}

/// A value beside its type, or one step of a path.
#[derive(Deserialize)]
struct Wrapped {
    value: Json,
}

impl Cli {
    /// Reads the root module's outputs from the state; `None` if the state holds nothing at all.
    pub async fn outputs(&self) -> Result<Option<StateOutputs>> {
        // OpenTofu's encryption, or an older format, needs the CLI after all.
        let local = self
            .local_state()
            .and_then(|path| disk::read(&path, MAX_LOCAL_BYTES).ok());
        let printed;
        let StateFile { outputs, resources } = match local.as_deref().map(serde_json::from_slice) {
            Some(Ok(state)) => state,
            _ => {
                printed = self.pull_state(false).await?;
                if printed.trim_ascii().is_empty() {
                    return Ok(None);
                }
                decode("state", &printed)?
            }
        };

        let unmarked_copies = Secrets::default();
        for instance in resources
            .iter()
            .filter(|resource| resource.r#type == "terraform_data")
            .flat_map(|resource| &resource.instances)
        {
            let data: TerraformData = decode("state", instance.get().as_bytes())?;
            for part in data.marked_input() {
                self.reporter.secrets.add(part)?;
                unmarked_copies.add_exact_with_parts(part);
            }
        }
        self.restore_marks(&outputs, &unmarked_copies)?;
        Ok((!outputs.is_empty() || !resources.is_empty()).then_some(outputs))
    }

    /// Returns what `state pull` prints. If it `is_trial`, its failure is not shown, and a local state
    /// that is not encrypted is read from its file.
    pub(super) async fn pull_state(&self, is_trial: bool) -> Result<Vec<u8>> {
        if let Some(path) = self.local_state().filter(|_| is_trial) {
            match disk::read(&path, MAX_LOCAL_BYTES) {
                Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
                Ok(state) if serde_json::from_slice::<StateFile<'_>>(&state).is_ok() => {
                    return Ok(state);
                }
                _ => {}
            }
        }
        let mut invocation = self
            .invocation(&["state", "pull", "-no-color"], &[])
            .await?;
        invocation.only_reads = true;
        invocation.is_trial = is_trial;
        self.capture(invocation).await
    }

    /// Makes a secret of each output that has one of `copies` and may have taken it from a
    /// `terraform_data`. No search would find a copy that is an ordinary word or number.
    fn restore_marks(&self, outputs: &StateOutputs, copies: &Secrets) -> Result<()> {
        let secrets = &self.reporter.secrets;
        let suspects: Vec<_> = outputs
            .iter()
            .filter(|(_, output)| !output.sensitive)
            .map(|(name, output)| (name, output.value.node()))
            .filter(|&(_, value)| copies.are_in(value) && !secrets.are_in(value))
            .collect();
        if suspects.is_empty() {
            return Ok(());
        }

        let module = Module::read(&self.work_dir.module_dir, self.program.flavor, &[])?;
        for (name, value) in suspects {
            if module.may_lose_marks(name) {
                secrets.add_exact(value);
            }
        }
        Ok(())
    }

    /// The file that `state pull` would print, if that is certain. The host reads none for a tenant.
    fn local_state(&self) -> Option<PathBuf> {
        let Self {
            work_dir,
            environment,
            ..
        } = self;
        let is_steered = environment.has_any("TF_CLI_ARGS")
            || environment
                .changes
                .iter()
                .any(|(name, _)| ["TF_WORKSPACE", "TF_DATA_DIR"].contains(&&**name));
        if is_steered || environment.inherited.is_none() || work_dir.scratch.is_some() {
            return None;
        }

        let workspace = self
            .workspace
            .clone()
            .unwrap_or_else(|| selected_workspace(&work_dir.host.environment, &work_dir.dir));
        work_dir.local_state(&workspace).ok()?
    }
}

impl TerraformData {
    /// The marked parts of the resource's `input`. Its `output` is the same value without the marks.
    fn marked_input(&self) -> Vec<Node<'_>> {
        /// Each path scans the input again, so with more than these all of it is taken for a secret.
        const MAX_PATHS: usize = 100;

        let Some(input) = self
            .attributes
            .input
            .as_ref()
            .map(|input| input.value.node())
        else {
            return Vec::new();
        };
        let paths = self
            .sensitive_attributes
            .iter()
            .filter_map(|path| path.split_first());
        let paths: Vec<_> = paths
            .filter(|(first, _)| first.value.to_text() == "input")
            .collect();
        if paths.len() > MAX_PATHS {
            return vec![input];
        }

        paths
            .into_iter()
            .map(|(_, steps)| steps.iter().try_fold(input, follow).unwrap_or(input))
            .collect()
    }
}

/// The member or the item of `value` that one step of a path names.
fn follow<'a>(value: Node<'a>, step: &Wrapped) -> Option<Node<'a>> {
    let key = step
        .value
        .node()
        .member("value")
        .unwrap_or(step.value.node())
        .to_text();
    value
        .member(&key)
        .or_else(|| value.items().get(key.parse::<usize>().ok()?).copied())
}

/// Reads JSON that the CLI printed. The error tells only where: serde's could quote a secret.
pub(crate) fn decode<'a, T: Deserialize<'a>>(what: &str, json: &'a [u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|cause| {
        let place = format!("line {}, column {}", cause.line(), cause.column());
        let problem = "is not the expected JSON, or is nested more than 100 levels deep";
        Error::new(
            ErrorKind::Cli,
            format!("cannot read the {what}: what the CLI printed at {place} {problem}"),
        )
    })
}
