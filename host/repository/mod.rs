//! Runs all the stacks below a directory, in the order of their inputs.
//!
//! `docs/repositories.md` is the guide.

mod changes;
mod checks;
mod deleted;
mod options;
mod outcome;
mod plan_set;
mod running;
mod selection;
mod stack_run;

pub use options::{AllOptions, Task};
pub use outcome::{Outcome, Status};
pub use plan_set::PlanSet;
pub use selection::{Member, Repository};
pub use stack_run::Overseer;
