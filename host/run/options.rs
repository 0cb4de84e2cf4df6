//! What the caller adds to a stack's configuration for one run.

use std::fmt;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{ControllerOverrides, OutputCache};
use crate::{BackendChange, Stack, terraform};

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
    /// Whether the stack is only read, for another's sake.
    pub(crate) is_source: bool,
    pub(crate) supplied: Option<Arc<ControllerOverrides>>,
    /// Those that it shares with other runs.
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
    /// The same, and leave other variables unset, for work that makes no plan. It also goes on if a
    /// source cannot be read.
    Proceed,
    /// Take the input's `defaults`, also if its source's directory has gone, and let a plan that
    /// destroys be saved and applied on them.
    Destroy,
}

impl RunOptions {
    /// The variables files that the CLI reads as they are.
    pub(super) fn supplied_files(&self) -> Vec<PathBuf> {
        self.supplied
            .iter()
            .flat_map(|it| it.var_files.clone())
            .collect()
    }

    /// The workspace that the caller names, by an option or by `TF_WORKSPACE`.
    pub(crate) fn named_workspace(&self) -> Option<String> {
        self.workspace
            .clone()
            .or_else(terraform::workspace_from_environment)
    }

    /// The workspace that a run uses. Under a policy, the directory cannot select one.
    pub(crate) fn workspace_of(&self, stack: &Stack) -> String {
        self.named_workspace()
            .unwrap_or_else(|| match stack.trust.policy() {
                Some(_) => "default".to_owned(),
                None => terraform::selected_workspace(&stack.dir),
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
            is_source: _,
            supplied: _,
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
            .finish()
    }
}
