//! Where a declared secret comes from.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use super::{Secrets, SharedStore};
use crate::os::{Environment, disk};
use crate::report::Result;
use crate::{Error, ErrorKind};

const MAX_BYTES: u64 = 1 << 20;
const NO_STORE: &str = "only a program that embeds tfbox can supply a store, and this one has not";

/// A command has this long, which is enough for a person to unlock a key.
const COMMAND_TIME: Duration = Duration::from_secs(300);

#[derive(Debug, Clone)]
pub(crate) enum Source {
    Env(String),
    File(PathBuf),
    /// A program and its arguments, run with the host's environment.
    Command(Vec<String>),
    /// A key of the embedder's store.
    Store(String),
}

impl Source {
    /// Reads the source's text. The error is a problem for [`error`](Self::error).
    pub async fn read(
        &self,
        environment: &Environment,
        dir: &Path,
        store: Option<&SharedStore>,
        secrets: &Secrets,
    ) -> Result<String, String> {
        let text = match self {
            Self::Env(variable) => read_env(environment, variable)?,
            Self::File(path) => {
                decode(disk::read(path, MAX_BYTES).map_err(|cause| cause.to_string())?)?
            }
            Self::Command(words) => decode(run(environment, words, dir, secrets).await?)?,
            Self::Store(key) => match store.ok_or(NO_STORE)?.get(key).await {
                Ok(Some(text)) if text.len() as u64 <= MAX_BYTES => text,
                Ok(Some(_)) => return Err("it is larger than 1 MiB".to_owned()),
                Ok(None) => return Err("there is no such key".to_owned()),
                Err(cause) => return Err(cause.to_string()),
            },
        };

        // CI systems give an empty secret to a job that may not see the real one.
        if text.is_empty() {
            return Err("it is empty".to_owned());
        }
        Ok(text)
    }

    /// Checks what can be known without fetching.
    pub fn check(
        &self,
        environment: &Environment,
        name: &str,
        dir: &Path,
        store: Option<&SharedStore>,
    ) -> Result<()> {
        let checked = match self {
            Self::Env(variable) => read_env(environment, variable).map(drop),
            Self::File(path) => path.metadata().map(drop).map_err(|cause| cause.to_string()),
            Self::Command(words) => find(environment, words, dir).map(drop),
            Self::Store(_) => store.map(drop).ok_or_else(|| NO_STORE.to_owned()),
        };
        checked.map_err(|problem| self.error(name, dir, &problem))
    }

    pub fn describe(&self, dir: &Path) -> String {
        match self {
            Self::Env(variable) => format!("the environment variable {variable}"),
            Self::File(path) => format!("the file {}", disk::relative(dir, path)),
            Self::Command(words) => format!("the command `{}`", words[0]),
            Self::Store(key) => format!("the key `{key}` of the secret store"),
        }
    }

    pub fn error(&self, name: &str, dir: &Path, problem: &str) -> Error {
        let message = format!(
            "cannot get the secret `{name}` from {}: {problem}",
            self.describe(dir)
        );
        Error::new(ErrorKind::Secret, message)
    }
}

fn read_env(environment: &Environment, variable: &str) -> Result<String, String> {
    let value = environment.get(variable).ok_or("it is not set")?;
    Ok(value.to_str().ok_or("it is not UTF-8")?.to_owned())
}

/// Reads bytes as a secret's text. A single line loses the line ending that editors and `echo` add.
/// Several lines are kept exactly, since some key formats need their last line ending.
fn decode(bytes: Vec<u8>) -> Result<String, String> {
    let text = String::from_utf8(bytes).map_err(|_| "it is not UTF-8; keep it as base64")?;
    let text = text.trim_start_matches('\u{feff}');
    let line = text.trim_end_matches(['\r', '\n']);
    Ok(if line.contains('\n') { text } else { line }.to_owned())
}

fn find(environment: &Environment, words: &[String], dir: &Path) -> Result<PathBuf, String> {
    environment
        .find_program(&words[0], dir)
        .ok_or_else(|| "there is no such program".to_owned())
}

/// The command stays in our process group, so that it can ask for a passphrase on the terminal.
async fn run(
    environment: &Environment,
    words: &[String],
    dir: &Path,
    secrets: &Secrets,
) -> Result<Vec<u8>, String> {
    let program = find(environment, words, dir)?;
    let mut command = tokio::process::Command::from(environment.command(program));
    command
        .args(&words[1..])
        .current_dir(dir)
        .kill_on_drop(true);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());

    let mut child = command.spawn().map_err(|cause| cause.to_string())?;
    let stdout = disk::drain(child.stdout.take(), MAX_BYTES);
    let stderr = disk::drain(child.stderr.take(), MAX_BYTES);
    let all = async { tokio::try_join!(stdout, stderr, child.wait()) };
    let (stdout, stderr, status) = tokio::time::timeout(COMMAND_TIME, all)
        .await
        .map_err(|_| {
            format!(
                "it took longer than {}",
                humantime::format_duration(COMMAND_TIME)
            )
        })?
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
