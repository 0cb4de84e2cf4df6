//! The pipeline: prepare, init, plan, review, save, apply, outputs.

mod apply;
#[cfg(feature = "flux")]
mod controller;
mod intent;
mod options;
mod output_cache;
mod overrides;
mod pass_through;
mod plan;
pub(crate) mod prepare;
mod save;
pub(crate) mod start;
mod state_files;

use std::collections::{BTreeMap, BTreeSet};

#[cfg(feature = "flux")]
pub(crate) use apply::Journal;
pub(crate) use apply::{Destroy, Going};
pub use options::{RunOptions, WithoutState};
pub(crate) use output_cache::OutputCache;
pub(crate) use overrides::ControllerOverrides;
pub(crate) use plan::Draft;
pub use plan::{PlannedRun, ReviewedRun};
use prepare::inputs;
pub(crate) use prepare::{
    CliSelector, Found, Inputs, Layer, Preparation, Setting, for_providers as provider_environment,
};
pub use save::{SaveOptions, SavedPlan};
use tracing::{Span, instrument};

use crate::plan::saved::SavedVariable;
use crate::report::Result;
use crate::step::{GeneratedFiles, Steps, through_steps};
use crate::terraform::{Cli, Location, Overrides, StateOutputs};
use crate::{Outputs, Plan, PlanOptions, Runtime, Stack};

/// A stack that is prepared and initialised. No other run can use its directory while this lives.
///
/// Dropping one of its futures stops the CLI as [`Control::stop`](crate::Control::stop) does.
pub struct Run {
    runtime: Runtime,
    stack: Stack,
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
    /// Works out what an apply would change.
    #[instrument(skip_all, parent = &self.span)]
    pub async fn plan(mut self, options: &PlanOptions) -> Result<PlannedRun> {
        let drafting = async {
            if options.destroy {
                self.cli.require_workspace().await?;
                self.accept_stand_ins_for_destroy();
            }
            intent::check_plan_flags(&self.stack, options)?;
            self.draft(options).await
        };
        let draft = drafting.await;
        let draft = self.cli.reporter.clean(draft)?;
        Ok(PlannedRun::of(
            self,
            draft,
            options.destroy,
            !options.targets.is_empty(),
        ))
    }

    /// Plans only to look: at [`Plan::drift`], and at what an apply would change.
    pub async fn drift(self, options: &PlanOptions) -> Result<Plan> {
        self.cli
            .reporter
            .clean(self.cli.require_workspace().await)?;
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
                self.cli
                    .reporter
                    .warn("the state is empty, so there are no outputs", None);
                return Ok(None);
            };
            through_steps(from_state, &mut self.steps, Some(&mut self.generated))
                .await
                .map(Some)
        };
        let outputs = outputs.await;
        self.cli.reporter.clean(outputs)
    }

    /// The same for another stack's input, so that no file changes. `None` if there is no state.
    pub(crate) async fn peek_outputs(&mut self) -> Result<Option<Outputs>> {
        let outputs = async {
            let from_state = if self.cli.has_workspace().await? {
                self.cli.outputs().await?
            } else {
                None
            };
            let Some(from_state) = from_state else {
                return Ok(None);
            };
            through_steps(from_state, &mut self.steps, None)
                .await
                .map(Some)
        };
        let outputs = outputs.await;
        self.cli.reporter.clean(outputs)
    }

    /// Frees the state's lock, which a run that died has left.
    #[instrument(skip_all, parent = &self.span)]
    pub async fn unlock(self, lock_id: &str) -> Result<()> {
        self.cli.reporter.clean(self.cli.unlock(lock_id).await)
    }

    /// Whether the workspace exists, and its state holds anything.
    pub(crate) async fn has_state(&self) -> Result<bool> {
        let reading =
            async { Ok(self.has_workspace().await? && self.cli.outputs().await?.is_some()) };
        self.cli.reporter.clean(reading.await)
    }

    /// The same for all of the backend's workspaces.
    pub(crate) async fn has_any_state(mut self) -> Result<bool> {
        if !self.cli.has_workspaces() {
            return self.has_state().await;
        }
        for name in self.cli.reporter.clean(self.cli.workspaces().await)? {
            self.cli.workspace = Some(name);
            if self.has_state().await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `None` if the backend's settings do not tell.
    pub(crate) fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    pub(crate) async fn has_workspace(&self) -> Result<bool> {
        self.cli.reporter.clean(self.cli.has_workspace().await)
    }

    fn workspace(&self) -> &str {
        &self.steps.scope.workspace
    }

    /// A destroy creates and updates nothing, so no stand-in can reach a resource.
    fn accept_stand_ins_for_destroy(&mut self) {
        if self.options.without_state == WithoutState::Destroy {
            self.missing_inputs.clear();
        }
    }

    async fn outputs_after_apply(&mut self, known: Option<StateOutputs>) -> Result<Outputs> {
        let from_state = match known {
            Some(outputs) => outputs,
            None => self.cli.outputs().await?.unwrap_or_default(),
        };
        through_steps(from_state, &mut self.steps, Some(&mut self.generated)).await
    }
}
