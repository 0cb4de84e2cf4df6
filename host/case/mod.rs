//! Cases: one call of a step as a file, with its input, its grants and the result to expect. A
//! recording is a case that also holds every answer that the host gave.

mod document;
mod leftovers;
mod model;
mod read;
mod record;
mod run;
mod trial;
mod update;

pub(crate) use model::Case;
pub(crate) use record::{Observed, is_recording};
pub(crate) use trial::Trial;
