//! The outputs that inputs come from, kept so that each source is read once.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use tokio::sync::{Mutex as AsyncMutex, OnceCell};

use crate::config::StackGraph;
use crate::report::Result;
use crate::{Outputs, RunContext};

/// The result of reading a source's outputs, which is `None` if it has no state.
pub(super) type SourceOutputs = Result<Option<Arc<Outputs>>>;

/// The sources' outputs, shared by one run or by one run of many stacks.
pub(crate) struct OutputCache {
    pub stack_graph: Arc<StackGraph>,
    pub(super) readings: Mutex<HashMap<SourceKey, Arc<OnceCell<SourceOutputs>>>>,
    /// The caller's `--var`, which is for every stack, and so for those that are only read.
    pub(super) vars: Vec<(String, String)>,
    /// The caller's `--var-file`.
    pub(super) var_files: Vec<String>,
    pub(super) lock_timeout: Option<Duration>,
    /// What the steps of a stack that is only read are told.
    pub(super) context: RunContext,
    /// The variables that any stack of the repository uses, once a run of many has surveyed them all.
    pub used_variables: OnceLock<BTreeSet<String>>,
    /// Held during an `init` that may fill the CLI's plugin cache, if stacks run at once.
    pub(super) init_turn: Option<AsyncMutex<()>>,
    /// Whether to wait for a run that holds a source. One that may be waited for in turn must not.
    pub(super) waits: bool,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum SourceKey {
    /// A stack's position in the graph, and the workspace.
    Stack(usize, String),
    /// A digest of all that the reading depends on.
    Backend(String),
}

impl OutputCache {
    /// Makes a source that another run holds an error.
    pub(super) fn without_waiting(self) -> Self {
        Self {
            waits: false,
            ..self
        }
    }

    /// Forgets the outputs that were read from backends, since an apply may have changed any of
    /// them.
    pub fn forget_backends(&self) {
        self.readings
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|key, _| matches!(key, SourceKey::Stack(..)));
    }

    pub(super) fn cell(&self, key: SourceKey) -> Arc<OnceCell<SourceOutputs>> {
        self.readings
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default()
            .clone()
    }
}
