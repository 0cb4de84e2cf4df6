//! What a plan is to bring about, and what it decides for each resource.

use super::references::MarkedValue;
use crate::Action;
use crate::provider::{Diff, Object, Value};

/// What a plan is to bring about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Goal {
    /// Every resource is as the spec says, and those that it has dropped are deleted.
    Apply,
    /// Those with an import id are in the state, and no object changes.
    Import,
    /// All are deleted, except that those with an import id are only forgotten.
    Delete,
}

/// What was found of one resource, and what is to be done with it.
#[derive(Default)]
pub(super) struct Intent {
    /// The object as the state has it.
    pub stored: MarkedValue,
    /// The object as its provider finds it now.
    pub live: MarkedValue,
    /// Whether the live object was found by its import id.
    pub is_import: bool,
    pub planned: PlannedAction,
}

#[derive(Default)]
pub(super) enum PlannedAction {
    /// Do nothing, not even to the record.
    #[default]
    Pass,
    /// Record the object as it is.
    Adopt(Object),
    /// Drop its record: it is gone, was never tfbox's to delete, or is also the object of the
    /// resource at the address `heir`.
    Forget { heir: Option<String> },
    /// Apply `diff`, which may change nothing. `config` is the configuration that it was planned
    /// for.
    Change { diff: Box<Diff>, config: Value },
}

impl Intent {
    /// What its provider is to do.
    pub fn action(&self) -> Option<Action> {
        let PlannedAction::Change { diff, .. } = &self.planned else {
            return None;
        };
        diff.action()
    }
}
