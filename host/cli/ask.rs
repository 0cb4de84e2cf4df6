//! The question before an apply.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use console::style;
use tfbox::Control;

use crate::{stop, streams};

pub fn is_possible() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Fails unless the answer is `yes`.
pub async fn confirm(question: &str, control: &Control) -> Result<()> {
    streams::stderr(&format!("\n{} Type yes to go on: ", style(question).for_stderr().bold()));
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
