//! What `tfbox step` does. It serves the binary, and is no part of the stable API.

mod cases;
mod project;
mod scaffold;
mod script;
mod templates;
mod toolchain;
mod workbench;

pub use cases::{CaseReport, CaseStatus};
pub use project::Language;
pub use scaffold::Created;
pub use workbench::{StepInfo, Workbench};
