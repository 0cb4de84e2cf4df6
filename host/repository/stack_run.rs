//! Takes one of many stacks through the one pipeline.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::checks::Claims;
use super::plan_set::{Listed, code_digest};
use super::{AllOptions, Outcome, PlanSet, Repository, Status, Task};
use crate::config::{InputSpec, label};
use crate::control::Reporter;
use crate::os::disk;
use crate::report::Result;
use crate::run::{OutputCache, Renewal, start};
use crate::{
    Control, Error, ErrorKind, Event, Operation, Outputs, Plan, Review, ReviewedRun, Run,
    RunOptions, Runtime, SaveOptions, Stack, WithoutState,
};

/// Follows a run of many stacks, and approves its applies. Calls may come at once, from any of its
/// tasks.
pub trait Overseer: Send + Sync + 'static {
    /// Something has happened in `stack`.
    fn event(&self, _stack: &str, _event: Event) {}

    /// Whether to apply a plan that has changes, and that its review has let through.
    fn approve(
        &self,
        stack: &str,
        plan: &Plan,
        review: &Review,
    ) -> impl Future<Output = bool> + Send;

    /// A stack that was begun has ended.
    fn ended(&self, _outcome: &Outcome) {}
}

/// What the stacks of one run share.
pub(super) struct SharedRun<O> {
    runtime: Runtime,
    task: Task,
    pub options: AllOptions,
    output_cache: Arc<OutputCache>,
    /// The stacks whose outputs others take.
    read: HashSet<usize>,
    pub outcomes: Vec<OnceLock<Outcome>>,
    /// For each stack that was planned, the outputs that its apply would change; `None` for any.
    changing: Vec<OnceLock<Option<BTreeSet<String>>>>,
    /// Each stack's entry in the set of plans that the run saves or applies.
    pub listed: Vec<OnceLock<Listed>>,
    pub claims: Claims,
    pub overseer: O,
}

impl<O: Overseer> SharedRun<O> {
    pub fn new(
        runtime: &Runtime,
        repository: &Repository,
        task: Task,
        options: &AllOptions,
        at_once: NonZeroUsize,
        overseer: O,
        control: &Control,
    ) -> Self {
        let stack_graph = &repository.stack_graph;
        let mut options = options.clone();
        let operation = match task {
            Task::Plan => Operation::Plan,
            Task::Apply => Operation::applying(options.plan.destroy),
            Task::Drift => Operation::Drift,
            Task::Output => Operation::Output,
            Task::Command => Operation::Command,
        };
        options.run = options
            .run
            .for_operation(operation)
            .with_run_id(&runtime.host, control);
        let output_cache = Arc::new(OutputCache::new(
            stack_graph.clone(),
            &options.run,
            at_once.get() > 1,
        ));
        options.run.output_cache = Some(output_cache.clone());
        options.run.without_state = match task {
            Task::Plan | Task::Apply if options.plan.destroy => WithoutState::Destroy,
            Task::Plan => WithoutState::Defaults,
            Task::Output | Task::Command => WithoutState::Proceed,
            _ => WithoutState::Refuse,
        };

        let read = repository
            .in_order()
            .into_iter()
            .flat_map(|index| &stack_graph.stacks[index].inputs)
            .filter(|input| !input.vars.is_empty())
            .filter_map(|input| stack_graph.position(input.stack()?))
            .collect();
        Self {
            runtime: runtime.clone(),
            task,
            options,
            output_cache,
            read,
            outcomes: stack_graph.needs.iter().map(|_| OnceLock::new()).collect(),
            changing: stack_graph.needs.iter().map(|_| OnceLock::new()).collect(),
            listed: stack_graph.needs.iter().map(|_| OnceLock::new()).collect(),
            claims: Claims::new(&repository.top),
            overseer,
        }
    }

    /// The outcomes of a run that a check has refused: the stack in `dir` fails, and the rest are
    /// skipped.
    pub async fn refuse(
        self: &Arc<Self>,
        repository: &Repository,
        dir: &Path,
        error: Error,
        control: &Control,
    ) -> Vec<Outcome> {
        let stack_graph = &repository.stack_graph;
        if let Some(index) = stack_graph.position(dir) {
            let reporter = Reporter::new(&self.control_for(repository.name(index), control));
            self.announce_unstarted(&stack_graph.stacks[index], Some(&error), &reporter)
                .await;
        }

        let refused = self.fail(label(&repository.top, dir), error);

        let skipped: Vec<_> = repository
            .in_order()
            .into_iter()
            .map(|index| repository.name(index))
            .filter(|name| *name != refused.stack)
            .map(Outcome::skipped)
            .collect();
        [refused].into_iter().chain(skipped).collect()
    }

    /// Reports an `error` that is not that of a stack's own run.
    pub fn fail(&self, stack: String, error: Error) -> Outcome {
        let failed = Outcome {
            status: Status::Failed,
            error: Some(error),
            ..Outcome::skipped(stack)
        };
        self.overseer.ended(&failed);
        failed
    }

    /// Tells the `notify` steps of a stack that has no run how it has ended.
    async fn announce_unstarted(&self, stack: &Stack, error: Option<&Error>, reporter: &Reporter) {
        if !matches!(self.task, Task::Output | Task::Command) {
            self.runtime
                .announce_unstarted(stack, &self.options.run, reporter, error)
                .await;
        }
    }

    /// Starts the stack's run. Returns `None` if it is to be destroyed, and has nothing to destroy.
    async fn start(&self, stack: &Stack, control: &Control) -> Result<Option<Run>> {
        let options = &self.options.run;
        let reporter = Reporter::new(control);
        let ended =
            match reporter.clean(start(&self.runtime, stack, options, None, &reporter).await) {
                Ok(run) => return Ok(Some(run)),
                // The stacks that it has inputs from may have been destroyed after it, or never
                // applied. That is no failure if this stack has no state either.
                Err(error) if self.options.plan.destroy && *error.kind() == ErrorKind::NoState => {
                    let workspace = options.workspace.as_ref();
                    let own = self.output_cache.stack_outputs(
                        &self.runtime,
                        &stack.dir,
                        workspace,
                        &reporter,
                    );
                    own.await.and_then(|own| own.map_or(Ok(()), |_| Err(error)))
                }
                Err(error) => Err(error),
            };
        self.announce_unstarted(stack, ended.as_ref().err(), &reporter)
            .await;
        ended.map(|()| None)
    }

    /// A control that gives its events to the overseer, as those of `stack`.
    pub fn control_for(self: &Arc<Self>, stack: String, control: &Control) -> Control {
        let all = self.clone();
        control.observed_by(move |event| all.overseer.event(&stack, event))
    }

    /// The names of the inputs of the stack at `index` that an apply of the others would change. An
    /// input that only orders the stacks counts if this stack may read that state by other means.
    fn pending_inputs(&self, index: usize, reads_remote_state: bool) -> Vec<String> {
        let stack_graph = &self.output_cache.stack_graph;
        let inputs = &stack_graph.stacks[index].inputs;
        let reads_otherwise =
            reads_remote_state || inputs.iter().any(|input| input.stack().is_none());
        let is_pending = |input: &&InputSpec| {
            let changing = input
                .stack()
                .and_then(|dir| self.changing[stack_graph.position(dir)?].get());
            changing.is_some_and(|outputs| match outputs {
                Some(outputs) if outputs.is_empty() => false,
                _ if input.vars.is_empty() => reads_otherwise,
                Some(outputs) => input
                    .vars
                    .values()
                    .any(|output| outputs.contains(output.first())),
                None => true,
            })
        };
        inputs
            .iter()
            .filter(is_pending)
            .map(|input| input.name.clone())
            .collect()
    }

    /// Runs the stack at `index`, and records its outcome.
    pub async fn run(
        self: &Arc<Self>,
        index: usize,
        name: String,
        control: &Control,
    ) -> Result<()> {
        let start = Instant::now();
        let mut outcome = Outcome::skipped(name.clone());
        let control = self.control_for(name, control);
        let ended = match (self.task, &self.options.plans) {
            (Task::Apply, Some(set)) => {
                Box::pin(self.apply_saved(index, set, &control, &mut outcome)).await
            }
            _ => Box::pin(self.carry_out(index, &control, &mut outcome)).await,
        };

        outcome.status = match ended.as_ref().map_err(Error::kind) {
            Ok(&status) => status,
            Err(ErrorKind::Denied { review }) => {
                outcome.review = Some((**review).clone());
                Status::Denied
            }
            Err(ErrorKind::OutputsAfterApply) => Status::OutputsFailed,
            Err(ErrorKind::NeedsApproval) => Status::Waiting,
            Err(_) => Status::Failed,
        };
        outcome.error = ended.as_ref().err().cloned();
        if let Some(partial) = outcome.error.as_ref().and_then(Error::plan) {
            outcome.plan = Some(partial.clone());
        }
        outcome.time = start.elapsed();
        self.overseer
            .ended(self.outcomes[index].get_or_init(|| outcome));
        // A command that only reads has no bearing on the stacks after it.
        let only_reads = self
            .options
            .command
            .as_ref()
            .is_some_and(|command| command.changes_nothing());
        ended.map(drop).or_else(|error| {
            if only_reads && self.task == Task::Command {
                Ok(())
            } else {
                Err(error)
            }
        })
    }

    /// Takes the stack at `index` as far as the task goes, filling in `outcome` on the way.
    async fn carry_out(
        &self,
        index: usize,
        control: &Control,
        outcome: &mut Outcome,
    ) -> Result<Status> {
        let options = &self.options.run;
        let planning = &self.options.plan;
        let stack = &self.output_cache.stack_graph.stacks[index];
        let workspace = options.workspace.as_ref();

        let Some(mut run) = self.start(stack, control).await? else {
            return Ok(Status::Unchanged);
        };
        if let Some(location) = run.location() {
            run.unless_failed(self.claims.claim(&stack.dir, location))
                .await?;
        }

        if let (Task::Command, Some(command)) = (self.task, &self.options.command) {
            let has_changes = run.pass_through(command).await? != 0;
            return Ok(status_of(has_changes));
        } else if self.task == Task::Output {
            let outputs = run.outputs_if_any().await?;
            outcome.outputs = Some(outputs.clone().unwrap_or_default());
            self.output_cache
                .publish(&self.runtime.host, index, workspace, Ok(outputs));
            return Ok(Status::Unchanged);
        } else if self.task != Task::Apply && self.read.contains(&index) && !planning.destroy {
            // Read its outputs now, while it is initialised anyway. A failure affects only their
            // readers.
            self.output_cache.publish(
                &self.runtime.host,
                index,
                workspace,
                run.peek_outputs().await,
            );
        }
        if self.task == Task::Drift {
            let plan = outcome.plan.insert(run.drift(planning).await?);
            return Ok(status_of(!plan.in_sync));
        }
        if planning.destroy && !run.unless_failed(run.has_workspace().await).await? {
            run.announce(None).await;
            return Ok(Status::Unchanged);
        }

        let mut planned = run.plan(planning).await?;
        let reads_remote_state = planned.reads_remote_state();
        if self.task == Task::Plan && !planning.destroy {
            let pending = self.pending_inputs(index, reads_remote_state);
            let _ =
                self.changing[index].set(planned.changed_outputs().filter(|_| pending.is_empty()));
            planned.await_inputs(pending);
        }

        let plan = outcome.plan.insert(planned.plan().clone());
        let has_changes = plan.has_changes || !plan.pending_inputs.is_empty();
        let is_provisional = reads_remote_state && !plan.pending_inputs.is_empty();
        let reviewed = planned.review().await?;
        outcome.review = Some(reviewed.review().clone());
        if self.task == Task::Plan {
            let saved = match &self.options.plans {
                Some(set) => {
                    self.save(index, &reviewed, set, (&outcome.stack, is_provisional))
                        .await
                }
                None => Ok(()),
            };
            reviewed.finish(saved.as_ref().err()).await;
            saved?;
            return Ok(status_of(has_changes));
        }

        self.approve_and_apply(index, reviewed, has_changes, control, outcome)
            .await
    }

    async fn save(
        &self,
        index: usize,
        reviewed: &ReviewedRun,
        set: &PlanSet,
        (name, is_provisional): (&str, bool),
    ) -> Result<()> {
        let path = set.path_of(name);
        let dir = path.parent().unwrap_or(&set.dir);
        disk::create_private_dir(dir).map_err(|cause| Error::file("create", dir, cause))?;
        let options = SaveOptions {
            out: Some(path),
            recipients: set.recipients.clone(),
        };
        let _ = self.listed[index].set(Listed {
            stack: name.to_owned(),
            id: reviewed.save(&options).await?.id,
            code: code_digest(&self.runtime, reviewed.stack())?,
            is_provisional,
        });
        Ok(())
    }

    /// Reviews and applies the saved plan of the stack at `index`, or the one that takes its place.
    async fn apply_saved(
        &self,
        index: usize,
        set: &PlanSet,
        control: &Control,
        outcome: &mut Outcome,
    ) -> Result<Status> {
        let stack = &self.output_cache.stack_graph.stacks[index];
        let listed = self.listed[index]
            .get()
            .expect("only the stacks that have a plan are selected");
        let options = RunOptions {
            renewal: if listed.is_provisional {
                Renewal::Always
            } else {
                Renewal::IfOutdated
            },
            ..self.options.run.clone()
        };
        let file = set.open(listed)?;
        let planned = self
            .runtime
            .resume_with(stack, &file, (&options, &self.options.plan), control)
            .await?;
        outcome.plan = Some(planned.plan().clone());

        let mut reviewed = planned.review().await?;
        outcome.review = Some(reviewed.review().clone());
        reviewed.check().await?;
        let (outputs, plan) = reviewed.apply_telling_plan().await?;
        let has_changes = outcome.plan.insert(plan).has_changes;
        Ok(self.publish(index, outcome.outputs.insert(outputs), has_changes))
    }

    /// Applies a reviewed plan. The overseer is asked first if the plan has changes.
    async fn approve_and_apply(
        &self,
        index: usize,
        mut reviewed: ReviewedRun,
        has_changes: bool,
        control: &Control,
        outcome: &mut Outcome,
    ) -> Result<Status> {
        reviewed.check().await?;
        if has_changes {
            let asking = self
                .overseer
                .approve(&outcome.stack, reviewed.plan(), reviewed.review());
            let answer = control.unless_stopped(asking).await;
            if !matches!(answer, Ok(true)) {
                reviewed.finish(None).await;
                answer?;
                let message = "the plan was not approved; nothing was applied";
                return Err(Error::new(ErrorKind::Stopped, message));
            }
        }

        let outputs = outcome.outputs.insert(reviewed.apply().await?);
        Ok(self.publish(index, outputs, has_changes))
    }

    /// Gives the outputs of an apply to the stacks that have inputs from them.
    fn publish(&self, index: usize, outputs: &Outputs, has_changes: bool) -> Status {
        let workspace = self.options.run.workspace.as_ref();
        self.output_cache.publish(
            &self.runtime.host,
            index,
            workspace,
            Ok(Some(outputs.clone())),
        );
        if has_changes {
            self.output_cache.forget_backends();
            Status::Applied
        } else {
            Status::Unchanged
        }
    }
}

/// The status of a stack that has been looked at, and not applied.
fn status_of(has_changes: bool) -> Status {
    if has_changes {
        Status::Changes
    } else {
        Status::Unchanged
    }
}
