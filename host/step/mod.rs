//! Loads a stack's steps and calls them. It also keeps what the calls leave: files and recordings.

pub(crate) mod context;
pub(crate) mod dead_rules;
mod generated;
mod ledger;
mod notice;
mod outputs;
pub(crate) mod protected_paths;
mod ready;
mod recorder;
pub(crate) mod review;
mod reviewers;
pub(crate) mod secret_files;
mod set;
mod single;
#[cfg(feature = "flux")]
mod standalone;

pub(crate) use generated::{Claims, GeneratedFiles};
pub(crate) use ledger::Ledger;
pub(crate) use notice::Notice;
pub(crate) use outputs::through_steps;
pub use outputs::{Output, Outputs};
pub(crate) use ready::{ReadyStep, audit_of_refusal};
pub(crate) use reviewers::Reviewers;
pub(crate) use secret_files::keep_out_of_git;
pub(crate) use set::{Steps, report_end};
pub use single::{LoadedStep, StepResult};
#[cfg(feature = "flux")]
pub(crate) use standalone::StandaloneStep;
