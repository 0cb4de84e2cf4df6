//! A policy's `input`: the view that the host gives a step, made to look like the CLI's own JSON.

mod document;
mod envelope;
mod masks;

pub use document::Input;
pub use envelope::Envelope;
