//! The pipeline, which every front shares. Its stages, in order:
//!
//! | Stage | File | Gives |
//! |---|---|---|
//! | Start | `start.rs`, which calls the next five | the CLI, and the stack's lock |
//! | Source | `working_copy/`, if the stack has one | a module for the CLI to run in |
//! | Load | `prepare/mod.rs` | the module and the loaded steps |
//! | Fetch | `runtime/secrets.rs`, then `prepare/inputs.rs` with `sources.rs` | secrets and inputs |
//! | Prepare | `prepare/` | variables, the backend and generated files |
//! | Init | `init/` | a [`Run`] |
//! | Plan | `plan/` | a [`PlannedRun`] |
//! | Review | `review.rs` | a [`ReviewedRun`] |
//! | Save | `save/`, where `tfbox plan` ends | a [`SavedPlan`] |
//! | Apply | `apply/` | the new state |
//! | Outputs | `outputs.rs` | what the `outputs` steps leave |
//! | Notify | `notify.rs`, wherever the run has ended | nothing |
//!
//! The other files are not stages:
//!
//! - `options.rs` and `overrides.rs` hold what a caller or a controller adds to a stack.
//! - `intent.rs` refuses settings that the plain CLI would obey and a run would not.
//! - `retry.rs` counts the attempts at a stage, and `code.rs` tells whether a new plan has the approved code.
//! - `owed.rs` remembers the notice that a run has yet to send.
//! - `output_cache.rs` keeps the outputs that `sources.rs` has read.
//! - `state_files.rs` keeps the CLI's files private.
//! - `controller.rs`, `pass_through.rs` and `state.rs` have the other uses of a [`Run`].

mod apply;
pub(crate) mod code;
#[cfg(feature = "flux")]
mod controller;
mod init;
mod intent;
mod notify;
mod options;
mod output_cache;
mod outputs;
mod overrides;
mod owed;
mod pass_through;
mod plan;
pub(crate) mod prepare;
mod rescue;
mod retry;
mod review;
mod save;
mod sources;
mod start;
mod state;
mod state_files;
pub(crate) mod working_copy;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use apply::{DestroyCheck, DestroyedStack, Journal};
pub(crate) use options::{Relaxations, Renewal};
pub use options::{RunOptions, WithoutState};
pub(crate) use output_cache::OutputCache;
pub(crate) use overrides::ControllerOverrides;
pub(crate) use plan::Draft;
pub use plan::PlannedRun;
pub(crate) use prepare::{
    CliSearch, CliSelector, Inputs, Layer, Preparation, Setting, provider_environment,
};
#[cfg(feature = "flux")]
pub(crate) use retry::each_error;
pub use review::ReviewedRun;
pub use save::{SaveOptions, SavedPlan};
pub(crate) use save::{check_place, replaceable_by_tenant};
pub(crate) use start::start;
use tracing::Span;

use crate::config::StackDirs;
use crate::plan::saved::SavedVariable;
use crate::step::{GeneratedFiles, Steps};
use crate::terraform::{Cli, Location, Overrides, Secrecy};
use crate::{Runtime, Stack};

type Boxed<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;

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
    /// The variables that a saved plan records.
    saved_variables: BTreeMap<String, SavedVariable>,
    module_digest: String,
    /// A digest of the variables that the configuration spells out.
    literal_variables: String,
    /// What [`code::digest`] must give for a new plan to take the approved one's place.
    approved_code: Option<String>,
    input_digests: BTreeMap<String, String>,
    /// The variables for which inputs gave no real value. With any, the run can change nothing.
    missing_inputs: Vec<prepare::inputs::MissingInput>,
    /// Whether it is for a saved plan whose inputs have changed, so that it must make a new one.
    replans: bool,
    overrides: Overrides,
    /// The variables that hold a secret, though the module does not call them sensitive.
    unmarked_variables: BTreeSet<String>,
    /// What the CLI knows of the run's secrets if it is given no marks.
    secrecy: Secrecy,
    /// The same with the marks. A controller's variable that is only partly secret gets none.
    secrecy_with_marks: Secrecy,
    /// What reviews are told of those marks. For a saved plan, it is as when that was made.
    added_marks: crate::plan::AddedMarks,
    /// The location of the state, if the backend's settings tell.
    location: Option<Location>,
    /// Whether its state is a file in an archive's directory.
    loses_state: bool,
    /// Whether its backend is a service that may run the CLI itself.
    is_remote: bool,
    /// The values of the module's `const` variables, but for secrets.
    constants: BTreeMap<String, crate::Json>,
    owed: owed::Owed,
    span: Span,
    /// The CLI holds the stack's lock. It is the last field, so that the lock is freed last.
    cli: Cli,
}

impl Run {
    fn workspace(&self) -> &str {
        &self.steps.scope.workspace
    }
}
