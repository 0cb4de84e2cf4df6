//! Runs Terraform and OpenTofu, with all that customises a run in a WebAssembly sandbox.
//!
//! A [`Runtime`] starts a [`Run`] of a [`Stack`], which a [`Policy`] bounds. The library never
//! prints, exits or handles signals: it reports [`Event`]s to a [`Control`], which can also stop the
//! run. `docs/embedding.md` is the guide.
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

#[cfg(not(unix))]
compile_error!("tfbox needs Unix signals and process groups; on Windows, build it in WSL 2");

mod action;
mod archive;
#[doc(hidden)]
pub mod authoring;
mod builtin;
mod cache_dir;
mod case;
mod config;
mod control;
mod disk;
mod error;
mod event;
mod finding;
#[cfg(feature = "flux")]
#[doc(hidden)]
pub mod flux;
#[doc(hidden)]
pub mod git;
mod graph;
#[cfg(any(feature = "flux", feature = "providers"))]
mod grpc;
mod hcl_text;
mod json;
mod literal;
mod lock;
mod plan;
mod process_group;
#[cfg(feature = "providers")]
pub mod provider;
mod records;
mod remote;
pub mod repository;
#[cfg(feature = "providers")]
pub mod resource;
#[cfg(target_os = "linux")]
mod restriction;
mod run;
mod sandbox;
mod scratch;
mod secret;
mod suggest;
mod terraform;
mod value_type;

pub use action::Action;
pub use config::{Policy, Stack, StackBuilder};
pub use control::Control;
pub use error::{Error, ErrorKind};
pub use event::{Diagnostic, Event, LogLevel, Severity, StepKind, Stream};
pub use finding::{Finding, FindingSeverity, Review};
pub use json::Json;
pub use plan::{
    AttributeChange, Change, OutputChange, Plan, PlanFile, PlanStore, Recipient, Shown, legacy,
};
pub use run::{
    Check, CheckStatus, Inspection, LoadedStep, Output, Outputs, PlannedRun, Rendered,
    RenderedBackend, RenderedFile, RenderedValue, ReviewedRun, Run, RunOptions, Runtime,
    SaveOptions, SavedPlan, StepResult, WithoutState,
};
#[cfg(feature = "install")]
pub use run::{InstallOptions, Installed};
pub use secret::SecretStore;
#[doc(hidden)]
pub use secret::printable;
pub use terraform::{BackendChange, CliCommand, Flavor, PlanOptions};

/// tfbox's own directory in a stack.
const PRIVATE_DIR: &str = ".tfbox";

/// Property tests see the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
