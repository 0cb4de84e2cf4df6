//! Looks at a stack or a plan without running the pipeline to its end.

pub(crate) mod inspect;
pub(crate) mod outline;
mod render;

pub use inspect::Inspection;
pub(crate) use outline::Outline;
pub use render::{Rendered, RenderedBackend, RenderedFile, RenderedValue};
