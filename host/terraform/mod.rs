//! Drives the Terraform or OpenTofu CLI: one file for each subcommand.

mod allowance;
mod apart;
mod child;
mod child_environment;
mod cli;
pub(crate) mod cli_config;
mod confined;
#[cfg_attr(not(linux), path = "unconfinable.rs")]
pub(crate) mod confinement;
#[cfg(feature = "flux")]
mod controller;
mod data_dir;
mod expressions;
mod extra_flags;
mod found_variables;
mod get;
mod init;
mod invocation;
mod launch;
mod limits;
mod local_paths;
mod location;
mod memfile;
pub(crate) mod overrides;
mod own_pid;
mod own_terminal;
mod passthrough;
mod pipes;
mod plan;
mod provider_blocks;
mod providers;
pub(crate) mod relay;
mod rescue;
mod running;
mod scratch_cli;
mod spawn;
mod state;
mod ui;
mod unlock;
mod variable_flags;
mod variables;
mod version;
pub(crate) mod warden;
mod work_dir;
mod workspace;

pub(crate) use allowance::Allowance;
pub(crate) use child_environment::{ChildEnvironment, ScopedVariable};
pub(crate) use cli::Cli;
pub(crate) use data_dir::{
    BACKEND_RECORD, data_dir, initialised_backend, selected_workspace, workspace_from_environment,
};
pub(crate) use expressions::{Evaluated, Expression, Written, hcl_assignments};
pub(crate) use extra_flags::ExtraFlag;
pub(crate) use found_variables::{FoundIn, FoundVariable, found_variables, read_assignments};
pub use init::BackendChange;
pub(crate) use init::{InitOptions, backend_changed};
pub(crate) use invocation::{Invocation, SharedFlags, command_line};
pub(crate) use limits::CliLimits;
#[cfg(feature = "providers")]
pub(crate) use limits::Exceeded;
pub(crate) use location::{BackendConfig, Location, is_login, is_remote_backend};
pub(crate) use overrides::{Marks, Overrides};
pub use passthrough::CliCommand;
pub use plan::PlanOptions;
pub(crate) use plan::{Planning, SealedPlan};
pub(crate) use provider_blocks::write_provider_blocks;
pub(crate) use rescue::{ERRORED, rescued_states};
pub(crate) use scratch_cli::ScratchCli;
pub(crate) use spawn::in_own_session;
pub(crate) use state::{StateOutput, StateOutputs, decode};
pub(crate) use ui::{Diagnostics, Secrecy};
pub(crate) use variables::{CliVariable, VariablesFile};
pub(crate) use work_dir::WorkDir;
