//! A run of many stacks.

use console::{Color, style};
use tfbox::present::{self, summary};
use tfbox::repository::{Outcome, Status};
use tfbox::{ApplyProgress, Error, Outputs, Plan, Review};

use super::{outputs, plan, progress, review};

pub fn plan(stack: &str, plan: &Plan, review: Option<&Review>, is_drift: bool) -> String {
    let body = if is_drift {
        plan::drift(plan)
    } else {
        plan::describe(plan)
    };
    format!(
        "{}{body}{}\n",
        heading(stack),
        review.map(review::describe).unwrap_or_default()
    )
}

pub fn progress(stack: &str, progress: &ApplyProgress) -> String {
    heading(stack) + progress::describe(progress).trim_start_matches('\n')
}

pub fn outputs<'a>(
    all: impl Iterator<Item = (&'a str, &'a Outputs)>,
    show_sensitive: bool,
) -> String {
    all.map(|(stack, values)| heading(stack) + &outputs::list(values, show_sensitive))
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn table(outcomes: &[Outcome]) -> String {
    if outcomes.is_empty() {
        return "No stack is selected.\n".to_owned();
    }

    let width = outcomes
        .iter()
        .map(|outcome| outcome.stack.chars().count())
        .fold("Stack".len(), usize::max);
    let mut text = format!(
        "\n{}\n",
        style(format!(
            "{:width$}  {:14}  {:>6}  Changes",
            "Stack", "Result", "Time"
        ))
        .bold()
    );

    for outcome in outcomes {
        let (word, color) = words(outcome.status);
        let time = if outcome.status == Status::Skipped {
            String::new()
        } else {
            format!("{:.1}s", outcome.time.as_secs_f64())
        };
        let row = format!(
            "{:width$}  {}  {time:>6}  {}",
            outcome.stack,
            style(format!("{word:14}")).fg(color),
            changes(outcome)
        );
        text.extend([row.trim_end(), "\n"]);
    }
    text
}

pub fn words(status: Status) -> (&'static str, Color) {
    match status {
        Status::Unchanged => ("unchanged", Color::Green),
        Status::Applied => ("applied", Color::Green),
        Status::Changes => ("has changes", Color::Yellow),
        Status::Skipped => ("skipped", Color::Yellow),
        Status::Waiting => ("waiting", Color::Yellow),
        Status::OutputsFailed => ("outputs failed", Color::Red),
        Status::Denied => ("denied", Color::Red),
        _ => ("failed", Color::Red),
    }
}

pub fn changes(outcome: &Outcome) -> String {
    if let Some(progress) = outcome.error.as_ref().and_then(Error::progress) {
        return present::progress::counts(progress);
    }
    let Some(planned) = &outcome.plan else {
        return String::new();
    };

    let is_done = matches!(outcome.status, Status::Applied | Status::OutputsFailed);
    let counts = summary::counts(planned, |words| {
        if is_done {
            words.done.to_owned()
        } else {
            format!("to {}", words.verb)
        }
    });

    let parts = [
        counts.or_else(|| planned.has_changes.then(|| "outputs only".to_owned())),
        (!planned.drift.is_empty()).then(|| format!("{} drifted", planned.drift.len())),
        (!planned.failed_checks.is_empty()).then(|| "a check fails".to_owned()),
        (!planned.assumed_inputs.is_empty()).then(|| "on default inputs".to_owned()),
        (!planned.pending_inputs.is_empty()).then(|| "an input is about to change".to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn heading(stack: &str) -> String {
    format!("{}\n", style(format!("== {stack} ==")).bold())
}
