//! A plan, as text for a terminal.

use console::{Color, style};
use tfbox::present::edits::{self, Line};
use tfbox::present::{ActionWords, summary};
use tfbox::{Action, Change, Edit, EditKind, Plan};

use super::{messages, visible};

const INDENT: &str = "      ";

/// What has drifted, and what an apply would do.
pub fn describe(plan: &Plan) -> String {
    let mut text = drifted(plan) + &changes(plan);
    for check in &plan.failed_checks {
        let label = style("Failed check:").yellow().bold();
        let lines = check.messages.iter().flat_map(|message| message.lines());
        let messages: String = lines.map(|line| format!("  {line}\n")).collect();
        text += &format!("{label} {}\n{messages}", visible(&check.address));
    }
    for proviso in summary::provisos(plan) {
        text += &format!("{}\n", style(proviso).yellow());
    }
    text
}

/// As [`describe`], and it says so if nothing has drifted.
pub fn drift(plan: &Plan) -> String {
    if plan.drift.is_empty() {
        let lead = if plan.has_changes {
            would_do()
        } else {
            String::new()
        };
        format!(
            "{}\n{lead}{}",
            style("No drift.").green().bold(),
            describe(plan)
        )
    } else {
        describe(plan)
    }
}

/// The CLI's warnings, for whoever was not there when the plan was made.
pub fn warnings(plan: &Plan) -> String {
    plan.warnings.iter().map(messages::diagnostic).collect()
}

/// The closing line, for once `plan` has been applied.
pub fn applied(plan: &Plan) -> String {
    let counts = summary::counts(plan, |words| words.done.to_owned());
    format!(
        "\n{} {}.\n",
        style("Applied:").green().bold(),
        counts.as_deref().unwrap_or("no resource changed")
    )
}

fn drifted(plan: &Plan) -> String {
    if plan.drift.is_empty() {
        return String::new();
    }

    let mut text = format!("\n{}\n\n", style("Changed outside Terraform:").bold());
    for change in &plan.drift {
        let address = style(visible(&change.address)).bold();
        let done = ActionWords::for_action(change.action).done;
        let values = match change.action {
            Action::Update => values(&change.edits, INDENT, true),
            _ => String::new(),
        };
        text += &format!("{} {address} was {done}\n{values}\n", sign(change.action));
    }
    text + &would_do()
}

fn would_do() -> String {
    format!("{}\n", style("An apply would do this:").bold())
}

fn changes(plan: &Plan) -> String {
    if !plan.has_changes && !plan.pending_inputs.is_empty() {
        return format!("{}\n", style("Nothing to do on the present inputs.").bold());
    } else if !plan.has_changes && !plan.errored {
        return format!("{}\n", style("No changes.").green().bold());
    }

    let mut text = String::from("\n");
    for change in &plan.changes {
        // The heading has the sign of values that all come, or all go.
        let has_signs = !matches!(
            change.action,
            Action::Create | Action::Read | Action::Delete
        );
        text += &format!(
            "{}{}\n",
            heading(change),
            values(&change.edits, INDENT, has_signs)
        );
    }
    for address in &plan.invocations {
        text += &format!(
            "{} {} will be invoked\n\n",
            style("  !").magenta(),
            style(visible(address)).bold()
        );
    }

    if !plan.output_changes.is_empty() {
        let edits: Vec<_> = plan
            .output_changes
            .iter()
            .flat_map(|output| output.edits.clone())
            .collect();
        text += &format!("Changes to outputs:\n{}", values(&edits, "  ", true));
        for output in plan
            .output_changes
            .iter()
            .filter(|output| output.edits.is_empty())
        {
            text += &format!(
                "{} {} = (the same value)\n",
                sign(output.action),
                visible(&output.name)
            );
        }
        text += "\n";
    }

    let counts = summary::counts(plan, |words| format!("to {}", words.verb));
    text + &format!(
        "{} {}.\n",
        style("Plan:").bold(),
        counts.as_deref().unwrap_or("no resource changes")
    )
}

fn sign(action: Action) -> String {
    let color = match action {
        Action::Create => Color::Green,
        Action::Update => Color::Yellow,
        Action::Read | Action::Import | Action::Move => Color::Cyan,
        Action::Forget => Color::Magenta,
        _ => Color::Red,
    };
    style(format!("{:>3}", ActionWords::for_action(action).sign))
        .fg(color)
        .to_string()
}

fn heading(change: &Change) -> String {
    let address = style(visible(&change.address)).bold();
    let done = ActionWords::for_action(change.action).done;
    let mut text = format!("{} {address} will be {done}\n", sign(change.action));
    for remark in summary::remarks(change, &|text| visible(text)) {
        text += &format!("{INDENT}{}\n", style(format!("# {remark}")).dim());
    }
    text
}

fn values(edits: &[Edit], indent: &str, has_signs: bool) -> String {
    let print = |line: Line| {
        let sign = style(line.sign());
        let sign = match line.kind {
            _ if !has_signs => String::new(),
            EditKind::Added => format!("{} ", sign.green()),
            EditKind::Removed => format!("{} ", sign.red()),
            EditKind::Changed => format!("{} ", sign.yellow()),
            EditKind::Kept => "  ".to_owned(),
        };
        let mut text = format!("{indent}{}{sign}", "    ".repeat(line.depth));
        if line.kind == EditKind::Kept {
            text += &style(&line.text).dim().to_string();
        } else {
            text += &line.text;
        }

        if line.forces_replacement {
            text += &style("  # forces replacement").red().to_string();
        }
        if let Some(note) = &line.note {
            text += &style(format!("  # {note}")).dim().to_string();
        }
        text + "\n"
    };
    edits::lines(edits).into_iter().map(print).collect()
}
