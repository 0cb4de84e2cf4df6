//! The pipeline: prepare, init, plan, review, save, apply, outputs.

#[cfg(feature = "flux")]
mod aside;
mod backend;
mod boundary;
mod choice;
mod doctor;
mod draft;
#[cfg(feature = "flux")]
mod driven;
mod environment;
mod generated;
mod inputs;
mod inspect;
#[cfg(feature = "install")]
mod install;
mod ledger;
mod options;
mod origin;
mod outputs;
mod planned;
mod prepare;
mod reading;
mod recorder;
mod render;
mod review;
mod reviewers;
mod saving;
mod single;
mod sources;
mod start;
mod steps;
mod supplied;
mod variables;
mod vetting;

use std::collections::BTreeMap;
use std::sync::Arc;

#[cfg(feature = "flux")]
pub(crate) use aside::Aside;
pub use doctor::{Check, CheckStatus};
pub(crate) use draft::Draft;
pub(crate) use environment::for_providers as provider_environment;
use generated::Generated;
pub use inspect::Inspection;
#[cfg(feature = "install")]
pub use install::{InstallOptions, Installed};
pub use options::{RunOptions, WithoutState};
pub use outputs::{Output, Outputs};
pub use planned::{PlannedRun, ReviewedRun};
pub use render::{Rendered, RenderedBackend, RenderedFile, RenderedValue};
pub(crate) use reviewers::Reviewers;
pub use saving::{SaveOptions, SavedPlan};
pub use single::{LoadedStep, StepResult};
pub(crate) use sources::Sources;
pub(crate) use start::fetch_secrets;
use steps::Steps;
pub(crate) use steps::report_end;
pub(crate) use supplied::Supplied;
use tokio::sync::watch;
use tracing::{Span, instrument};
pub(crate) use variables::{Layer, Setting};

use crate::error::Result;
use crate::plan::saved::SavedVariable;
use crate::sandbox::Sandbox;
use crate::terraform::{Cli, StateOutputs};
use crate::{CliCommand, Plan, PlanOptions, Stack, config};

/// The sandbox and its compiled steps. Clones share them, and may run many stacks at once.
///
/// Its futures need a Tokio runtime with I/O and time enabled.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) sandbox: Arc<Sandbox>,
    /// Each run has a receiver, until its last CLI or provider has ended.
    pub(crate) activity: watch::Sender<()>,
    #[cfg(feature = "providers")]
    pub(crate) pool: Arc<crate::provider::Pool>,
}

impl Runtime {
    /// Compiled steps are kept in the user's cache directory, or under `TFBOX_CACHE_DIR`.
    pub fn new() -> Result<Self> {
        Ok(Self {
            sandbox: Arc::new(Sandbox::new()?),
            activity: watch::Sender::new(()),
            #[cfg(feature = "providers")]
            pool: Arc::default(),
        })
    }

    /// Completes when no run is left. That includes the CLI of a run whose future was dropped, which
    /// goes on to save state and unlock, so wait for this before the process exits. It then ends the
    /// providers that were kept warm.
    pub async fn idle(&self) {
        self.activity.closed().await;
        #[cfg(feature = "providers")]
        self.pool.close().await;
    }
}

/// A stack that is prepared and initialised. No other run can use its directory while this lives.
///
/// Dropping one of its futures stops the CLI as [`Control::stop`](crate::Control::stop) does.
pub struct Run {
    stack: Stack,
    steps: Steps,
    generated: Generated,
    /// What a saved plan records.
    saved_variables: BTreeMap<String, SavedVariable>,
    module_digest: String,
    /// The inputs that have no state. With any, it can change nothing.
    assumed: Vec<String>,
    /// Whether its state is a file in an archive's directory.
    loses_state: bool,
    /// Whether its backend is a service that may run the CLI itself.
    is_remote: bool,
    span: Span,
    /// Last, so that all else is gone by the time that the lock is free.
    cli: Cli,
}

impl Run {
    /// Works out what an apply would change.
    #[instrument(skip_all, parent = &self.span)]
    pub async fn plan(self, options: &PlanOptions) -> Result<PlannedRun> {
        let draft = self.cli.reporter.clean(self.draft(options).await)?;
        Ok(PlannedRun::of(self, draft, options.destroy, !options.targets.is_empty()))
    }

    /// Plans only to look: at [`Plan::drift`], and at what an apply would change.
    pub async fn drift(self, options: &PlanOptions) -> Result<Plan> {
        self.cli.reporter.clean(self.cli.require_workspace().await)?;
        Ok(self.plan(options).await?.plan().clone())
    }

    /// Reads the outputs from the state, and takes them through the `outputs` steps. If the state
    /// is empty those are not called, so that their files stay as they are.
    pub async fn outputs(self) -> Result<Outputs> {
        self.outputs_if_any().await.map(Option::unwrap_or_default)
    }

    #[instrument(name = "outputs", skip_all, parent = &self.span)]
    pub(crate) async fn outputs_if_any(mut self) -> Result<Option<Outputs>> {
        let outputs = async {
            self.cli.require_workspace().await?;
            let Some(from_state) = self.cli.outputs().await? else {
                self.cli.reporter.warn("the state is empty, so there are no outputs", None);
                return Ok(None);
            };
            outputs::through_steps(from_state, &mut self.steps, Some(&mut self.generated))
                .await
                .map(Some)
        };
        let outputs = outputs.await;
        self.cli.reporter.clean(outputs)
    }

    /// The same for another stack's input, so that no file changes. `None` if there is no state.
    pub(crate) async fn peek_outputs(&mut self) -> Result<Option<Outputs>> {
        let outputs = async {
            let from_state =
                if self.cli.has_workspace().await? { self.cli.outputs().await? } else { None };
            let Some(from_state) = from_state else { return Ok(None) };
            outputs::through_steps(from_state, &mut self.steps, None).await.map(Some)
        };
        let outputs = outputs.await;
        self.cli.reporter.clean(outputs)
    }

    /// Frees the state's lock, which a run that died has left.
    #[instrument(skip_all, parent = &self.span)]
    pub async fn unlock(self, lock_id: &str) -> Result<()> {
        self.cli.reporter.clean(self.cli.unlock(lock_id).await)
    }

    /// Runs the CLI with the stack's variables and backend, and this process's standard input.
    /// What it prints arrives as [`Event::CliOutput`](crate::Event::CliOutput).
    /// Returns its exit code, 0 or 2. A policy allows only a [read-only](CliCommand::read_only) one.
    #[instrument(skip_all, parent = &self.span)]
    pub async fn pass_through(self, command: &CliCommand) -> Result<i32> {
        if self.stack.fence.is_some() && !command.changes_nothing() {
            return Err(config::never("a command that no review sees")
                .with_hint("the operator can run it with no policy, if they trust the stack"));
        }
        if !command.changes_nothing() {
            inputs::require_real(&self.assumed, "the command was not run")?;
        }
        self.cli.reporter.clean(self.cli.pass_through(command).await)
    }

    async fn outputs_after_apply(&mut self, known: Option<StateOutputs>) -> Result<Outputs> {
        let from_state = match known {
            Some(outputs) => outputs,
            None => self.cli.outputs().await?.unwrap_or_default(),
        };
        outputs::through_steps(from_state, &mut self.steps, Some(&mut self.generated)).await
    }
}
