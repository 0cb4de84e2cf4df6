//! A plan, as text for a terminal.

use std::collections::BTreeMap;

use console::style;
use tfbox::{Action, AttributeChange, Change, Plan, Shown};

use super::{ActionWords, aligned, value, visible};

const INDENT: &str = "      ";

pub fn describe(plan: &Plan) -> String {
    let mut text = changes(plan);
    for proviso in provisos(plan) {
        text += &format!("{}\n", style(proviso).yellow());
    }
    text
}

/// Returns the reasons why an apply would not do just this. Input names are identifiers, so they
/// need no escaping.
pub fn provisos(plan: &Plan) -> Vec<String> {
    let mut provisos = Vec::new();
    if !plan.assumed_inputs.is_empty() {
        let names = plan.assumed_inputs.join("`, `");
        provisos.push(format!(
            "This plan cannot be applied: defaults stand in for `{names}`."
        ));
    }
    if !plan.pending_inputs.is_empty() {
        let names = plan.pending_inputs.join("`, `");
        provisos.push(format!(
            "The input `{names}` is about to change, so an apply may do more than this plan shows."
        ));
    }
    provisos
}

fn changes(plan: &Plan) -> String {
    if !plan.has_changes && !plan.pending_inputs.is_empty() {
        return format!("{}\n", style("Nothing to do on the present inputs.").bold());
    } else if !plan.has_changes {
        return format!("{}\n", style("No changes.").green().bold());
    }

    let mut text = String::from("\n");
    for change in &plan.changes {
        let rows: Vec<_> = change
            .attributes
            .iter()
            .map(|attribute| row(change.action, attribute))
            .collect();
        text += &format!("{}\n{}\n", heading(change), aligned(INDENT, &rows));
    }
    for address in &plan.invocations {
        text += &format!(
            "{} {} will be invoked\n\n",
            style("  !").magenta(),
            style(visible(address)).bold()
        );
    }

    if !plan.output_changes.is_empty() {
        text += "Changes to outputs:\n";
        for output in &plan.output_changes {
            let mut rows: Vec<_> = output
                .attributes
                .iter()
                .map(|attribute| row(output.action, attribute))
                .collect();
            if rows.is_empty() {
                rows.push((visible(&output.name), "(the same value)".to_owned()));
            }
            text += &aligned(&format!("{} ", sign(output.action)), &rows);
        }
        text += "\n";
    }

    let counts = counts(plan, |words| format!("to {}", words.verb));
    text + &format!(
        "{} {}.\n",
        style("Plan:").bold(),
        counts.as_deref().unwrap_or("no resource changes")
    )
}

/// What changed outside Terraform, and then what an apply would do about it.
pub fn drift(plan: &Plan) -> String {
    if plan.drift.is_empty() {
        return format!("{}\n{}", style("No drift.").green().bold(), describe(plan));
    }

    let mut text = format!("\n{}\n\n", style("Changed outside Terraform:").bold());
    for change in &plan.drift {
        let address = style(visible(&change.address)).bold();
        let done = ActionWords::for_action(change.action).done;
        let rows: Vec<_> = change
            .attributes
            .iter()
            .filter(|_| change.action == Action::Update)
            .map(|attribute| row(change.action, attribute))
            .collect();
        text += &format!(
            "{} {address} was {done}\n{}\n",
            sign(change.action),
            aligned(INDENT, &rows)
        );
    }
    format!(
        "{text}{}\n{}",
        style("An apply would do this:").bold(),
        describe(plan)
    )
}

/// The closing line, for once `plan` has been applied.
pub fn applied(plan: &Plan) -> String {
    let counts = counts(plan, |words| words.done.to_owned());
    format!(
        "\n{} {}.\n",
        style("Applied:").green().bold(),
        counts.as_deref().unwrap_or("no resource changed")
    )
}

/// Counts the changes by action, as in "2 to create, 1 to delete". Returns `None` if no resource
/// changes.
pub fn counts(plan: &Plan, phrase: impl Fn(ActionWords) -> String) -> Option<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for change in &plan.changes {
        *counts.entry(change.action).or_default() += 1;
    }

    let parts: Vec<_> = counts
        .into_iter()
        .map(|(action, count)| format!("{count} {}", phrase(ActionWords::for_action(action))))
        .collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn sign(action: Action) -> String {
    let words = ActionWords::for_action(action);
    style(format!("{:>3}", words.sign))
        .fg(words.color)
        .to_string()
}

fn heading(change: &Change) -> String {
    let notes = [
        change
            .previous_address
            .as_ref()
            .map(|previous| format!("from {}", visible(previous))),
        (change.importing && change.action != Action::Import).then(|| "imported first".to_owned()),
        (change.action == Action::Replace && change.actions[0] == "create")
            .then(|| "the new one first".to_owned()),
        (change.action == Action::Replace
            && change.actions.iter().any(|action| action == "forget"))
        .then(|| "the old one is forgotten, not deleted".to_owned()),
        change.deposed.as_ref().map(|key| {
            format!("the deposed object {}", visible(key))
                .trim_end()
                .to_owned()
        }),
        change
            .action_reason
            .as_ref()
            .map(|reason| visible(&reason.replace('_', " "))),
    ];
    let notes: String = notes
        .into_iter()
        .flatten()
        .map(|note| format!(" ({note})"))
        .collect();

    let address = style(visible(&change.address)).bold();
    let done = ActionWords::for_action(change.action).done;
    format!(
        "{} {address} will be {done}{}",
        sign(change.action),
        style(notes).dim()
    )
}

fn row(action: Action, attribute: &AttributeChange) -> (String, String) {
    let AttributeChange {
        path,
        before,
        after,
        forces_replacement,
        ..
    } = attribute;
    let forcing = if *forces_replacement {
        style("  # forces replacement").red().to_string()
    } else {
        String::new()
    };

    let text = match (lines(before), lines(after)) {
        (Some(old), Some(new)) if old.len().max(new.len()) > 1 => {
            format!("(text){forcing}{}", line_diff(&old, &new))
        }
        _ => match action {
            Action::Create | Action::Read => shown(after),
            Action::Delete => shown(before),
            _ => format!("{} -> {}{forcing}", shown(before), shown(after)),
        },
    };
    (visible(path), text)
}

fn shown(side: &Shown) -> String {
    match side {
        Shown::Known(json) => value(Some(json)),
        Shown::Absent => "null".to_owned(),
        Shown::Unknown => style("(known after apply)").dim().to_string(),
        _ => value(None),
    }
}

/// Returns the lines of a string, no lines for an absent value, and `None` for anything else.
fn lines(side: &Shown) -> Option<Vec<String>> {
    match side {
        Shown::Absent => Some(Vec::new()),
        Shown::Known(json) if json.as_str().starts_with('"') => {
            Some(json.to_text().split('\n').map(visible).collect())
        }
        _ => None,
    }
}

/// Shows all that lies between the lines with which both sides begin and end, with a few of those
/// lines as context.
fn line_diff(old: &[String], new: &[String]) -> String {
    const CONTEXT: usize = 2;
    let head = old
        .iter()
        .zip(new)
        .take_while(|(old, new)| old == new)
        .count();
    let tail = old[head..]
        .iter()
        .rev()
        .zip(new[head..].iter().rev())
        .take_while(|(old, new)| old == new)
        .count();
    let old_end = old.len() - tail;
    let new_end = new.len() - tail;

    let parts = [
        (style(" "), &old[head.saturating_sub(CONTEXT)..head]),
        (style("-").red(), &old[head..old_end]),
        (style("+").green(), &new[head..new_end]),
        (style(" "), &old[old_end..old_end + tail.min(CONTEXT)]),
    ];
    parts
        .iter()
        .flat_map(|(mark, lines)| {
            lines
                .iter()
                .map(move |line| format!("\n{INDENT}  {mark} {line}"))
        })
        .collect()
}
