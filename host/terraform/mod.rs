//! Drives the Terraform or OpenTofu CLI: one file for each subcommand.

mod apply;
mod backend_override;
mod child;
mod init;
mod memfile;
mod module;
mod own_variables;
mod passthrough;
mod plan;
mod rescue;
mod running;
mod state;
mod ui;
mod unlock;
mod variables;
mod version;
mod workspace;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub(crate) use backend_override::set_backend_type;
pub use init::BackendChange;
pub(crate) use init::{InitOptions, initialised_backend};
pub(crate) use module::{Evaluated, Module};
pub(crate) use own_variables::own_variables;
pub use passthrough::CliCommand;
pub use plan::PlanOptions;
pub(crate) use plan::SealedPlan;
pub(crate) use rescue::rescued_states;
pub(crate) use state::StateOutputs;
pub(crate) use variables::{CliVariable, VariablesFile};
pub(crate) use version::{Flavor, Program};

use crate::control::Reporter;
use crate::lock::Lock;

/// The CLI, set up for one run in one directory.
pub(crate) struct Cli {
    pub program: Program,
    pub dir: PathBuf,
    /// tfbox's own directory in the stack.
    pub private_dir: PathBuf,
    /// The run's lock, which a CLI that is still stopping must go on holding.
    pub lock: Arc<Lock>,
    /// Changes to the inherited environment, in order; `None` removes.
    pub environment: Vec<(String, Option<OsString>)>,
    /// The workspace, if the run names one.
    pub workspace: Option<String>,
    pub variables: VariablesFile,
    pub lock_timeout: Option<std::time::Duration>,
    pub parallelism: Option<std::num::NonZeroU32>,
    pub reporter: Reporter,
    /// Learnt for free from the first event of a plan, so asked for only if needed before that.
    pub version: OnceLock<version::Version>,
}

/// Where the CLI keeps its own files for the stack in `dir`.
pub(crate) fn data_dir(dir: &std::path::Path) -> PathBuf {
    let chosen = std::env::var_os("TF_DATA_DIR").filter(|it| !it.is_empty());
    crate::disk::normalize(dir, chosen.unwrap_or_else(|| ".terraform".into()))
}

/// The workspace that the CLI uses in `dir` when none is named.
pub(crate) fn selected_workspace(dir: &std::path::Path) -> String {
    let recorded = || std::fs::read_to_string(data_dir(dir).join("environment")).ok();
    let named = |name: Option<String>| Some(name?.trim().to_owned()).filter(|it| !it.is_empty());
    (named(std::env::var("TF_WORKSPACE").ok()).or_else(|| named(recorded())))
        .unwrap_or_else(|| "default".to_owned())
}
