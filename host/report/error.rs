//! The library's one error type.

use std::any::Any;
use std::fmt;
use std::panic::RefUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::finding::Review;
use super::progress::ApplyProgress;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and where it is known, the remedy. Neither holds a secret.
#[derive(Debug, Clone, Serialize)]
pub struct Error {
    #[serde(flatten)]
    kind: ErrorKind,
    message: String,
    help: Option<String>,
    #[serde(flatten)]
    details: Box<Details>,
}

/// What few errors have. It is boxed to keep every `Result` small.
#[derive(Debug, Clone, Default, Serialize)]
struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<ApplyProgress>,
    #[serde(skip)]
    attachment: Option<Arc<dyn Attachment>>,
    #[serde(skip)]
    cli_failure: Option<CliFailure>,
    /// Whether the request that failed may have been carried out all the same.
    #[serde(skip)]
    leaves_doubt: bool,
    /// Whether a saved plan was refused only because its state has moved on.
    #[serde(skip)]
    is_outdated: bool,
}

/// What a higher layer keeps with an error, such as the plan so far.
pub(crate) trait Attachment: Any + fmt::Debug + Send + Sync + RefUnwindSafe {}

/// How the CLI itself put a failure.
#[derive(Debug, Clone)]
pub(crate) struct CliFailure {
    /// Such as `exit status 1`.
    pub exit: String,
    /// The errors that the CLI printed, redacted.
    pub printed: String,
}

/// The cases of [`Error`] that a program may want to tell apart.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The configuration, the module or an option is wrong.
    Invalid,
    /// The [`Policy`](crate::Policy) does not allow something that the stack asks for.
    Policy,
    /// An input's source has no state, or a stand-in for its output cannot be used.
    NoState,
    /// A secret could not be fetched.
    Secret,
    /// A step could not be loaded, failed, or passed a limit.
    #[non_exhaustive]
    Step {
        /// The step's name.
        step: String,
    },
    /// A review step denied the plan, or failed.
    #[non_exhaustive]
    Denied {
        /// All findings, also those that deny nothing.
        review: Box<crate::Review>,
    },
    /// A plan file cannot be read, is stale, or is not for this stack as it is now.
    PlanFile,
    /// The plan was applied, but the outputs could not be read or an `outputs` step failed.
    OutputsAfterApply,
    /// No suitable CLI was found, or it failed.
    Cli,
    /// A provider could not be found or started, failed, or reported an error.
    Provider,
    /// Someone else holds the state's lock.
    #[non_exhaustive]
    StateLocked {
        /// The lock's ID, if the CLI gave one.
        lock_id: Option<String>,
    },
    /// The backend, or the disk, did not take the new state.
    #[non_exhaustive]
    StateNotSaved {
        /// Where the state is now.
        rescued: PathBuf,
    },
    /// An earlier apply was cut short, and may have made objects that no state has.
    #[non_exhaustive]
    MayExist {
        /// The file that lists those objects. Deleting it says that they were dealt with.
        record: PathBuf,
    },
    /// A saved plan no longer holds, and the [new one](Error::plan) would do more than was approved.
    NeedsApproval,
    /// A destroy would take away what another stack has inputs from.
    Needed,
    /// The state's location changed, and the run was not told what to do about it.
    BackendChanged,
    /// Another run is using the directory.
    Busy,
    /// The run was stopped.
    Stopped,
    /// The operating system refused something that tfbox itself needs.
    System,
}

impl Error {
    /// Which case this is.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// If an apply has failed, what it did before.
    pub fn progress(&self) -> Option<&ApplyProgress> {
        self.details.progress.as_ref()
    }

    /// If the CLI has failed, its errors in its own words, with their files and lines.
    pub fn cli_errors(&self) -> Option<&str> {
        let printed = &self.cli_failure()?.printed;
        let first = printed.find("Error: ")?;
        Some(printed[first..].trim_end())
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            kind,
            message,
            help: None,
            details: Box::default(),
        }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn stopped() -> Self {
        Self::new(ErrorKind::Stopped, "the run was stopped")
    }

    /// `action` completes "cannot ...".
    pub(crate) fn system(action: &str, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::System, format!("cannot {action}: {cause}"))
    }

    /// `verb` completes "cannot ... PATH".
    pub(crate) fn file(verb: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self::system(&format!("{verb} {}", path.display()), cause)
    }

    /// `problem` completes "step NAME ...".
    pub(crate) fn step(step: &str, problem: impl fmt::Display) -> Self {
        let message = format!("step `{step}` {problem}");
        Self::new(
            ErrorKind::Step {
                step: step.to_owned(),
            },
            message,
        )
    }

    pub(crate) fn with_help(self, help: impl Help) -> Self {
        Self {
            help: help.into_text(),
            ..self
        }
    }

    /// Says where the cause lies, such as `main.tf:3:1`.
    pub(crate) fn at(self, place: &str) -> Self {
        Self {
            message: format!("{place}: {}", self.message),
            ..self
        }
    }

    pub(crate) fn reword(self, kind: ErrorKind, message: impl FnOnce(&str) -> String) -> Self {
        Self {
            kind,
            message: message(&self.message),
            ..self
        }
    }

    pub(crate) fn with_cli_failure(mut self, failure: CliFailure) -> Self {
        self.details.cli_failure = Some(failure);
        self
    }

    /// Takes over the CLI's failure from `cause`, which this error explains better.
    pub(crate) fn explaining(mut self, cause: Self) -> Self {
        self.details.cli_failure = cause.details.cli_failure;
        self
    }

    pub(crate) fn with_progress(mut self, progress: ApplyProgress) -> Self {
        self.details.progress = Some(progress);
        self
    }

    pub(crate) fn with_attachment(mut self, attachment: impl Attachment) -> Self {
        self.details.attachment = Some(Arc::new(attachment));
        self
    }

    pub(crate) fn attachment(&self) -> Option<&dyn Any> {
        Some(self.details.attachment.as_deref()?)
    }

    pub(crate) fn leaving_doubt(mut self) -> Self {
        self.details.leaves_doubt = true;
        self
    }

    pub(crate) fn outdated(mut self) -> Self {
        self.details.is_outdated = true;
        self
    }

    pub(crate) fn is_outdated(&self) -> bool {
        self.details.is_outdated
    }

    pub(crate) fn leaves_doubt(&self) -> bool {
        self.details.leaves_doubt
    }

    pub(crate) fn cli_failure(&self) -> Option<&CliFailure> {
        self.details.cli_failure.as_ref()
    }

    /// The texts in the error that must be redacted.
    pub(crate) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let detail = match &mut self.kind {
            ErrorKind::StateLocked { lock_id } => lock_id.as_mut(),
            _ => None,
        };
        let printed = self
            .details
            .cli_failure
            .as_mut()
            .map(|failure| &mut failure.printed);
        [Some(&mut self.message), self.help.as_mut(), detail, printed]
            .into_iter()
            .flatten()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl Review {
    /// Fails with [`ErrorKind::Denied`] if the plan is denied.
    pub fn into_approval(self) -> Result<Self> {
        let mut steps: Vec<_> = self.denials().map(|finding| &*finding.step).collect();
        steps.dedup();
        if steps.is_empty() {
            return Ok(self);
        }
        let message = format!("the plan was denied by `{}`", steps.join("`, `"));
        Err(Error::new(
            ErrorKind::Denied {
                review: self.into(),
            },
            message,
        ))
    }
}

/// A remedy, or an `Option` of one.
pub(crate) trait Help {
    fn into_text(self) -> Option<String>;
}

impl Help for &str {
    fn into_text(self) -> Option<String> {
        Some(self.to_owned())
    }
}

impl Help for String {
    fn into_text(self) -> Option<String> {
        Some(self)
    }
}

impl<T: Help> Help for Option<T> {
    fn into_text(self) -> Option<String> {
        self.and_then(Help::into_text)
    }
}
