//! Checks the selected stacks together, and runs them in the order of their inputs.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use super::checks::Checks;
use super::plan_set::{Index, Listed};
use super::stack_run::SharedRun;
use super::{AllOptions, Outcome, Overseer, Repository, Status, Task};
use crate::config::label;
use crate::control::{Memo, graph};
use crate::os::disk;
use crate::report::Result;
use crate::{Control, Error, Runtime};

const AT_ONCE: NonZeroUsize = NonZeroUsize::new(4).unwrap();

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
        let control = &control.sharing(&Memo::default());
        let (mut repository, mut options) = (repository.clone(), options.clone());
        let listed = self
            .take_up_task(&mut repository, task, &mut options, control)
            .await;
        let (repository, options) = (&repository, &options);
        let at_once = options
            .at_once
            .unwrap_or_else(|| default_at_once(repository, task));
        let all = Arc::new(SharedRun::new(
            self, repository, task, options, at_once, overseer, control,
        ));

        match listed {
            Ok(listed) => listed
                .into_iter()
                .for_each(|(index, listed)| drop(all.listed[index].set(listed))),
            Err(error) => {
                return all
                    .refuse(repository, &repository.top, error, control)
                    .await;
            }
        }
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
        let outcome_of = |index: usize| {
            all.outcomes[index]
                .get()
                .cloned()
                .unwrap_or_else(|| Outcome::skipped(repository.name(index)))
        };
        let mut outcomes: Vec<_> = order.iter().copied().map(outcome_of).collect();

        let are_planned = outcomes
            .iter()
            .all(|outcome| matches!(outcome.status, Status::Unchanged | Status::Changes));
        if let Some(set) = options
            .plans
            .as_ref()
            .filter(|_| task == Task::Plan && are_planned)
        {
            let stacks = order
                .iter()
                .filter_map(|&index| all.listed[index].get().cloned())
                .collect();
            let index = Index::new(self, repository, (&options.run, &options.plan), stacks).await;
            if let Err(error) = set.finish(&index) {
                outcomes.push(all.fail(".".to_owned(), error));
            }
        }
        outcomes
    }

    /// Checks what the task needs. For saved plans, it selects their stacks, gives `options` those that
    /// they were made with, and returns each with its stack's position.
    async fn take_up_task(
        &self,
        repository: &mut Repository,
        task: Task,
        options: &mut AllOptions,
        control: &Control,
    ) -> Result<Vec<(usize, Listed)>> {
        if task == Task::Command
            && options
                .command
                .as_ref()
                .is_none_or(|command| command.destroys())
        {
            return Err(
                Error::invalid("many stacks need a command that does not destroy")
                    .with_help("use `tfbox destroy --all`, which goes in reverse"),
            );
        }
        let Some(set) = &mut options.plans else {
            return Ok(Vec::new());
        };
        *set = set.checked(repository)?;
        match task {
            Task::Plan => return set.clear().map(|()| Vec::new()),
            Task::Apply => {}
            _ => return Ok(Vec::new()),
        }

        let index = Box::pin(Index::verified(
            self,
            repository,
            set,
            &options.run,
            control,
        ))
        .await?;
        options.plan.destroy = index.destroy;
        options.plan.no_refresh = index.no_refresh;
        options.run.vars.splice(..0, index.vars);
        let position = |listed: Listed| {
            Some((
                repository
                    .stack_graph
                    .position(&disk::normalize(&repository.top, &listed.stack))?,
                listed,
            ))
        };
        let listed: BTreeMap<_, _> = index.stacks.into_iter().filter_map(position).collect();
        repository.retain(|index| listed.contains_key(&index));
        Ok(listed.into_iter().collect())
    }
}

/// How many stacks run at once if the caller does not say.
fn default_at_once(repository: &Repository, task: Task) -> NonZeroUsize {
    // A tenant's code could change a neighbour's files between the host's checks and their use.
    let can_meddle = repository
        .stack_graph
        .stacks
        .iter()
        .filter_map(|stack| stack.trust.policy())
        .any(|policy| policy.runs_tenants_code());
    // What several commands print would run together, and each may read standard input.
    if can_meddle || task == Task::Command {
        NonZeroUsize::MIN
    } else {
        AT_ONCE
    }
}
