//! The caller's hold on a run, the masked way to its observer, and work that it can stop.

pub(crate) mod graph;
mod reporter;
mod stop;

pub(crate) use reporter::Reporter;
pub use stop::Control;
