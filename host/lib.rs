//! Runs Terraform and OpenTofu, with all that customises a run in a WebAssembly sandbox.
//!
//! A [`Runtime`] starts a [`Run`] of a [`Stack`], which a [`Policy`] bounds. The library never exits
//! or handles signals, and prints only on a [`Terminal`] that it is given. It reports [`Event`]s to a
//! [`Control`], which can also stop the run. A program that runs tenants' components calls
//! [`helper_main`] first. `docs/embedding.md` is the guide.
//!
//! ```no_run
#![doc = include_str!("../examples/first/main.rs")]
//! ```

#![deny(missing_docs)]
#![cfg_attr(
    not(all(feature = "flux", feature = "install", feature = "providers")),
    allow(
        dead_code,
        unused_imports,
        reason = "those features' ways into the pipeline"
    )
)]
#![cfg_attr(not(linux), allow(dead_code, reason = "what only confinement uses"))]

#[cfg(not(unix))]
compile_error!("tfbox needs Unix signals and process groups; on Windows, build it in WSL 2");

#[doc(hidden)]
pub mod authoring;
mod builtin;
mod case;
mod config;
mod control;
#[cfg(feature = "flux")]
#[doc(hidden)]
pub mod flux;
#[cfg(test)]
#[path = "../tests/fuzz/host.rs"]
mod fuzz;
#[doc(hidden)]
pub mod git;
mod http;
mod literal;
mod module;
mod network;
mod os;
mod plan;
mod plugin;
#[doc(hidden)]
pub mod present;
mod preview;
mod program;
#[cfg(feature = "providers")]
pub mod provider;
mod remote;
mod report;
pub mod repository;
#[cfg(feature = "providers")]
pub mod resource;
mod run;
mod runtime;
mod sandbox;
mod secret;
mod setup;
mod step;
mod terraform;
mod value;

pub use config::{Policy, RescueStore, Stack, StackBuilder};
pub use control::{Control, Stamped, Stamper};
pub use module::Flavor;
pub use os::Terminal;
pub use plan::{
    AttributeChange, Change, Edit, EditKey, EditKind, FailedCheck, MaskReason, Masking,
    OutputChange, Plan, PlanFile, PlanStore, Recipient, Shown, legacy,
};
pub use preview::{Inspection, Rendered, RenderedBackend, RenderedFile, RenderedValue};
#[doc(hidden)]
pub use report::printable;
pub use report::{
    Action, ApplyProgress, Diagnostic, Error, ErrorKind, Event, Finding, FindingSeverity, LogLevel,
    ResourceProgress, ResourceStatus, Review, Severity, StepKind, Stream,
};
pub use run::{PlannedRun, ReviewedRun, Run, RunOptions, SaveOptions, SavedPlan, WithoutState};
pub use runtime::{Runtime, RuntimeBuilder, helper_main};
pub use sandbox::{Operation, RunContext, Service, ServiceCaller};
pub use secret::SecretStore;
pub use setup::{Check, CheckStatus};
#[cfg(feature = "install")]
pub use setup::{InstallOptions, Installed};
pub use step::{LoadedStep, Output, Outputs, StepResult};
pub use terraform::{BackendChange, CliCommand, PlanOptions};
pub use value::Json;

/// Property tests see the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
