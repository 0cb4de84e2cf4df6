//! The small tree that policies are turned into. `lower` writes each body as statements, `schedule`
//! turns those into steps, and `evaluate` runs the steps.

mod program;
mod statement;
mod step;
mod term;

pub use program::{Clause, Document, Kind, Program, ROOT, Rule};
pub use statement::{Body, Form, Statement};
pub use step::{Action, Filter, Pattern, Query, Step};
pub use term::{Callee, DocumentId, Override, Shape, Slot, Term};
