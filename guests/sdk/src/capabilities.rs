//! What a step can ask of the host. Each call needs its grant under `allow`.

use std::fmt;

use crate::bindings::tfbox::step as wit;

/// Why the host did not do what was asked. Each case holds a message for the user.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// The step has no grant for it, or no grant can allow it.
    Denied(String),
    /// The file, directory or program does not exist.
    NotFound(String),
    /// It was allowed, and went wrong.
    Failed(String),
}

impl From<wit::types::Failure> for Failure {
    fn from(failure: wit::types::Failure) -> Self {
        match failure {
            wit::types::Failure::Denied(message) => Self::Denied(message),
            wit::types::Failure::NotFound(message) => Self::NotFound(message),
            wit::types::Failure::Failed(message) => Self::Failed(message),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Denied(message) | Self::NotFound(message) | Self::Failed(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Failure {}

/// Files, by their path from the stack's directory.
pub mod fs {
    use super::{Failure, wit};

    /// Reads a file that `allow.read` matches.
    pub fn read(path: &str) -> Result<Vec<u8>, Failure> {
        Ok(wit::fs::read(path)?)
    }

    /// Lists the files at any depth below `directory` that `allow.read` matches.
    pub fn list(directory: &str) -> Result<Vec<String>, Failure> {
        Ok(wit::fs::list(directory)?)
    }

    /// Writes a file that `allow.write` matches, once the step has succeeded.
    pub fn write(path: &str, content: impl AsRef<[u8]>) -> Result<(), Failure> {
        Ok(wit::fs::write(path, content.as_ref())?)
    }
}

/// Programs, run with no shell and an empty environment.
pub mod process {
    pub use super::wit::process::Finished;
    use super::{Failure, wit};

    /// Runs a command that `allow.exec` or `allow.exec_unconfined` matches, and waits for it.
    pub fn run(command: &[String], stdin: &[u8]) -> Result<Finished, Failure> {
        Ok(wit::process::run(command, stdin)?)
    }
}

/// Placeholders, which the host replaces with secrets after the step has ended.
pub mod secrets {
    pub use super::wit::secrets::Encoding;
    use super::{Failure, wit};

    /// Returns a placeholder for a secret that `allow.secrets` lists.
    pub fn get(name: &str) -> Result<String, Failure> {
        Ok(wit::secrets::get(name)?)
    }

    /// Returns a placeholder for one encoding of what `placeholder` stands for.
    pub fn encode(placeholder: &str, encoding: Encoding) -> Result<String, Failure> {
        Ok(wit::secrets::encode(placeholder, encoding)?)
    }
}

/// Messages, shown when the step ends. `println!` works too.
pub mod log {
    use super::wit::log::{Level, write};

    /// Records a message that is shown only on request.
    pub fn debug(message: &str) {
        write(Level::Debug, message);
    }

    /// Records ordinary progress.
    pub fn info(message: &str) {
        write(Level::Info, message);
    }

    /// Records something that the reader should look into.
    pub fn warn(message: &str) {
        write(Level::Warn, message);
    }
}
