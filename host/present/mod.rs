//! Plans, reviews and failures as words and as Markdown, for the command and for `notify` steps.

#![allow(
    missing_docs,
    reason = "only the command uses it, and it is no part of the API"
)]

pub mod edits;
pub mod markdown;
pub mod progress;
pub mod summary;
mod words;

pub use words::{ActionWords, MAX_NAME_WIDTH, SENSITIVE, visible};
