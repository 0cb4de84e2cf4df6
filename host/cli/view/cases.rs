//! What `step test` found.

use std::time::Duration;

use console::style;
use similar::{ChangeTag, TextDiff};
use tfbox::authoring::{CaseReport, CaseStatus};

use super::visible;

pub fn describe(case: &CaseReport) -> String {
    let status = match case.status {
        CaseStatus::Passed => style("ok     ").green(),
        CaseStatus::Updated => style("updated").yellow(),
        CaseStatus::Failed => style("FAILED ").red().bold(),
    };

    let detail = match (&case.error, &case.expected, &case.actual) {
        (Some(error), ..) => {
            let help = error
                .help()
                .map(|help| format!("\nhelp: {help}"))
                .unwrap_or_default();
            format!("{error}{help}")
                .lines()
                .map(|line| format!("  {line}\n"))
                .collect()
        }
        (None, expected, Some(actual)) if case.status != CaseStatus::Passed => {
            let heading = match case.status {
                CaseStatus::Updated if has_begun_to_fail(case) => "it now expects the step to fail",
                _ if expected.is_some() => "- expected, + actual",
                _ => "it had no `expected` table",
            };
            format!(
                "  {}\n{}",
                style(heading).dim(),
                diff(expected.as_deref().unwrap_or_default(), actual)
            )
        }
        _ => String::new(),
    };
    format!("{status} {}\n{detail}", visible(&case.case))
}

pub fn summary(cases: &[CaseReport]) -> String {
    let count = |status| cases.iter().filter(|case| case.status == status).count();
    let updated = match count(CaseStatus::Updated) {
        0 => String::new(),
        updated => format!(", {updated} updated"),
    };
    let can_update = cases.iter().any(|case| {
        case.status == CaseStatus::Failed && case.error.is_none() && !has_begun_to_fail(case)
    });
    let hint = if can_update {
        " If the new results are right, `--update` writes them."
    } else {
        ""
    };
    format!(
        "\n{} passed{}, {} failed.{hint}\n",
        count(CaseStatus::Passed),
        updated,
        count(CaseStatus::Failed)
    )
}

/// Whether a case fails that was not expected to. That is more often a missing grant or a typo than
/// a result to keep.
fn has_begun_to_fail(case: &CaseReport) -> bool {
    let is_failure = |table: &Option<String>| {
        table
            .as_ref()
            .is_some_and(|table| table.starts_with("[expected]\nerror ="))
    };
    is_failure(&case.actual) && !is_failure(&case.expected)
}

fn diff(expected: &str, actual: &str) -> String {
    // A diff that runs out of time is still right, only longer than it need be.
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_lines(expected, actual);

    let hunk = |operations: &Vec<_>| -> String {
        let changes = operations
            .iter()
            .flat_map(|operation| diff.iter_changes(operation));
        let line = |change: similar::Change<&str>| {
            let text = style(format!(
                "{} {}",
                change.tag(),
                visible(change.value().trim_end_matches('\n'))
            ));
            let text = match change.tag() {
                ChangeTag::Delete => text.red(),
                ChangeTag::Insert => text.green(),
                ChangeTag::Equal => text,
            };
            format!("  {text}\n")
        };
        changes.map(line).collect()
    };

    diff.grouped_ops(3)
        .iter()
        .map(hunk)
        .collect::<Vec<_>>()
        .join("    ...\n")
}
