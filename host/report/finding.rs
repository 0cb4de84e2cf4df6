//! What a review step says about a plan.

use std::fmt;

use serde::Serialize;

/// One thing that a review has to say. No text in it holds a secret or a terminal escape.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The step's name.
    pub step: String,
    /// What it means for the plan.
    pub severity: FindingSeverity,
    /// The resource that it is about.
    pub address: Option<String>,
    /// The reason, for a person.
    pub message: String,
    /// The remedy, if the step itself failed.
    pub help: Option<String>,
}

/// What a [`Finding`] means for the plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingSeverity {
    /// It is neither saved nor applied.
    Deny,
    /// It may be applied, and the reader is warned.
    Warn,
    /// A remark.
    Note,
}

impl fmt::Display for FindingSeverity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What the review steps made of a plan.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// The names of the steps that judged it, in order.
    pub steps: Vec<String>,
    /// All that they had to say, in the same order.
    pub findings: Vec<Finding>,
}

impl Review {
    /// Whether any finding denies the plan.
    pub fn is_denied(&self) -> bool {
        self.denials().next().is_some()
    }

    pub(super) fn denials(&self) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(|finding| finding.severity == FindingSeverity::Deny)
    }
}
