//! What a caller asks of a run of many stacks.

use std::num::NonZeroUsize;

use super::PlanSet;
use crate::{CliCommand, PlanOptions, RunOptions};

/// What to do with each stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Task {
    /// Plan and review, and save the plans if the options say where.
    Plan,
    /// Plan, review, ask the [`Overseer`](super::Overseer), and apply; or review and apply saved plans, for which nobody is asked.
    Apply,
    /// Look for drift, with a plan that is never applied.
    Drift,
    /// Run the `outputs` steps again.
    Output,
    /// Run the options' `command`.
    Command,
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
    /// Where [`Task::Plan`] saves the plans, or [`Task::Apply`] takes them from. That applies only the stacks that have one.
    pub plans: Option<PlanSet>,
    /// What [`Task::Command`] has the CLI do.
    pub command: Option<CliCommand>,
}
