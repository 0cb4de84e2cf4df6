//! Literal values in the languages that users write, read and written without losing a digit or
//! evaluating a character.
//!
//! The built-in steps compile these same files, so that a value means one thing on both sides of
//! the sandbox. They therefore use nothing else of this crate, and a change to one of them calls
//! for `cargo xtask guests`.

pub(crate) mod address;
pub(crate) mod format;
pub(crate) mod hcl;
pub(crate) mod quote;
pub(crate) mod source;
pub(crate) mod toml;
#[cfg(feature = "providers")]
pub(crate) mod yaml;
