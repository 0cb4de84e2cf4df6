//! What `notify` steps are told at the end of a run.

use std::fmt;

use serde::Serialize;

use crate::present::markdown::{self, MAX_BYTES, Report, Values, code};
use crate::present::summary;
use crate::{Error, ErrorKind, Finding, Operation, Plan, Review};

/// How a run ended, in a word.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunOutcome {
    Planned,
    Unchanged,
    Denied,
    Applied,
    Destroyed,
    Drifted,
    Failed,
}

/// The end of a run. None of it holds a secret.
#[derive(Default)]
pub(crate) struct Notice {
    pub plan: Option<Plan>,
    pub review: Option<Review>,
    /// Whether a service that keeps its plan to itself has found changes.
    pub has_unseen_changes: bool,
    /// Whether the plan was applied.
    pub is_applied: bool,
    pub error: Option<Error>,
}

/// A notice as a step gets it. The WIT describes the fields.
#[derive(Serialize)]
struct Told<'a> {
    outcome: RunOutcome,
    headline: String,
    findings: &'a [Finding],
    summary: Option<Plan>,
    markdown: String,
    error: Option<String>,
}

impl Notice {
    /// Returns the JSON for a step. `has_values` is its grant `plan_values`.
    pub fn to_json(&self, stack: &str, operation: Option<Operation>, has_values: bool) -> String {
        let error = self.error.as_ref();
        let plan = error.and_then(Error::plan).or(self.plan.as_ref());
        let review = match error.map(Error::kind) {
            Some(ErrorKind::Denied { review }) => Some(&**review),
            _ => self.review.as_ref(),
        };
        let outcome = self.outcome(operation);

        let lead = format!("{}: **{outcome}**\n\n", code(stack));
        let report = Report {
            plan,
            review,
            error: error.filter(|_| outcome == RunOutcome::Failed),
        };
        let values = if has_values {
            Values::IfSafe
        } else {
            Values::LeftOut
        };
        let told = Told {
            outcome,
            headline: match self.gist(outcome) {
                Some(gist) => format!("{stack}: {outcome}: {gist}"),
                None => format!("{stack}: {outcome}"),
            }
            .replace('\n', " "),
            findings: review.map_or(&[], |review| &review.findings),
            summary: plan.map(|plan| {
                if has_values {
                    plan.clone()
                } else {
                    without_values(plan)
                }
            }),
            markdown: lead.clone() + &markdown::describe(report, values, MAX_BYTES - lead.len()),
            error: error.map(|error| match error.cli_errors().filter(|_| has_values) {
                Some(printed) => format!("{error}\n{printed}"),
                None => error.to_string(),
            }),
        };
        serde_json::to_string(&told).expect("every key is a string")
    }

    fn outcome(&self, operation: Option<Operation>) -> RunOutcome {
        match (&self.error, &self.plan, operation) {
            (Some(error), ..) if matches!(error.kind(), ErrorKind::Denied { .. }) => {
                RunOutcome::Denied
            }
            (Some(error), ..) if *error.kind() == ErrorKind::NeedsApproval => RunOutcome::Planned,
            (Some(_), ..) => RunOutcome::Failed,
            (_, Some(plan), Some(Operation::Drift)) if plan.in_sync => RunOutcome::Unchanged,
            (_, Some(_), Some(Operation::Drift)) => RunOutcome::Drifted,
            (_, Some(plan), _) if !plan.has_changes && plan.pending_inputs.is_empty() => {
                RunOutcome::Unchanged
            }
            (_, _, Some(Operation::Destroy)) if self.is_applied => RunOutcome::Destroyed,
            _ if self.is_applied => RunOutcome::Applied,
            (_, Some(_), _) => RunOutcome::Planned,
            (_, None, _) if !self.has_unseen_changes => RunOutcome::Unchanged,
            (_, None, Some(Operation::Drift)) => RunOutcome::Drifted,
            (_, None, _) => RunOutcome::Planned,
        }
    }

    /// The few words that follow the outcome in the headline.
    fn gist(&self, outcome: RunOutcome) -> Option<String> {
        let plan = self.plan.as_ref();
        match outcome {
            RunOutcome::Unchanged => None,
            RunOutcome::Failed | RunOutcome::Denied => self.error.as_ref().map(Error::to_string),
            RunOutcome::Applied | RunOutcome::Destroyed => {
                summary::counts(plan?, |words| words.done.to_owned())
            }
            RunOutcome::Drifted if !plan?.drift.is_empty() => {
                Some(format!("{} changed outside Terraform", plan?.drift.len()))
            }
            RunOutcome::Planned | RunOutcome::Drifted => {
                summary::counts(plan?, |words| format!("to {}", words.verb))
            }
        }
    }
}

impl fmt::Display for RunOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The plan less all that is a value, or can quote one.
fn without_values(plan: &Plan) -> Plan {
    let mut plan = plan.clone();
    for change in plan.changes.iter_mut().chain(&mut plan.drift) {
        change.attributes.clear();
        change.import_id = None;
    }
    for output in &mut plan.output_changes {
        output.attributes.clear();
    }
    for check in &mut plan.failed_checks {
        check.messages.clear();
    }
    for warning in &mut plan.warnings {
        warning.detail = None;
        warning.code = None;
    }
    plan
}
