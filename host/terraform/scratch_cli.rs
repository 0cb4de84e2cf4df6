//! A CLI for a job beside the run, in a temporary directory that is its module.

use std::sync::{Arc, OnceLock};

use tokio::sync::watch;

use super::allowance::Allowance;
use super::child_environment::ChildEnvironment;
use super::cli::Cli;
use super::invocation::SharedFlags;
use super::limits::CliLimits;
use super::variables::VariablesFile;
use super::work_dir::WorkDir;
use crate::control::Reporter;
use crate::os::lock::{self, Lock};
use crate::os::{HostSettings, RecordDirs, Scratch};
use crate::program::{Program, Version};
use crate::report::Result;

/// All that sets one such CLI apart from another.
pub(crate) struct ScratchCli<'a> {
    pub host: &'a HostSettings,
    pub program: Program,
    pub version: Option<Version>,
    pub scratch: Arc<Scratch>,
    pub environment: ChildEnvironment,
    pub allowance: Option<Allowance>,
    pub limits: Option<CliLimits>,
    pub reporter: Reporter,
    pub activity: watch::Receiver<()>,
}

impl Cli {
    /// The CLI has no variables and the default workspace, whatever its environment says of the run's.
    pub fn in_scratch(job: ScratchCli<'_>) -> Result<Self> {
        let lock = Lock::take(&job.scratch.path().join(lock::NAME))?;
        Self::in_scratch_holding(job, lock)
    }

    /// As [`in_scratch`](Self::in_scratch), for a job that holds `lock` until its CLI has ended.
    pub(super) fn in_scratch_holding(job: ScratchCli<'_>, lock: Lock) -> Result<Self> {
        let dir = job.scratch.path().to_owned();
        let data_dir = dir.join("data");
        let mut environment = job.environment;
        let unwanted = [
            "TF_WORKSPACE",
            "TF_CLI_ARGS",
            "TF_CLI_ARGS_get",
            "TF_CLI_ARGS_init",
        ];
        let changes = &mut environment.changes;
        changes.extend(unwanted.map(|name| (name.to_owned(), None)));
        changes.push(("TF_DATA_DIR".to_owned(), Some(data_dir.clone().into())));

        let work_dir = WorkDir {
            records: RecordDirs::only(job.host, dir.clone()),
            host: job.host.clone(),
            lock,
            module_dir: dir.clone(),
            dir,
            data_dir,
            unpacked: None,
            scratch: Some(job.scratch),
            activity: job.activity,
        };
        Ok(Self {
            program: job.program,
            work_dir: work_dir.into(),
            environment,
            allowance: job.allowance,
            limits: job.limits,
            workspace: None,
            variables: VariablesFile::new(job.host, Vec::new())?,
            shared_flags: SharedFlags::default(),
            reporter: job.reporter,
            version: job.version.map_or_else(OnceLock::new, OnceLock::from),
            grace: None,
            relay: Default::default(),
            leases: Vec::new(),
        })
    }
}
