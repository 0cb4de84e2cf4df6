//! Where a declared secret comes from.

use std::path::{Path, PathBuf};

use super::{Secrets, SharedStore, command};
use crate::os::{Environment, Terminal, disk};
use crate::report::Result;
use crate::{Error, ErrorKind};

const MAX_BYTES: u64 = 1 << 20;
const NO_STORE: &str = "only a program that embeds tfbox can supply a store, and this one has not";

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
    /// Reads the source's text. A command may ask questions on `terminal`. The error is a problem for [`error`](Self::error).
    pub async fn read(
        &self,
        environment: &Environment,
        terminal: Option<&Terminal>,
        dir: &Path,
        store: Option<&SharedStore>,
        secrets: &Secrets,
    ) -> Result<String, String> {
        let text = match self {
            Self::Env(variable) => read_env(environment, variable)?,
            Self::File(path) => {
                decode(disk::read(path, MAX_BYTES).map_err(|cause| cause.to_string())?)?
            }
            Self::Command(words) => {
                decode(command::run(environment, terminal, words, dir, secrets, MAX_BYTES).await?)?
            }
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
            Self::Command(words) => command::find(environment, words, dir).map(drop),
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
