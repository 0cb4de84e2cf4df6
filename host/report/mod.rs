//! What a run tells its caller: events, errors and the findings of a review.

mod action;
mod error;
mod event;
mod finding;
mod printable;
mod progress;
pub(crate) mod suggest;

pub use action::Action;
pub(crate) use error::{Attachment, CliFailure, Result};
pub use error::{Error, ErrorKind};
pub use event::{Diagnostic, Event, LogLevel, Severity, StepKind, Stream};
pub use finding::{Finding, FindingSeverity, Review};
pub(crate) use printable::is_terminal_control;
pub use printable::printable;
pub use progress::{ApplyProgress, ResourceProgress, ResourceStatus};
