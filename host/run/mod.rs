//! The pipeline: prepare, init, plan, review, save, apply, outputs.

mod apply;
#[cfg(feature = "flux")]
mod controller;
mod init;
mod intent;
mod options;
mod output_cache;
mod outputs;
mod overrides;
mod pass_through;
mod plan;
pub(crate) mod prepare;
mod review;
mod save;
mod sources;
pub(crate) mod start;
mod state;
mod state_files;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use apply::{Destroy, Going, Journal};
pub(crate) use options::Relaxations;
pub use options::{RunOptions, WithoutState};
pub(crate) use output_cache::OutputCache;
pub(crate) use overrides::ControllerOverrides;
pub(crate) use plan::Draft;
pub use plan::PlannedRun;
use prepare::inputs;
pub(crate) use prepare::{
    CliSelector, Found, Inputs, Layer, Preparation, Setting, for_providers as provider_environment,
};
pub use review::ReviewedRun;
pub use save::{SaveOptions, SavedPlan};
use tracing::Span;

use crate::config::StackDirs;
use crate::plan::saved::SavedVariable;
use crate::step::{GeneratedFiles, Steps};
use crate::terraform::{Cli, Location, Overrides};
use crate::{Runtime, Stack};

/// A stack that is prepared and initialised. No other run can use its directory while this lives.
///
/// Dropping one of its futures stops the CLI as [`Control::stop`](crate::Control::stop) does.
pub struct Run {
    runtime: Runtime,
    stack: Stack,
    dirs: StackDirs,
    options: RunOptions,
    steps: Steps,
    generated: GeneratedFiles,
    /// What a saved plan records.
    saved_variables: BTreeMap<String, SavedVariable>,
    module_digest: String,
    input_digests: BTreeMap<String, String>,
    /// What its inputs could not give. With any, it can change nothing.
    missing_inputs: Vec<inputs::MissingInput>,
    overrides: Overrides,
    /// The variables that hold a secret, though the module does not call them sensitive.
    unmarked_variables: BTreeSet<String>,
    /// Of its state, if the backend's settings tell.
    location: Option<Location>,
    /// Whether its state is a file in an archive's directory.
    loses_state: bool,
    /// Whether its backend is a service that may run the CLI itself.
    is_remote: bool,
    span: Span,
    /// Last, so that all else is gone by the time that the lock is free.
    cli: Cli,
}

impl Run {
    fn workspace(&self) -> &str {
        &self.steps.scope.workspace
    }
}
