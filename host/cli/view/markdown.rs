//! The Markdown of one stack's report, and of a run of many stacks.

use tfbox::Plan;
pub use tfbox::present::markdown::Report;
use tfbox::present::markdown::{self, MAX_BYTES, Values, code};
use tfbox::repository::{Outcome, Status};

use super::stacks;
use crate::flags::Layout;

/// A stack's section is left out where less than this is left for it.
const MIN_SECTION_BYTES: usize = 4000;

pub fn describe(report: Report<'_>, layout: Layout) -> String {
    within(report, layout, MAX_BYTES)
}

/// A table, and then what each stack has to tell, as far as there is room.
pub fn stacks(outcomes: &[Outcome], layout: Layout) -> String {
    let mut text = table(outcomes);
    let mut notable: Vec<_> = outcomes
        .iter()
        .filter(|outcome| is_notable(outcome))
        .collect();
    notable.sort_by_key(|outcome| std::cmp::Reverse(outcome.status));

    for (index, outcome) in notable.iter().enumerate() {
        let heading = format!("\n## {}\n\n", code(&outcome.stack));
        let left = notable.len() - index;
        let room = MAX_BYTES.saturating_sub(text.len() + heading.len());
        if room < MIN_SECTION_BYTES {
            return text + &format!("\nThere is no room for {left} more.\n");
        }

        let report = Report {
            plan: outcome.plan.as_ref(),
            review: outcome.review.as_ref(),
            error: outcome.error.as_ref(),
        };
        text += &(heading + &within(report, layout, (room / left).max(MIN_SECTION_BYTES)));
    }
    text
}

fn table(outcomes: &[Outcome]) -> String {
    let mut text = "| Stack | Result | Changes |\n|---|---|---|\n".to_owned();
    let row = |outcome: &Outcome| {
        let stack = code(&outcome.stack).replace('|', "\\|");
        let (result, _) = stacks::words(outcome.status);
        let emphasis = if outcome.status > Status::Skipped {
            "**"
        } else {
            ""
        };
        format!(
            "| {stack} | {emphasis}{result}{emphasis} | {} |\n",
            stacks::changes(outcome)
        )
    };

    // Should the table be cut, the worst results stay.
    let mut rows: Vec<_> = outcomes
        .iter()
        .map(|outcome| (outcome.status, row(outcome)))
        .collect();
    if rows.iter().map(|(_, row)| row.len()).sum::<usize>() > MAX_BYTES / 2 {
        rows.sort_by_key(|&(status, _)| std::cmp::Reverse(status));
    }
    for (index, (_, row)) in rows.iter().enumerate() {
        if text.len() > MAX_BYTES / 2 {
            return text + &format!("| and {} more | | |\n", rows.len() - index);
        }
        text += row;
    }
    text
}

fn is_notable(outcome: &Outcome) -> bool {
    let has_remarks = |plan: &Plan| {
        !(plan.drift.is_empty() && plan.failed_checks.is_empty() && plan.warnings.is_empty())
    };
    !matches!(outcome.status, Status::Unchanged | Status::Skipped)
        || outcome.plan.as_ref().is_some_and(has_remarks)
}

fn within(report: Report<'_>, layout: Layout, room: usize) -> String {
    let values = match layout {
        Layout::MarkdownValues => Values::Shown,
        Layout::MarkdownNames => Values::LeftOut,
        Layout::Text | Layout::Markdown => Values::IfSafe,
    };
    markdown::describe(report, values, room)
}
