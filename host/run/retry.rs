//! `[retry]`: decides whether an error passes by itself, and waits before the next attempt.

use crate::config::Retry;
use crate::control::Reporter;
use crate::report::Result;
use crate::{Error, ErrorKind, Stack};

/// The attempts at one stage of a run.
pub(super) struct Attempts {
    retry: Retry,
    reporter: Reporter,
    made: u64,
}

impl Attempts {
    pub fn new(stack: &Stack, reporter: &Reporter) -> Self {
        Self {
            retry: stack.retry.clone(),
            reporter: reporter.clone(),
            made: 0,
        }
    }

    /// Waits for the next attempt after one that has ended with `error`. Fails with that if there is none.
    pub async fn wait_after(&mut self, error: Error) -> Result<()> {
        self.made += 1;
        let Retry {
            attempts, delay, ..
        } = self.retry;
        if self.made >= attempts || !self.is_transient(&error) {
            return Err(error);
        }

        let detail = format!(
            "trying again in {}: attempt {} of {attempts}",
            humantime::format_duration(delay),
            self.made + 1
        );
        self.reporter.warn(error.to_string(), detail);
        self.reporter
            .control
            .unless_stopped(tokio::time::sleep(delay))
            .await
            .map_err(|_| error)
    }

    /// Whether each of the CLI's errors is one that the stack has named.
    fn is_transient(&self, error: &Error) -> bool {
        let is_clis = matches!(error.kind(), ErrorKind::Cli | ErrorKind::StateLocked { .. });
        let errors = each_error(error.cli_errors().unwrap_or_default());
        is_clis
            && !errors.is_empty()
            && errors
                .iter()
                .all(|text| self.retry.on.iter().any(|pattern| pattern.is_match(text)))
    }
}

/// Each error in what the CLI printed, on one line, and less the code and values that it quotes.
pub(crate) fn each_error(printed: &str) -> Vec<String> {
    let mut errors: Vec<String> = Vec::new();
    let mut is_error = false;
    let mut is_in_values = false;
    for line in printed
        .lines()
        .map(|line| line.trim_start_matches(['│', ' ']))
    {
        if line.starts_with("Error: ") {
            errors.push(String::new());
            is_error = true;
        }
        is_error &= !line.starts_with("Warning: ");
        let is_numbered = line
            .split_once(": ")
            .is_some_and(|(number, _)| number.parse::<u32>().is_ok());
        is_in_values = line.starts_with('├') || (is_in_values && !line.is_empty());
        let is_code = is_numbered || is_in_values;
        if let Some(error) = errors.last_mut().filter(|_| is_error && !is_code) {
            error.extend(line.split_whitespace().flat_map(|word| [" ", word]));
        }
    }
    errors
        .iter()
        .map(|error| error.trim_start().to_owned())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_told_apart_and_unwrapped() {
        let printed = "noise\nError: one\n\n  on a.tf line 2:\n   2: x = \"reset\"\n\nconnection\nreset\n\nWarning: w\nmore\n│ Error: two\n";
        assert_eq!(
            each_error(printed),
            ["Error: one on a.tf line 2: connection reset", "Error: two"]
        );
    }
}
