//! The CLI, set up for one run. Each subcommand's file adds its methods.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::allowance::Allowance;
use super::child_environment::ChildEnvironment;
use super::invocation::SharedFlags;
use super::limits::CliLimits;
use super::relay::Relay;
use super::variables::VariablesFile;
use super::work_dir::WorkDir;
use crate::control::Reporter;
use crate::plugin::Lease;
use crate::program::{Program, Version};

/// The CLI, set up for one run in one directory.
pub(crate) struct Cli {
    pub program: Program,
    pub work_dir: Arc<WorkDir>,
    pub environment: ChildEnvironment,
    /// `None` leaves the CLI unconfined.
    pub allowance: Option<Allowance>,
    /// Only a policy sets any.
    pub limits: Option<CliLimits>,
    /// The workspace, if the run names one.
    pub workspace: Option<String>,
    pub variables: VariablesFile,
    pub shared_flags: SharedFlags,
    pub reporter: Reporter,
    /// A plan's first event tells the version, so the CLI is asked only if it is needed earlier.
    pub version: OnceLock<Version>,
    /// How long any command but `apply` may take after its interrupt, if less than an apply may.
    pub grace: Option<Duration>,
    /// The providers that the host runs for the CLI.
    pub relay: Relay,
    /// These keep the providers that a policy has offered in the cache.
    pub leases: Vec<Lease>,
}
