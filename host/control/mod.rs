//! Stopping a run, reporting its events with secrets masked, and running dependent work in order.

pub(crate) mod graph;
mod memo;
mod reporter;
mod stamp;
mod stop;

pub(crate) use memo::Memo;
pub(crate) use reporter::Reporter;
pub use stamp::{Stamped, Stamper};
pub use stop::Control;
