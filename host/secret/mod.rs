//! Secrets: where they come from, how steps refer to them, and how they are kept out of text.

mod exact;
mod forms;
mod known;
mod matcher;
mod placeholder;
mod redactor;
mod source;
mod store;

pub(crate) use forms::Encoding;
pub(crate) use known::{MIN_LENGTH, Secrets, is_searchable};
pub(crate) use placeholder::{FillError, Placeholders, random_hex};
pub(crate) use redactor::Redactor;
pub use redactor::printable;
pub(crate) use source::Source;
pub use store::SecretStore;
pub(crate) use store::SharedStore;

/// What stands in a secret's place.
pub(crate) const MASK: &str = "(sensitive)";
