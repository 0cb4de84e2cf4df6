//! The outputs that inputs come from, kept so that each source is read once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{Mutex as AsyncMutex, OnceCell};

use crate::Outputs;
use crate::config::StackGraph;
use crate::report::Result;

/// `None` if there is no state.
pub(super) type Reading = Result<Option<Arc<Outputs>>>;

/// What one run, or one run of many stacks, shares.
pub(crate) struct OutputCache {
    pub stack_graph: Arc<StackGraph>,
    pub(super) readings: Mutex<HashMap<Key, Arc<OnceCell<Reading>>>>,
    /// The caller's `--var`, which is for every stack, and so for those that are only read.
    pub(super) vars: Vec<(String, String)>,
    /// The caller's `--var-file`.
    pub(super) var_files: Vec<String>,
    pub(super) lock_timeout: Option<Duration>,
    /// Held during an `init` that may fill the CLI's plugin cache, if stacks run at once.
    pub(super) init_turn: Option<AsyncMutex<()>>,
    /// Whether to wait for a run that holds a source. One that may be waited for in turn must not.
    pub(super) waits: bool,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// Its place in the web, and the workspace.
    Stack(usize, String),
    /// A digest of all that the reading depends on.
    Backend(String),
}

impl OutputCache {
    /// Makes a source that another run holds an error.
    pub(super) fn impatient(self) -> Self {
        Self {
            waits: false,
            ..self
        }
    }

    /// For after an apply, whose state any of them may be.
    pub fn forget_backends(&self) {
        self.readings
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|key, _| matches!(key, Key::Stack(..)));
    }

    pub(super) fn cell(&self, key: Key) -> Arc<OnceCell<Reading>> {
        self.readings
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default()
            .clone()
    }
}
