//! The question before an apply.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use console::style;
use tfbox::{Control, Plan, Review};

use crate::{stop, streams, view};

pub fn is_possible() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Shows the plan on standard error unless it is on the terminal already, since nobody should
/// approve what they have not seen. `was_printed` says that it went to standard output.
pub fn show_unless_seen(plan: &Plan, review: &Review, was_printed: bool) {
    if !was_printed || !io::stdout().is_terminal() {
        streams::stderr(&(view::plan::describe(plan) + &view::review::describe(review)));
    }
}

/// Fails unless the answer is `yes`.
pub async fn confirm(question: &str, control: &Control) -> Result<()> {
    streams::stderr(&format!(
        "\n{} Type yes to go on: ",
        style(question).for_stderr().bold()
    ));

    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next());
    tokio::select! {
        biased;
        () = control.stopped() => {
            streams::stderr("\n");
            bail!("the run was stopped {}; nothing was applied", stop::reason().unwrap_or_default())
        }
        answer = answer => match answer? {
            Some(Ok(line)) if line.trim().eq_ignore_ascii_case("yes") => Ok(()),
            _ => bail!("the answer was not `yes`; nothing was applied"),
        },
    }
}
