//! A `notify` step, and what it is told at the end of a run.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Context, Result, Severity};

/// How a run ended. Without `allow.plan_values`, it names what changes, and has no values.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    /// The outcome, in a word.
    pub outcome: Outcome,
    /// One line of plain text, with the stack, the outcome and the number of changes.
    pub headline: String,
    /// What the reviews have found.
    pub findings: Vec<ReportedFinding>,
    /// The masked plan as `tfbox --json` prints it, or null if there is none.
    pub summary: Value,
    /// The plan, its review and any error, for a pull request.
    pub markdown: String,
    /// The message with which the run failed.
    pub error: Option<String>,
}

impl Notice {
    /// Makes a notice with no plan, for tests of a step's logic.
    pub fn new(outcome: Outcome, headline: &str) -> Self {
        Self {
            outcome,
            headline: headline.to_owned(),
            findings: Vec::new(),
            summary: Value::Null,
            markdown: String::new(),
            error: None,
        }
    }
}

/// How a run ended, in a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// There is a plan with changes, which was not applied.
    Planned,
    /// There was nothing to change, or nothing has drifted.
    Unchanged,
    /// A review has denied the plan.
    Denied,
    /// The plan was applied.
    Applied,
    /// A plan to destroy was applied.
    Destroyed,
    /// What exists differs from what the stack asks for.
    Drifted,
    /// The run failed, or was stopped.
    Failed,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A [`Finding`](crate::Finding), with the step that has made it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReportedFinding {
    /// The review step's name.
    pub step: String,
    /// What the finding means for the plan.
    pub severity: Severity,
    /// The reason, for a person.
    pub message: String,
    /// The resource that the finding is about.
    pub address: Option<String>,
}

/// A step that hears how a run ended.
pub trait Notify {
    /// The step's `config` table.
    type Config: DeserializeOwned;
    /// Passes the notice on. An error is reported, and changes no result.
    fn run(config: Self::Config, context: &Context, notice: &Notice) -> Result<()>;
}
