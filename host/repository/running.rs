//! Takes each selected stack through the one pipeline.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::checks::{Checks, Claims};
use super::{AllOptions, Outcome, Repository, Status, Task};
use crate::config::{InputSpec, label};
use crate::control::{Reporter, graph};
use crate::report::Result;
use crate::run::{OutputCache, start};
use crate::{
    Control, Error, ErrorKind, Event, Operation, Plan, Review, ReviewedRun, Run, Runtime, Stack,
    WithoutState,
};

const AT_ONCE: NonZeroUsize = NonZeroUsize::new(4).unwrap();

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
struct SharedRun<O> {
    runtime: Runtime,
    task: Task,
    options: AllOptions,
    output_cache: Arc<OutputCache>,
    /// The stacks whose outputs others take.
    read: HashSet<usize>,
    outcomes: Vec<OnceLock<Outcome>>,
    /// For each stack that was planned, the outputs that its apply would change; `None` for any.
    changing: Vec<OnceLock<Option<BTreeSet<String>>>>,
    claims: Claims,
    overseer: O,
}

impl Runtime {
    /// Returns an outcome for each selected stack, in the order of their running. One that does not
    /// succeed holds back only those that depend on it, or in a destroy, those that it depends on.
    ///
    /// None is begun if two stacks have one state, if no stack declares one of the variables, if
    /// one [was deleted](Repository::retain_affected), or if a live stack needs one that is to be
    /// destroyed. The stack that this is about then fails, selected or not, and the rest are
    /// skipped.
    ///
    /// `control` stops them all, as does dropping the future. Their events go to `overseer`
    /// instead.
    pub async fn run_all(
        &self,
        repository: &Repository,
        task: Task,
        options: &AllOptions,
        overseer: impl Overseer,
        control: &Control,
    ) -> Vec<Outcome> {
        let at_once = options
            .at_once
            .unwrap_or_else(|| default_at_once(repository));
        let all = Arc::new(SharedRun::new(
            self, repository, task, options, at_once, overseer,
        ));

        if let Err((dir, error)) = repository.check_on(&self.host) {
            return all.refuse(repository, dir, error, control).await;
        }

        let control_for = |dir: &Path| all.control_for(label(&repository.top, dir), control);
        let checks = Checks {
            runtime: self,
            repository,
            options: &all.options,
            control_for: &control_for,
        };
        if let Err((dir, error)) = checks.pass(task, &all.claims).await {
            return all.refuse(repository, &dir, error, control).await;
        }

        // A stack that is not selected is passed through, so that it still keeps the others in
        // order.
        let work = |index: usize| {
            let all = all.clone();
            let name = repository.selected[index].then(|| repository.name(index));
            let control = control.clone();
            Some(async move {
                if let Some(name) = name {
                    all.run(index, name, &control).await
                } else {
                    Ok(())
                }
            })
        };
        let is_reversed = options.plan.destroy;
        let needs = &repository.stack_graph.needs;
        let dependants = graph::reversed(needs);
        let waits_for = if is_reversed { &dependants } else { needs };
        graph::walk(waits_for, at_once, control, work).await;

        let mut order = repository.in_order();
        if is_reversed {
            order.reverse();
        }
        order
            .into_iter()
            .map(|index| {
                all.outcomes[index]
                    .get()
                    .cloned()
                    .unwrap_or_else(|| Outcome::skipped(repository.name(index)))
            })
            .collect()
    }
}

/// How many stacks run at once if the caller does not say.
fn default_at_once(repository: &Repository) -> NonZeroUsize {
    // A tenant's code could change a neighbour's files between the host's checks and their use.
    let can_meddle = repository
        .stack_graph
        .stacks
        .iter()
        .filter_map(|stack| stack.trust.policy())
        .any(|policy| policy.runs_tenants_code());
    if can_meddle {
        NonZeroUsize::MIN
    } else {
        AT_ONCE
    }
}

impl<O: Overseer> SharedRun<O> {
    fn new(
        runtime: &Runtime,
        repository: &Repository,
        task: Task,
        options: &AllOptions,
        at_once: NonZeroUsize,
        overseer: O,
    ) -> Self {
        let stack_graph = &repository.stack_graph;
        let mut options = options.clone();
        let operation = match task {
            Task::Plan => Operation::Plan,
            Task::Apply => Operation::applying(options.plan.destroy),
            Task::Drift => Operation::Drift,
            Task::Output => Operation::Output,
        };
        options.run = options
            .run
            .for_operation(operation)
            .with_run_id(&runtime.host);
        let output_cache = Arc::new(OutputCache::new(
            stack_graph.clone(),
            &options.run,
            at_once.get() > 1,
        ));
        options.run.output_cache = Some(output_cache.clone());
        options.run.without_state = match task {
            Task::Plan | Task::Apply if options.plan.destroy => WithoutState::Destroy,
            Task::Plan => WithoutState::Defaults,
            Task::Output => WithoutState::Proceed,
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
            claims: Claims::new(&repository.top),
            overseer,
        }
    }

    /// The outcomes of a run that a check has refused: the stack in `dir` fails, and the rest are
    /// skipped.
    async fn refuse(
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

        let refused = Outcome {
            status: Status::Failed,
            error: Some(error),
            ..Outcome::skipped(label(&repository.top, dir))
        };
        self.overseer.ended(&refused);

        let skipped: Vec<_> = repository
            .in_order()
            .into_iter()
            .map(|index| repository.name(index))
            .filter(|name| *name != refused.stack)
            .map(Outcome::skipped)
            .collect();
        [refused].into_iter().chain(skipped).collect()
    }

    /// Tells the `notify` steps of a stack that has no run how it has ended.
    async fn announce_unstarted(&self, stack: &Stack, error: Option<&Error>, reporter: &Reporter) {
        if self.task != Task::Output {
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
    fn control_for(self: &Arc<Self>, stack: String, control: &Control) -> Control {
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
                Some(outputs) => input.vars.values().any(|output| outputs.contains(output)),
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
    async fn run(self: &Arc<Self>, index: usize, name: String, control: &Control) -> Result<()> {
        let start = Instant::now();
        let mut outcome = Outcome::skipped(name.clone());
        let control = self.control_for(name, control);
        let ended = self.carry_out(index, &control, &mut outcome).await;

        outcome.status = match ended.as_ref().map_err(Error::kind) {
            Ok(&status) => status,
            Err(ErrorKind::Denied { review }) => {
                outcome.review = Some((**review).clone());
                Status::Denied
            }
            Err(ErrorKind::OutputsAfterApply) => Status::OutputsFailed,
            Err(_) => Status::Failed,
        };
        outcome.error = ended.as_ref().err().cloned();
        if let Some(partial) = outcome.error.as_ref().and_then(Error::plan) {
            outcome.plan = Some(partial.clone());
        }
        outcome.time = start.elapsed();
        self.overseer
            .ended(self.outcomes[index].get_or_init(|| outcome));
        ended.map(drop)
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

        if self.task == Task::Output {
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
            return Ok(if plan.in_sync {
                Status::Unchanged
            } else {
                Status::Changes
            });
        }
        if planning.destroy && !run.unless_failed(run.has_workspace().await).await? {
            run.announce(None).await;
            return Ok(Status::Unchanged);
        }

        let mut planned = run.plan(planning).await?;
        if self.task == Task::Plan && !planning.destroy {
            let pending = self.pending_inputs(index, planned.reads_remote_state());
            let _ =
                self.changing[index].set(planned.changed_outputs().filter(|_| pending.is_empty()));
            planned.await_inputs(pending);
        }

        let plan = outcome.plan.insert(planned.plan().clone());
        let has_changes = plan.has_changes || !plan.pending_inputs.is_empty();
        let reviewed = planned.review().await?;
        outcome.review = Some(reviewed.review().clone());
        if self.task == Task::Plan {
            reviewed.finish(None).await;
            return Ok(if has_changes {
                Status::Changes
            } else {
                Status::Unchanged
            });
        }

        self.approve_and_apply(index, reviewed, has_changes, control, outcome)
            .await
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

        let workspace = self.options.run.workspace.as_ref();
        let outputs = outcome.outputs.insert(reviewed.apply().await?);
        self.output_cache.publish(
            &self.runtime.host,
            index,
            workspace,
            Ok(Some(outputs.clone())),
        );
        if has_changes {
            self.output_cache.forget_backends();
            Ok(Status::Applied)
        } else {
            Ok(Status::Unchanged)
        }
    }
}
