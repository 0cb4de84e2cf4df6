//! A plan and its review, for a pull request. It has no values, since more people can read a pull
//! request than the state. All text that users or steps chose is in code spans.

use tfbox::repository::{Outcome, Status};
use tfbox::{Action, Change, FindingSeverity, Plan, Review};

use super::{Words, plan, review, stacks, visible};

/// For each of the three lists. GitHub takes 65,536 characters in a comment.
const MAX_LIST_BYTES: usize = 20_000;
const MAX_TEXT_CHARS: usize = 1000;

pub fn describe(plan: &Plan, review: &Review) -> String {
    let counts = plan::counts(plan, |words| format!("to {}", words.verb));
    let otherwise = match (plan.has_changes, plan.pending_inputs.is_empty()) {
        (true, _) => "no resource changes",
        (false, true) => "no changes",
        (false, false) => "nothing to do on the present inputs",
    };
    let mut text = format!("### Plan: {}\n\n", counts.as_deref().unwrap_or(otherwise));
    text.extend(plan::provisos(plan).map(|it| format!("**{it}**\n\n")));
    if !review.steps.is_empty() {
        let mut findings: Vec<_> = review.findings.iter().collect();
        findings.sort_by_key(|finding| finding.severity);
        let items = findings.into_iter().map(|finding| {
            let label = match finding.severity {
                FindingSeverity::Deny => "**Deny**",
                FindingSeverity::Warn => "**Warn**",
                FindingSeverity::Note => "Note",
            };
            let address = finding
                .address
                .as_ref()
                .map(|it| format!(" on {}", code(it)))
                .unwrap_or_default();
            format!(
                "{label} by {}{address}: {}",
                code(&finding.step),
                code(&finding.message)
            )
        });
        text += &list(
            &format!("Review: {}", review::verdict(review)),
            items.collect(),
        );
    }
    // What cannot be undone comes first, should the list be cut.
    let mut changes: Vec<_> = plan.changes.iter().collect();
    changes.sort_by_key(|change| !matches!(change.action, Action::Delete | Action::Replace));
    let outputs = plan
        .output_changes
        .iter()
        .map(|it| format!("{} output {}", Words::of(it.action).verb, code(&it.name)));
    let invocations = plan
        .invocations
        .iter()
        .map(|address| format!("invoke {}", code(address)));
    if plan.has_changes {
        text += &list(
            "Changes",
            changes
                .into_iter()
                .map(|it| change(Words::of(it.action).verb, it))
                .chain(invocations)
                .chain(outputs)
                .collect(),
        );
    }
    if !plan.drift.is_empty() {
        text += &list(
            "Changed outside Terraform",
            plan.drift
                .iter()
                .map(|it| change(Words::of(it.action).done, it))
                .collect(),
        );
    }
    text.trim_end().to_owned() + "\n"
}

/// A table, and then what each stack has to tell, as far as there is room.
pub fn stacks(outcomes: &[Outcome]) -> String {
    let mut text = "| Stack | Result | Changes |\n|---|---|---|\n".to_owned();
    for outcome in outcomes {
        let (stack, (result, _)) = (
            code(&outcome.stack).replace('|', "\\|"),
            stacks::words(outcome.status),
        );
        let emphasis = if outcome.status > Status::Skipped {
            "**"
        } else {
            ""
        };
        text += &format!(
            "| {stack} | {emphasis}{result}{emphasis} | {} |\n",
            stacks::changes(outcome)
        );
    }
    let mut told: Vec<_> = outcomes
        .iter()
        .filter(|it| !matches!(it.status, Status::Unchanged | Status::Skipped))
        .collect();
    told.sort_by_key(|it| std::cmp::Reverse(it.status));
    for (
        index,
        Outcome {
            stack,
            plan,
            review,
            error,
            ..
        },
    ) in told.iter().enumerate()
    {
        let plan = plan
            .as_ref()
            .map(|it| describe(it, review.as_ref().unwrap_or(&Review::default())));
        let error = error
            .as_ref()
            .map(|it| format!("{}\n", code(&it.to_string())));
        let section = format!(
            "\n## {}\n\n{}",
            code(stack),
            Vec::from_iter(error.into_iter().chain(plan)).join("\n")
        );
        if text.len() + section.len() > 3 * MAX_LIST_BYTES {
            return text + &format!("\nThere is no room for {} more.\n", told.len() - index);
        }
        text += &section;
    }
    text
}

fn change(verb: &str, change: &Change) -> String {
    let address = code(&change.address);
    let from = change
        .previous_address
        .as_ref()
        .map(|it| format!(" from {}", code(it)))
        .unwrap_or_default();
    let mut names: Vec<_> = change
        .attributes
        .iter()
        .filter_map(|it| it.path.split(['.', '[']).next())
        .collect();
    names.dedup();
    let names = match change.action {
        Action::Update | Action::Replace if !names.is_empty() => {
            format!(": {}", code(&names.join(", ")))
        }
        _ => String::new(),
    };
    let emphasis = if matches!(change.action, Action::Delete | Action::Replace) {
        "**"
    } else {
        ""
    };
    format!("{emphasis}{verb}{emphasis} {address}{from}{names}")
}

fn list(title: &str, items: Vec<String>) -> String {
    let mut text = format!("#### {title}\n\n");
    for (index, item) in items.iter().enumerate() {
        if text.len() + item.len() > MAX_LIST_BYTES {
            return text + &format!("- and {} more\n\n", items.len() - index);
        }
        text += &format!("- {item}\n");
    }
    text + if items.is_empty() { "" } else { "\n" }
}

/// One line, between more backticks than it has in a row.
fn code(text: &str) -> String {
    let (kept, cut) = text.split_at(
        text.char_indices()
            .nth(MAX_TEXT_CHARS)
            .map_or(text.len(), |(at, _)| at),
    );
    let line = visible(&kept.replace('\n', " ")) + if cut.is_empty() { "" } else { "..." };
    let fence = "`".repeat(1 + line.split(|it| it != '`').map(str::len).max().unwrap_or(0));
    let pad = if fence.len() > 1 || line.is_empty() {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{line}{pad}{fence}")
}
