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

/// A command that prints a question and then nothing for this long is waiting for the answer.
const PAUSE: Duration = Duration::from_millis(100);

/// After this many pauses with no question, the user is told that the command has said something else.
const PAUSES_BEFORE_NOTICE: u32 = 20;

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
            let input = terminal.input().map_err(|cause| cause.to_string())?;
            (Some(terminal.take_turn().await), input)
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
                show_questions(stderr, terminal, &words[0], secrets, max_bytes).await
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

    // Ctrl-C reaches the command too, which then has no complaint, and may have printed no value to mask.
    if status.code().is_none() {
        return Err(format!("it was stopped by {status}"));
    }

    // The command may have printed the value before it failed, and quoted it in its complaint.
    let stdout = String::from_utf8_lossy(&stdout);
    secrets
        .add_text(stdout.trim_start_matches('\u{feff}'))
        .map_err(|error| error.to_string())?;

    // With `field` the secret is some part of JSON, which a failure can leave too broken to search.
    let complaint = if stdout.contains(['{', '[']) {
        "Its standard error could hold a part of the JSON that it printed. Run it yourself to see why it fails.".into()
    } else {
        String::from_utf8_lossy(&stderr)
    };
    Err(format!("{status}\n{complaint}").trim_end().to_owned())
}

/// Shows each question that `program` asks, and returns all that it has printed. The other lines could
/// hold the secret, which cannot be masked before the command has ended.
async fn show_questions(
    stderr: ChildStderr,
    terminal: &Terminal,
    program: &str,
    secrets: &Secrets,
    max_bytes: u64,
) -> io::Result<Vec<u8>> {
    let show = |text: &str| terminal.device().write_all(secrets.clean(text).as_bytes());
    let mut stderr = stderr.take(max_bytes + 1);
    let mut printed = Vec::new();
    // Where the last question ends, and how many pauses have passed with something else after it.
    let (mut asked, mut pauses) = (0, 0);
    let mut owes_line_end = false;
    loop {
        match timeout(PAUSE, stderr.read_buf(&mut printed)).await {
            Ok(read) => {
                if std::mem::take(&mut owes_line_end) {
                    show("\n")?;
                }
                if read? == 0 {
                    break;
                }
            }
            Err(_) => {
                let unshown = String::from_utf8_lossy(&printed[asked..]);
                if let Some(question) = question_in(&unshown) {
                    show(question)?;
                    owes_line_end = !terminal.echoes() && !question.ends_with('\n');
                    (asked, pauses) = (printed.len(), 0);
                } else if !unshown.trim().is_empty() {
                    pauses += 1;
                    if pauses == PAUSES_BEFORE_NOTICE {
                        show(&format!(
                            "Waiting for `{program}`. What it has said is no question, and could hold the secret.\n"
                        ))?;
                    }
                }
            }
        }
    }

    if stderr.limit() == 0 {
        return Err(io::Error::other("it printed too much on standard error"));
    }
    Ok(printed)
}

/// The last line of `text`, if it ends as a prompt does.
fn question_in(text: &str) -> Option<&str> {
    let start = text.trim_end().rfind(['\n', '\r']).map_or(0, |end| end + 1);
    let line = &text[start..];
    let endings = if line.ends_with(' ') { ":?>])" } else { ":?" };
    line.trim_end()
        .ends_with(|last| endings.contains(last))
        .then_some(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_last_line_that_ends_as_a_prompt_is_a_question() {
        for (text, question) in [
            ("got s3cret\nPassword: ", Some("Password: ")),
            ("Enter the code:\n", Some("Enter the code:\n")),
            ("Go on? [y/N] ", Some("Go on? [y/N] ")),
            ("got s3cret\nrevoking...", None),
            ("Password:\ngot [s3cret]\n", None),
            ("got s3cret, revoking (1/2)", None),
            ("", None),
        ] {
            assert_eq!(question_in(text), question);
        }
    }
}
