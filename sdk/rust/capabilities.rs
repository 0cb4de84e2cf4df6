//! What a step can ask of the host. Each call needs its grant under `allow`.

use std::fmt;

/// Why the host did not do what was asked. Each case holds a message for the user.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// The step has no grant for it, or no grant can allow it.
    Denied(String),
    /// The file, directory or program does not exist.
    NotFound(String),
    /// The call was allowed, and went wrong.
    Failed(String),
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
    use super::Failure;
    use crate::host;

    /// Reads a file that `allow.read` matches.
    pub fn read(path: &str) -> Result<Vec<u8>, Failure> {
        host::read(path)
    }

    /// As [`read`], for UTF-8. A byte-order mark is dropped.
    pub fn read_text(path: &str) -> Result<String, Failure> {
        let text = String::from_utf8(read(path)?)
            .map_err(|_| Failure::Failed(format!("{path} is not UTF-8; save it as UTF-8")))?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    }

    /// Lists the files at any depth below `directory` that `allow.read` matches.
    pub fn list(directory: &str) -> Result<Vec<String>, Failure> {
        host::list(directory)
    }

    /// Writes a file that `allow.write` matches, once the step has succeeded.
    pub fn write(path: &str, content: impl AsRef<[u8]>) -> Result<(), Failure> {
        host::write(path, content.as_ref())
    }
}

/// Programs, run with no shell. A confined one starts among the files that `allow.read` matches.
pub mod process {
    use super::Failure;
    use crate::host;

    /// What a program left behind.
    #[derive(Debug, Clone, Default, PartialEq, Eq)]
    pub struct Finished {
        /// The program's exit code, or 128 plus the number of the signal that ended it.
        pub status: i32,
        /// All that it wrote to standard output.
        pub stdout: Vec<u8>,
        /// All that it wrote to standard error.
        pub stderr: Vec<u8>,
    }

    impl Finished {
        /// Says how `program` ended, with all that it printed.
        pub fn describe(&self, program: &str) -> String {
            let mut text = format!("`{program}` exited with {}", self.status);
            for printed in [&self.stdout, &self.stderr] {
                let printed = String::from_utf8_lossy(printed);
                if !printed.trim().is_empty() {
                    text.extend(["\n", printed.trim_matches(['\r', '\n'])]);
                }
            }
            text
        }
    }

    /// Runs a command that `allow.exec` or `allow.exec_unconfined` matches, and waits for it.
    pub fn run(command: &[impl AsRef<str>], stdin: &[u8]) -> Result<Finished, Failure> {
        host::run(
            &command
                .iter()
                .map(|word| word.as_ref().to_owned())
                .collect::<Vec<_>>(),
            stdin,
        )
    }

    /// Returns what a command prints, less the last line ending. It fails unless that exits with 0.
    pub fn output(command: &[impl AsRef<str>]) -> Result<String, Failure> {
        let finished = run(command, &[])?;
        let program = command.first().map_or("", AsRef::as_ref);
        if finished.status != 0 {
            return Err(Failure::Failed(finished.describe(program)));
        }

        let text = String::from_utf8(finished.stdout)
            .map_err(|_| Failure::Failed(format!("the output of `{program}` is not UTF-8")))?;
        Ok(text
            .strip_suffix("\r\n")
            .or(text.strip_suffix('\n'))
            .unwrap_or(&text)
            .to_owned())
    }
}

/// Placeholders, which the host replaces with secrets: in a request as it is sent, and
/// elsewhere after the step has ended.
pub mod secrets {
    use std::fmt;

    use super::Failure;
    use crate::{Value, host};

    /// Stands for a secret during one call. As a whole value, it has the secret's type. In a text,
    /// it becomes the secret's bare text: inside a file format or a URL, [`encode`](Self::encode) it.
    #[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
    pub struct Placeholder(pub(crate) String);

    /// A way to write a secret into a larger text.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub enum Encoding {
        /// A whole JSON value, with its quotes if it is a string. It is also valid YAML.
        Json,
        /// Standard base64, padded.
        Base64,
        /// Percent-encoded, for any one part of a URL.
        Url,
        /// One POSIX shell word, with its quotes.
        Shell,
        /// The right-hand side of a dotenv line, with its quotes.
        Dotenv,
    }

    /// Returns a placeholder for a secret that `allow.secrets` lists.
    pub fn get(name: &str) -> Result<Placeholder, Failure> {
        host::secret(name).map(Placeholder)
    }

    impl Placeholder {
        /// Returns a placeholder for one encoding of the secret. Encodings do not nest.
        pub fn encode(&self, encoding: Encoding) -> Result<Self, Failure> {
            host::encode(&self.0, encoding).map(Self)
        }

        /// Takes `text` for a placeholder. Only one that the host gave out stands for anything.
        pub fn from_text(text: impl Into<String>) -> Self {
            Self(text.into())
        }
    }

    impl fmt::Display for Placeholder {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(&self.0)
        }
    }

    impl From<Placeholder> for Value {
        fn from(placeholder: Placeholder) -> Self {
            Self::String(placeholder.0)
        }
    }
}

/// Messages, shown when the step ends. `println!` works too.
pub mod log {
    use crate::host;

    #[derive(Clone, Copy)]
    pub(crate) enum Level {
        Debug,
        Info,
        Warn,
    }

    /// Records a message that is shown only on request.
    pub fn debug(message: &str) {
        host::log(Level::Debug, message);
    }

    /// Records ordinary progress.
    pub fn info(message: &str) {
        host::log(Level::Info, message);
    }

    /// Records something that the reader should look into.
    pub fn warn(message: &str) {
        host::log(Level::Warn, message);
    }
}

/// Sending a request. Its types are in `http.rs`, which the stand-in host uses too.
mod requests {
    use super::Failure;
    use crate::host;
    use crate::http::{Request, Response};

    impl Request {
        /// Sends the request, and waits for the whole reply. No status is a failure.
        pub fn send(&self) -> Result<Response, Failure> {
            host::send(self)
        }
    }
}

/// The large parts of a plan, which steps reach through [`Plan::section`](crate::Plan::section).
pub(crate) mod sections {
    use super::Failure;
    use crate::host;

    pub fn read(name: &str) -> Result<String, Failure> {
        host::section(name)
    }
}
