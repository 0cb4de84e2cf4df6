//! What the caller adds to a stack's configuration for one run.

use std::fmt;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{ControllerOverrides, OutputCache};
use crate::Control;
use crate::os::{HostSettings, random_hex};
use crate::report::Result;
use crate::{BackendChange, Error, Operation, RunContext, Stack, terraform};

/// How to prepare and initialise a stack. These are the caller's own, so no policy bounds them.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// Variables files, from the stack's directory. They override the stack's own variables.
    pub var_files: Vec<String>,
    /// Names and values, read as the CLI reads `-var`. They override all other variables.
    pub vars: Vec<(String, String)>,
    /// The workspace, in place of the one that the directory has selected.
    pub workspace: Option<String>,
    /// How long to wait for the state's lock.
    pub lock_timeout: Option<Duration>,
    /// How many resources to work on at once.
    pub parallelism: Option<NonZeroU32>,
    /// Take the newest providers and modules that the module allows.
    pub upgrade: bool,
    /// What to do if the state's location has changed.
    pub backend_change: BackendChange,
    /// A directory, from the stack's, in which to record each call of a listed step.
    pub record: Option<PathBuf>,
    /// What to do if an input's source has no state.
    pub without_state: WithoutState,
    /// The directories, from the stack's, of stacks that a destroy may leave without their inputs.
    pub despite: Vec<PathBuf>,
    /// What steps are told of the run. Set its `operation` before [`start`](crate::Runtime::start):
    /// the steps before `init` cannot tell it otherwise, and `notify` steps would not hear of a start
    /// that fails.
    ///
    /// A run with no id gets a random one. The commit, the branch and the actor default to what the
    /// runtime's environment says, and for a trusted stack, what git does.
    pub context: RunContext,
    /// Whether the stack is only read, for another's sake.
    pub(crate) is_source: bool,
    /// What becomes of a saved plan that no longer holds.
    pub(crate) renewal: Renewal,
    /// What a controller adds to the stack. For any other caller it is empty.
    pub(crate) overrides: Arc<ControllerOverrides>,
    pub(crate) relaxed: Relaxations,
    /// The outputs of other stacks, if the run shares them with other runs.
    pub(crate) output_cache: Option<Arc<OutputCache>>,
}

/// What a run does if an input's source has no state, or lacks an output that is not `optional`. One
/// that goes on can create, update and save nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WithoutState {
    /// Fail with [`ErrorKind::NoState`](crate::ErrorKind::NoState).
    #[default]
    Refuse,
    /// Take the input's `defaults`, for a plan. An output that has none is still an error.
    Defaults,
    /// Take the `defaults` and leave other variables unset, for work that makes no plan. Also go on
    /// if a source cannot be read.
    Proceed,
    /// Take the input's `defaults`, also if its source's directory has gone, and let a plan that
    /// destroys be saved and applied on them.
    Destroy,
}

/// Rules of a run that a front can lift, because it sees to the matter itself. By default all hold.
#[derive(Clone, Copy, Default)]
pub(crate) struct Relaxations {
    /// The CLI is taken as it is, whatever version the stack asks for, and none is installed.
    pub any_cli_version: bool,
    /// A setting in the host's environment that a policy keeps from the CLI is no error.
    pub ignore_withheld_environment: bool,
    /// The CLI is not told the workspace, which the caller selects after `init`.
    pub caller_selects_workspace: bool,
    /// No earlier backend is remembered, so a change of it is not noticed.
    pub forget_backend: bool,
    /// Where the CLI cannot plan with secrets marked as sensitive, it plans without the marks.
    pub marks_are_optional: bool,
}

/// Whether a new plan may take a saved one's place, as far as it does nothing beyond that.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Renewal {
    #[default]
    Never,
    /// If its inputs or its state have changed.
    IfOutdated,
    /// It has read the state of a stack that was about to change.
    Always,
}

impl RunOptions {
    /// Refuses an empty workspace, and a path that a tenant's links lead out of the root.
    pub(super) fn check(&self, stack: &Stack) -> Result<()> {
        if self
            .workspace
            .as_ref()
            .is_some_and(|name| name.trim().is_empty())
        {
            // The CLI would quietly use another.
            return Err(Error::invalid("the workspace's name is empty"));
        }

        for path in &self.var_files {
            stack.check_given(path)?;
        }
        if let Some(dir) = &self.record {
            stack.check_given(dir)?;
        }
        Ok(())
    }

    /// These options with a run id, so that all that is started with them shares one.
    pub(crate) fn with_run_id(&self, host: &HostSettings, control: &Control) -> Self {
        let mut options = self.clone();
        let named = || {
            host.environment
                .text("TFBOX_RUN_ID")
                .filter(|id| !id.is_empty())
        };
        let run_id = &mut options.context.run_id;
        *run_id = run_id
            .take()
            .or_else(|| control.run_id.as_deref().map(str::to_owned))
            .or_else(|| named().map(str::to_owned))
            .or_else(|| random_hex().ok());
        options
    }

    pub(crate) fn for_operation(&self, operation: Operation) -> Self {
        let mut options = self.clone();
        options.context.operation = Some(operation);
        options
    }

    /// Whether the stack is run or read together with others, which share the caller's flags.
    pub(super) fn is_one_of_many(&self) -> bool {
        self.output_cache.is_some()
    }

    /// The workspace that the caller names, by an option or by `TF_WORKSPACE`.
    pub(crate) fn named_workspace(&self, host: &HostSettings) -> Option<String> {
        self.workspace
            .clone()
            .or_else(|| terraform::workspace_from_environment(&host.environment))
    }

    /// The workspace that a run uses. Under a policy, the directory cannot select one.
    pub(crate) fn workspace_of(&self, host: &HostSettings, stack: &Stack) -> String {
        self.named_workspace(host)
            .unwrap_or_else(|| match stack.trust.policy() {
                Some(_) => "default".to_owned(),
                None => terraform::selected_workspace(&host.environment, &stack.dir),
            })
    }
}

/// Leaves out the values of variables, which may be secrets.
impl fmt::Debug for RunOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            var_files,
            vars,
            workspace,
            lock_timeout,
            parallelism,
            upgrade,
            backend_change,
            record,
            without_state,
            despite,
            context,
            is_source: _,
            renewal: _,
            overrides: _,
            relaxed: _,
            output_cache: _,
        } = self;
        f.debug_struct("RunOptions")
            .field("var_files", var_files)
            .field(
                "vars",
                &vars.iter().map(|(name, _)| name).collect::<Vec<_>>(),
            )
            .field("workspace", workspace)
            .field("lock_timeout", lock_timeout)
            .field("parallelism", parallelism)
            .field("upgrade", upgrade)
            .field("backend_change", backend_change)
            .field("record", record)
            .field("without_state", without_state)
            .field("despite", despite)
            .field("context", context)
            .finish()
    }
}
