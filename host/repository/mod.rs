//! Runs all the stacks below a directory, in the order of their inputs.
//!
//! `docs/repositories.md` is the guide.

mod changes;
mod checks;
mod deleted;
mod options;
mod outcome;
mod running;
mod selection;

pub use options::{AllOptions, Task};
pub use outcome::{Outcome, Status};
pub use running::Overseer;
pub use selection::{Member, Repository};
