//! What a caller asks of a run of many stacks.

use std::num::NonZeroUsize;

use crate::{PlanOptions, RunOptions};

/// What to do with each stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Task {
    /// Plan and review. No plan is saved.
    Plan,
    /// Plan, review, ask the [`Overseer`], and apply.
    Apply,
    /// Look for drift, with a plan that is never applied.
    Drift,
    /// Run the `outputs` steps again.
    Output,
}

/// How to run many stacks.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct AllOptions {
    /// How to run each stack.
    pub run: RunOptions,
    /// How to plan each stack. A destroy goes through the stacks in reverse.
    pub plan: PlanOptions,
    /// How many run at once. By default 4, or 1 under a policy that lets stacks run programs or
    /// providers.
    pub at_once: Option<NonZeroUsize>,
}
