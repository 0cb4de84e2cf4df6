//! A plan and its review, for a pull request. It has no values, since more people can read a pull
//! request than the state. All text that users or steps chose is in code spans.

use tfbox::repository::{Outcome, Status};
use tfbox::{Action, Change, FindingSeverity, Plan, Review};

use super::{ActionWords, plan, review, stacks, visible};

/// The limit on each of the three lists. GitHub takes 65,536 characters in a comment.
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
    for proviso in plan::provisos(plan) {
        text += &format!("**{proviso}**\n\n");
    }

    if !review.steps.is_empty() {
        text += &list(
            &format!("Review: {}", review::verdict(review)),
            finding_items(review),
        );
    }
    if plan.has_changes {
        text += &list("Changes", change_items(plan));
    }
    if !plan.drift.is_empty() {
        let items = plan
            .drift
            .iter()
            .map(|drifted| change(ActionWords::for_action(drifted.action).done, drifted));
        text += &list("Changed outside Terraform", items.collect());
    }
    text.trim_end().to_owned() + "\n"
}

fn finding_items(review: &Review) -> Vec<String> {
    let mut findings: Vec<_> = review.findings.iter().collect();
    findings.sort_by_key(|finding| finding.severity);

    let items = findings.into_iter().map(|finding| {
        let label = match finding.severity {
            FindingSeverity::Deny => "**Deny**",
            FindingSeverity::Warn => "**Warn**",
            FindingSeverity::Note => "Note",
        };
        let address = match &finding.address {
            Some(address) => format!(" on {}", code(address)),
            None => String::new(),
        };
        format!(
            "{label} by {}{address}: {}",
            code(&finding.step),
            code(&finding.message)
        )
    });
    items.collect()
}

fn change_items(plan: &Plan) -> Vec<String> {
    // What cannot be undone comes first, should the list be cut.
    let mut changes: Vec<_> = plan.changes.iter().collect();
    changes.sort_by_key(|change| !matches!(change.action, Action::Delete | Action::Replace));

    let resources = changes
        .into_iter()
        .map(|planned| change(ActionWords::for_action(planned.action).verb, planned));
    let invocations = plan
        .invocations
        .iter()
        .map(|address| format!("invoke {}", code(address)));
    let outputs = plan.output_changes.iter().map(|output| {
        let verb = ActionWords::for_action(output.action).verb;
        format!("{verb} output {}", code(&output.name))
    });
    resources.chain(invocations).chain(outputs).collect()
}

/// A table, and then what each stack has to tell, as far as there is room.
pub fn stacks(outcomes: &[Outcome]) -> String {
    let mut text = "| Stack | Result | Changes |\n|---|---|---|\n".to_owned();
    for outcome in outcomes {
        let stack = code(&outcome.stack).replace('|', "\\|");
        let (result, _) = stacks::words(outcome.status);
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

    let mut notable: Vec<_> = outcomes
        .iter()
        .filter(|outcome| !matches!(outcome.status, Status::Unchanged | Status::Skipped))
        .collect();
    notable.sort_by_key(|outcome| std::cmp::Reverse(outcome.status));
    for (index, outcome) in notable.iter().enumerate() {
        let Outcome {
            stack,
            plan,
            review,
            error,
            ..
        } = outcome;
        let plan = plan
            .as_ref()
            .map(|plan| describe(plan, review.as_ref().unwrap_or(&Review::default())));
        let error = error
            .as_ref()
            .map(|error| format!("{}\n", code(&error.to_string())));
        let section = format!(
            "\n## {}\n\n{}",
            code(stack),
            error.into_iter().chain(plan).collect::<Vec<_>>().join("\n")
        );
        if text.len() + section.len() > 3 * MAX_LIST_BYTES {
            return text + &format!("\nThere is no room for {} more.\n", notable.len() - index);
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
        .map(|previous| format!(" from {}", code(previous)))
        .unwrap_or_default();

    let mut names: Vec<_> = change
        .attributes
        .iter()
        .filter_map(|attribute| attribute.path.split(['.', '[']).next())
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

/// Returns `text` as a code span on one line, between more backticks than it has in a row.
fn code(text: &str) -> String {
    let (kept, cut) = text.split_at(
        text.char_indices()
            .nth(MAX_TEXT_CHARS)
            .map_or(text.len(), |(at, _)| at),
    );
    let line = visible(&kept.replace('\n', " ")) + if cut.is_empty() { "" } else { "..." };

    let fence = "`".repeat(
        1 + line
            .split(|character| character != '`')
            .map(str::len)
            .max()
            .unwrap_or(0),
    );
    let pad = if fence.len() > 1 || line.is_empty() {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{line}{pad}{fence}")
}
