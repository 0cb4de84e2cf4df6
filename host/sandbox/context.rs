//! What steps are told of the run that they are part of.

use std::fmt;

use serde::Serialize;

/// What a run is for, and where it comes from. Steps get each field that is set, in their context.
///
/// tfbox fills in what the caller leaves out, [where it can tell](crate::RunOptions::context).
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RunContext {
    /// What the run is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,
    /// Tells this run from others. The stacks of one run of many share it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    /// The commit that the stack's files are of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The branch that has that commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// Who began the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
}

/// What a run is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Operation {
    /// It makes a plan, and applies none.
    Plan,
    /// It applies a plan.
    Apply,
    /// It applies a plan that destroys.
    Destroy,
    /// It looks for changes that were made outside Terraform.
    Drift,
    /// It reads the outputs for the caller.
    Output,
    /// It shows what the steps would give the CLI.
    Render,
    /// It shows or reviews a plan's file.
    Review,
    /// It reads the stack for the sake of another, or for a check before a run.
    Read,
    /// It runs some other command of the CLI, such as `force-unlock`.
    Command,
}

impl Operation {
    pub(crate) const ALL: [Self; 9] = [
        Self::Plan,
        Self::Apply,
        Self::Destroy,
        Self::Drift,
        Self::Output,
        Self::Render,
        Self::Review,
        Self::Read,
        Self::Command,
    ];

    /// Whether `notify` steps hear of its end.
    pub(crate) fn is_announced(self) -> bool {
        matches!(self, Self::Plan | Self::Apply | Self::Destroy | Self::Drift)
    }

    /// The operation that applies a plan.
    pub(crate) fn applying(destroy: bool) -> Self {
        if destroy { Self::Destroy } else { Self::Apply }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
