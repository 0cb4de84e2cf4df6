//! Runs the command that prints a secret.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, Command};
use tokio::time::timeout;

use super::Secrets;
use crate::os::{Environment, Terminal, disk};

/// A command has this long, which is enough for a person to unlock a key.
const TIME: Duration = Duration::from_secs(300);

/// A command that stops within a line of standard error for this long is asking a question.
const PAUSE: Duration = Duration::from_millis(100);

pub(super) fn find(
    environment: &Environment,
    words: &[String],
    dir: &Path,
) -> Result<PathBuf, String> {
    environment
        .find_program(&words[0], dir)
        .ok_or_else(|| "there is no such program".to_owned())
}

/// Returns the command's output. The command stays in our process group and has `terminal` to itself,
/// since agents and key stores know a user by the terminal.
pub(super) async fn run(
    environment: &Environment,
    terminal: Option<&Terminal>,
    words: &[String],
    dir: &Path,
    secrets: &Secrets,
    max_bytes: u64,
) -> Result<Vec<u8>, String> {
    let program = find(environment, words, dir)?;
    let (_turn, stdin) = match terminal {
        Some(terminal) => {
            let device = terminal.device().try_clone();
            let device = device.map_err(|cause| cause.to_string())?;
            (Some(terminal.take_turn().await), device.into())
        }
        None => (None, Stdio::null()),
    };

    let mut command = Command::from(environment.command(program));
    command
        .args(&words[1..])
        .current_dir(dir)
        .kill_on_drop(true);
    command
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());

    let mut child = command.spawn().map_err(|cause| cause.to_string())?;
    let stdout = disk::drain(child.stdout.take(), max_bytes);
    let stderr = child.stderr.take();
    let stderr = async {
        match (stderr, terminal) {
            (Some(stderr), Some(terminal)) => {
                show_questions(stderr, terminal, secrets, max_bytes).await
            }
            (stderr, _) => disk::drain(stderr, max_bytes).await,
        }
    };
    let all = async { tokio::try_join!(stdout, stderr, child.wait()) };
    let (stdout, stderr, status) = timeout(TIME, all)
        .await
        .map_err(|_| format!("it took longer than {}", humantime::format_duration(TIME)))?
        .map_err(|cause| cause.to_string())?;

    if status.success() {
        return Ok(stdout);
    }

    // The command may have printed the value before it failed, and quoted it in its complaint.
    secrets
        .add_text(&String::from_utf8_lossy(&stdout))
        .map_err(|error| error.to_string())?;
    Err(format!("{status}\n{}", String::from_utf8_lossy(&stderr))
        .trim_end()
        .to_owned())
}

/// Shows each question with the lines that lead to it, and returns what came after the last one. That
/// rest could hold the secret, which cannot be masked before the command has ended.
async fn show_questions(
    stderr: ChildStderr,
    terminal: &Terminal,
    secrets: &Secrets,
    max_bytes: u64,
) -> io::Result<Vec<u8>> {
    let mut stderr = stderr.take(max_bytes + 1);
    let mut unshown = Vec::new();
    let mut has_asked = false;
    loop {
        match timeout(PAUSE, stderr.read_buf(&mut unshown)).await {
            Ok(read) => {
                if read? == 0 {
                    break;
                }
                // With echo off, the command itself ends the line of the answer.
                if std::mem::take(&mut has_asked) && unshown.starts_with(b"\n") {
                    terminal.device().write_all(&[unshown.remove(0)])?;
                }
            }
            Err(_) if unshown.last().is_some_and(|last| *last != b'\n') => {
                let question = std::mem::take(&mut unshown);
                let question = secrets.clean(&String::from_utf8_lossy(&question));
                terminal.device().write_all(question.as_bytes())?;
                has_asked = true;
            }
            Err(_) => {}
        }
    }

    if stderr.limit() == 0 {
        return Err(io::Error::other("it printed too much on standard error"));
    }
    Ok(unshown)
}
