//! Warnings, errors and logs. All go to standard error.

use console::{StyledObject, style};
use tfbox::{Diagnostic, LogLevel, Severity};

pub fn error(message: &str, help: Option<&str>) -> String {
    let help = help.map(|help| labelled(style("help").cyan(), help));
    labelled(style("error").red(), message) + &help.unwrap_or_default()
}

pub fn warning(summary: &str, detail: Option<&str>) -> String {
    labelled(
        style("warning").yellow(),
        &detail.map_or(summary.to_owned(), |detail| format!("{summary}\n{detail}")),
    )
}

pub fn diagnostic(diagnostic: &Diagnostic) -> String {
    let label = if diagnostic.severity == Severity::Error {
        style("error").red()
    } else {
        style("warning").yellow()
    };

    let parts = [
        ("with ", &diagnostic.address),
        ("at ", &diagnostic.location),
        ("| ", &diagnostic.code),
        ("", &diagnostic.detail),
    ];
    let lines = parts.into_iter().flat_map(|(lead, text)| {
        text.iter()
            .flat_map(|text| text.lines())
            .map(move |line| format!("\n{lead}{line}"))
    });
    labelled(
        label,
        &(diagnostic.summary.clone() + &lines.collect::<String>()),
    )
}

/// Every line names its source, so that none can pass for tfbox's own.
pub fn logged(source: &str, level: LogLevel, message: &str) -> String {
    let label = if level == LogLevel::Warn {
        style(source).yellow()
    } else {
        style(source).dim()
    }
    .for_stderr();
    message
        .lines()
        .map(|line| format!("{label} | {line}\n"))
        .collect()
}

fn labelled(label: StyledObject<&str>, text: &str) -> String {
    format!(
        "{}: {}\n",
        label.bold().for_stderr(),
        text.replace('\n', "\n  ")
    )
}
