//! What `doctor` found.

use console::style;
use tfbox::{Check, CheckStatus};

pub fn describe(checks: &[Check]) -> String {
    let describe_one = |check: &Check| {
        let status = match check.status {
            CheckStatus::Ok => style("ok     ").green(),
            CheckStatus::Warning => style("warning").yellow(),
            _ => style("failed ").red(),
        };
        let help = check
            .help
            .as_ref()
            .map(|help| format!("\nhelp: {help}"))
            .unwrap_or_default();
        let text = format!("{}: {}{help}", check.subject, check.message);
        format!("{status} {}\n", text.replace('\n', "\n        "))
    };
    checks.iter().map(describe_one).collect()
}
