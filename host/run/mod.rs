//! The pipeline: prepare, init, plan, apply, outputs.

mod backend;
mod boundary;
mod doctor;
mod generated;
mod ledger;
mod options;
mod outputs;
mod prepare;
mod render;
mod start;
mod steps;
mod variables;

use std::sync::Arc;
use std::time::Duration;

pub use doctor::{Check, CheckStatus};
use generated::Generated;
pub use options::RunOptions;
pub use outputs::{Output, Outputs};
pub use render::{Rendered, RenderedBackend, RenderedFile, RenderedValue};
use steps::Steps;

use crate::error::Result;
use crate::plan::PlanJson;
use crate::sandbox::Sandbox;
use crate::terraform::{self, Cli, PlanFile, StateOutputs};
use crate::{CliCommand, ErrorKind, Event, Plan, PlanOptions, StepKind};

/// tfbox's own directory in a stack.
const PRIVATE_DIR: &str = ".tfbox";

/// The sandbox and its compiled steps. Clones share them, and may run many stacks at once.
///
/// Its futures need a Tokio runtime with I/O and time enabled.
#[derive(Clone)]
pub struct Runtime {
    sandbox: Arc<Sandbox>,
}

impl Runtime {
    /// Compiled steps are kept in the user's cache directory, or under `TFBOX_CACHE_DIR`.
    pub fn new() -> Result<Self> {
        Ok(Self { sandbox: Arc::new(Sandbox::new()?) })
    }
}

/// A stack that is prepared and initialised. No other run can use its directory while this lives.
///
/// Dropping one of its futures stops the CLI as [`Control::stop`](crate::Control::stop) does.
pub struct Run {
    cli: Cli,
    steps: Steps,
    generated: Generated,
    lock_timeout: Option<Duration>,
}

impl Run {
    /// Works out what an apply would change.
    pub async fn plan(self, options: &PlanOptions) -> Result<PlannedRun> {
        let planned = async {
            let file = self.cli.plan(options, self.lock_timeout).await?;
            let json: PlanJson = terraform::decode("plan", &self.cli.show(&file).await?)?;
            let may_lose_marks = json.loses_marks() || !options.targets.is_empty();
            Ok((json.mask(file.has_changes, &self.cli.reporter.secrets)?, file, may_lose_marks))
        };
        let (plan, file, may_lose_marks) = self.cli.reporter.clean(planned.await)?;
        let destroys_all = options.destroy && options.targets.is_empty();
        Ok(PlannedRun { run: self, plan, file, destroys_all, may_lose_marks })
    }

    /// Reads the outputs from the state, and takes them through the `outputs` steps. If the state
    /// is empty those are not called, so that their files stay as they are.
    pub async fn outputs(mut self) -> Result<Outputs> {
        let outputs = async {
            self.cli.require_workspace().await?;
            let Some(from_state) = self.cli.outputs().await? else {
                self.cli.reporter.warn("the state is empty, so there are no outputs", None);
                return Ok(Outputs::new());
            };
            outputs::through_steps(from_state, &mut self.steps, &mut self.generated).await
        };
        let outputs = outputs.await;
        self.cli.reporter.clean(outputs)
    }

    /// Frees the state's lock, which a run that died has left.
    pub async fn unlock(self, lock_id: &str) -> Result<()> {
        self.cli.reporter.clean(self.cli.unlock(lock_id).await)
    }

    /// Runs the CLI with the stack's variables and backend, and this process's standard input.
    /// What it prints arrives as [`Event::CliOutput`]. Returns its exit code, 0 or 2.
    pub async fn pass_through(self, command: &CliCommand) -> Result<i32> {
        self.cli.reporter.clean(self.cli.pass_through(command).await)
    }

    async fn outputs_after_apply(&mut self, known: Option<StateOutputs>) -> Result<Outputs> {
        let from_state = match known {
            Some(outputs) => outputs,
            None => self.cli.outputs().await?.unwrap_or_default(),
        };
        outputs::through_steps(from_state, &mut self.steps, &mut self.generated).await
    }
}

/// A run with a plan, which is the only thing that it can apply.
pub struct PlannedRun {
    run: Run,
    plan: Plan,
    file: PlanFile,
    destroys_all: bool,
    /// If so, only the state can tell which outputs hold secrets.
    may_lose_marks: bool,
}

impl PlannedRun {
    /// What [`apply`](Self::apply) would do.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Applies the plan, and returns what the `outputs` steps leave. After a destroy of everything
    /// they are not called, and the files that they wrote are removed.
    pub async fn apply(self) -> Result<Outputs> {
        let Self { mut run, file, destroys_all, may_lose_marks, .. } = self;
        let reporter = run.cli.reporter.clone();
        let known = reporter.clean(run.cli.apply(file).await)?;
        reporter.emit(Event::Applied);
        let outputs = if destroys_all {
            run.generated.remove_unclaimed(StepKind::Outputs).map(|()| Outputs::new())
        } else {
            run.outputs_after_apply(known.filter(|_| !may_lose_marks)).await
        };
        reporter.clean(outputs.map_err(|error| {
            error.reword(ErrorKind::OutputsAfterApply, |cause| {
                format!("the plan was applied, but {cause}")
            })
        }))
    }
}
