//! Drives the Terraform or OpenTofu CLI: one file for each subcommand.

mod apply;
mod child;
pub(crate) mod cli_config;
#[cfg_attr(not(target_os = "linux"), path = "unconfinable.rs")]
pub(crate) mod confinement;
#[cfg(feature = "flux")]
mod controller;
mod extra_flags;
mod get;
mod init;
mod location;
mod memfile;
pub(crate) mod overrides;
mod own_variables;
mod passthrough;
mod plan;
mod providers;
mod rescue;
mod running;
mod state;
mod ui;
mod unlock;
mod variables;
mod version;
mod work_dir;
mod workspace;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, OnceLock};

pub(crate) use apply::{ApplyOptions, Ending};
pub(crate) use child::in_own_session;
pub(crate) use extra_flags::ExtraFlag;
pub use init::BackendChange;
pub(crate) use init::{BACKEND_RECORD, InitOptions, backend_changed, initialised_backend};
pub(crate) use location::{BackendConfig, Location, is_login};
pub(crate) use overrides::{Marks, Overrides};
pub(crate) use own_variables::{OwnRank, OwnVariable, own_variables, read_assignments};
pub use passthrough::CliCommand;
pub use plan::PlanOptions;
pub(crate) use plan::SealedPlan;
pub(crate) use rescue::{ERRORED, rescued_states};
pub(crate) use state::{StateOutput, StateOutputs, decode};
pub(crate) use ui::Diagnostics;
pub(crate) use variables::{CliVariable, VariablesFile};
pub(crate) use work_dir::{AllowedPaths, WorkDir};

use crate::control::Reporter;
use crate::os::disk;
use crate::program::{Program, Version};

/// The CLI, set up for one run in one directory.
pub(crate) struct Cli {
    pub program: Program,
    pub work_dir: Arc<WorkDir>,
    pub environment: ChildEnvironment,
    /// `None` leaves it unconfined.
    pub allowed_paths: Option<AllowedPaths>,
    /// The workspace, if the run names one.
    pub workspace: Option<String>,
    pub variables: VariablesFile,
    pub lock_timeout: Option<std::time::Duration>,
    pub parallelism: Option<std::num::NonZeroU32>,
    pub reporter: Reporter,
    /// Learnt for free from the first event of a plan, so asked for only if needed before that.
    pub version: OnceLock<Version>,
}

#[derive(Clone)]
pub(crate) struct ChildEnvironment {
    /// Whether it starts from this process's.
    pub inherits: bool,
    /// In order; `None` removes.
    pub changes: Vec<(String, Option<OsString>)>,
}

impl ChildEnvironment {
    /// Its own changes go over `defaults`.
    pub fn give_to(&self, command: &mut Command, defaults: &[(&str, Option<&str>)]) {
        if !self.inherits {
            command.env_clear();
        }
        let own = self
            .changes
            .iter()
            .map(|(name, value)| (&**name, value.as_deref()));
        for (name, value) in defaults
            .iter()
            .map(|(name, value)| (*name, value.map(OsStr::new)))
            .chain(own)
        {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }

    /// Whether it may have a variable whose name begins so.
    pub fn has_any(&self, prefix: &str) -> bool {
        let inherited = std::env::vars_os()
            .filter(|_| self.inherits)
            .filter_map(|(name, _)| name.into_string().ok());
        let set = self
            .changes
            .iter()
            .filter(|(_, value)| value.is_some())
            .map(|(name, _)| name.clone());
        inherited.chain(set).any(|name| name.starts_with(prefix))
    }
}

/// Where the CLI keeps its own files for a trusted stack in `dir`.
pub(crate) fn data_dir(dir: &std::path::Path) -> PathBuf {
    let chosen = std::env::var_os("TF_DATA_DIR").filter(|it| !it.is_empty());
    disk::normalize(dir, chosen.unwrap_or_else(|| ".terraform".into()))
}

/// The workspace that the CLI uses in `dir` when none is named.
pub(crate) fn selected_workspace(dir: &std::path::Path) -> String {
    let recorded = || {
        disk::read_lossy(&data_dir(dir), "environment")
            .ok()
            .and_then(workspace_name)
    };
    workspace_from_environment()
        .or_else(recorded)
        .unwrap_or_else(|| "default".to_owned())
}

pub(crate) fn workspace_from_environment() -> Option<String> {
    std::env::var("TF_WORKSPACE").ok().and_then(workspace_name)
}

fn workspace_name(text: String) -> Option<String> {
    Some(text.trim().to_owned()).filter(|name| !name.is_empty())
}
