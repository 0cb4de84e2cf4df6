//! Looks at a stack or a plan without running the pipeline to its end.

mod inspect;
mod render;

pub use inspect::Inspection;
pub use render::{Rendered, RenderedBackend, RenderedFile, RenderedValue};
