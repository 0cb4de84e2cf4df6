//! A review's findings.

use console::style;
use tfbox::present::summary::verdict;
use tfbox::{FindingSeverity, Review};

use super::visible;

/// Lists the findings and the verdict. The text is empty if no step reviewed the plan.
pub fn describe(review: &Review) -> String {
    if review.steps.is_empty() {
        return String::new();
    }

    let mut text = String::from("\n");
    for finding in &review.findings {
        let label = match finding.severity {
            FindingSeverity::Deny => style("deny").red(),
            FindingSeverity::Warn => style("warn").yellow(),
            FindingSeverity::Note => style("note").cyan(),
        };
        let address = finding
            .address
            .as_ref()
            .map(|address| format!(" {}:", style(visible(address)).bold()))
            .unwrap_or_default();
        let help = finding
            .help
            .as_ref()
            .map(|help| format!("\nhelp: {help}"))
            .unwrap_or_default();
        let reason = format!("{}{help}", finding.message).replace('\n', "\n       ");
        text += &format!("  {} [{}]{address} {reason}\n", label.bold(), finding.step);
    }

    let title = if review.is_denied() {
        style("Review:").red()
    } else {
        style("Review:").green()
    };
    text + &format!("{} {}.\n", title.bold(), verdict(review))
}
