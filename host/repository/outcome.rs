//! How one stack fared.

use std::time::Duration;

use serde::Serialize;

use crate::{Error, Outputs, Plan, Review};

/// All that came of one stack. Only `outputs` can hold a secret.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Outcome {
    /// Its path from the top directory.
    pub stack: String,
    /// How it ended.
    pub status: Status,
    /// Its plan, if the run got that far.
    pub plan: Option<Plan>,
    /// Its review, even one that denied the plan.
    pub review: Option<Review>,
    /// Its outputs, after an apply or if they were asked for.
    pub outputs: Option<Outputs>,
    /// Why it failed, or was denied.
    pub error: Option<Error>,
    /// How long it took.
    pub time: Duration,
}

/// The ends of a stack's run, the worst last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// There was nothing to change, or its outputs were read.
    Unchanged,
    /// Its changes were applied.
    Applied,
    /// Its plan has changes, one of its inputs is about to change, or it has drifted.
    Changes,
    /// It was not begun, since one before it did not succeed, or the run was stopped.
    Skipped,
    /// Its saved plan no longer held, and the new one needs an approval of its own.
    Waiting,
    /// It was applied, and then its outputs failed.
    OutputsFailed,
    /// A review denied its plan.
    Denied,
    /// It failed, was stopped, or was not approved.
    Failed,
}

impl Outcome {
    pub(super) fn skipped(stack: String) -> Self {
        Self {
            stack,
            status: Status::Skipped,
            plan: None,
            review: None,
            outputs: None,
            error: None,
            time: Duration::ZERO,
        }
    }
}
