//! What must hold of all the stacks together, before any of them is begun.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{AllOptions, Repository, Task};
use crate::config::discovery::{self, Discovered};
use crate::control::Reporter;
use crate::os::disk;
use crate::report::suggest;
use crate::run::prepare::outline;
use crate::run::prepare::outline::Outline;
use crate::run::{DestroyCheck, DestroyedStack, OutputCache};
use crate::terraform::Location;
use crate::{Control, Error, ErrorKind, Event, Operation, Runtime, Stack};

/// Why nothing runs, with the directory of the stack that the error is about.
pub(super) type Refusal = (PathBuf, Error);

/// Which stack owns each state. A stack whose backend is not known until its sources are applied
/// claims its state here when its turn comes.
pub(super) struct Claims {
    top: PathBuf,
    owners: Mutex<HashMap<Location, PathBuf>>,
}

impl Claims {
    pub fn new(top: &Path) -> Self {
        Self {
            top: top.to_owned(),
            owners: Mutex::default(),
        }
    }

    /// Claims the state at `location` for the stack in `dir`. Fails if another stack has it.
    pub fn claim(&self, dir: &Path, location: &Location) -> Result<(), Error> {
        let owner = self
            .lock()
            .entry(location.clone())
            .or_insert_with(|| dir.to_owned())
            .clone();
        let mut shared =
            outline::shared_states([(dir, location), (&*owner, location)], &self.top, |_| true);
        shared.pop_first().map_or(Ok(()), |(_, error)| Err(error))
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Location, PathBuf>> {
        self.owners.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What the stacks' outlines tell before any of them runs.
struct Survey<'a> {
    /// Where each stack keeps its state, by the stack's directory.
    locations: HashMap<&'a Path, Location>,
    /// The variables that the run's stacks declare, or `None` if some cannot be known.
    declared: Option<BTreeSet<String>>,
    /// The same for all stacks of the repository.
    used: Option<BTreeSet<String>>,
}

pub(super) struct Checks<'a> {
    pub runtime: &'a Runtime,
    pub repository: &'a Repository,
    pub options: &'a AllOptions,
    /// Gives the control that reports for the stack in a directory.
    pub control_for: &'a (dyn Fn(&Path) -> Control + Sync),
}

impl Checks<'_> {
    /// Runs every check, and enters the states that are known by now in `claims`.
    pub async fn pass(&self, task: Task, claims: &Claims) -> Result<(), Refusal> {
        let Repository { top, deleted, .. } = self.repository;
        if let Some(deleted) = deleted.iter().find(|deleted| deleted.had_module) {
            return Err((
                deleted.dir.clone(),
                deleted.error(top, "its resources may still exist"),
            ));
        }

        let Some(first) = self.selected().next() else {
            return Ok(());
        };
        let blame = |error| (first.dir.clone(), error);

        let all = self.all_stacks().await.map_err(blame)?;
        // What is read now must not serve the run, whose applies come later.
        let output_cache = Arc::new(OutputCache::new(
            self.repository.stack_graph.clone(),
            &self.options.run,
            false,
        ));
        let Some(Survey {
            locations,
            declared,
            used,
        }) = self.survey(&all, &output_cache).await
        else {
            return Ok(());
        };

        if let Some(shared) = &self.options.run.output_cache
            && let Some(used) = used
        {
            let _ = shared.used_variables.set(used);
        }
        self.require_own_states(&locations)?;
        claims.lock().extend(
            locations
                .iter()
                .map(|(dir, location)| (location.clone(), dir.to_path_buf())),
        );
        if let Some(declared) = &declared {
            self.require_declared(declared).map_err(blame)?;
        }

        if self.options.plan.destroy {
            self.require_workspace().await.map_err(blame)?;
        }
        if self.options.plan.destroy && task == Task::Apply {
            let going = self.selected().map(|stack| DestroyedStack {
                stack,
                location: locations.get(&*stack.dir),
            });
            let reporter = &Reporter::new(&(self.control_for)(&first.dir));
            let destroy = DestroyCheck {
                runtime: self.runtime,
                going: going.collect(),
                base: top,
                options: &self.options.run,
                reporter,
            };
            destroy.check(&all, None).await?;
        }
        Ok(())
    }

    /// Outlines every stack. Returns `None` if the run was stopped.
    async fn survey<'a>(
        &self,
        all: &'a Discovered,
        output_cache: &Arc<OutputCache>,
    ) -> Option<Survey<'a>> {
        let options = &self.options.run;
        let mut locations = HashMap::new();
        let mut declared = Some(BTreeSet::new());
        let mut used = Some(BTreeSet::new());

        for stack in &all.stacks {
            // No step is called for a stack that the command has nothing to do with.
            let is_in_graph = self.repository.stack_graph.position(&stack.dir).is_some();
            if !is_in_graph && outline::needs_steps(stack) {
                used = None;
                continue;
            }

            match Outline::read(
                self.runtime,
                stack,
                options,
                &(self.control_for)(&stack.dir),
            )
            .await
            {
                Ok(outline) => {
                    let location = if outline.is_computed() && is_in_graph {
                        self.initialised_location(stack, output_cache).await
                    } else {
                        outline.location(
                            stack,
                            &stack.dir,
                            &options.workspace_of(&self.runtime.host, stack),
                        )
                    };
                    if let Some(location) = location {
                        locations.insert(&*stack.dir, location);
                    }
                    if let Some(names) = &mut used {
                        names.extend(outline.variables.clone());
                    }
                    if is_in_graph && let Some(names) = &mut declared {
                        names.extend(outline.variables.clone());
                    }
                }
                Err(error) if *error.kind() == ErrorKind::Stopped => return None,
                // The stack's own run will say what is wrong with it.
                Err(_) => {
                    used = None;
                    declared = declared.filter(|_| {
                        !is_in_graph || !(outline::needs_steps(stack) || stack.source.is_some())
                    });
                }
            }
        }
        Some(Survey {
            locations,
            declared,
            used,
        })
    }

    /// Initialises the stack to learn where its state is. Returns `None` if it cannot be
    /// initialised yet; its run then [claims](Claims) the state.
    async fn initialised_location(
        &self,
        stack: &Stack,
        output_cache: &Arc<OutputCache>,
    ) -> Option<Location> {
        let options = output_cache.options_in(self.options.run.workspace.as_ref());
        let control =
            (self.control_for)(&stack.dir).without(|event| !matches!(event, Event::Audit { .. }));
        self.runtime
            .start(stack, &options, &control)
            .await
            .ok()?
            .location()
            .cloned()
    }

    fn selected(&self) -> impl Iterator<Item = &Stack> {
        self.repository
            .in_order()
            .into_iter()
            .map(|index| &self.repository.stack_graph.stacks[index])
    }

    /// The stacks of the graph, followed by the others in their repository.
    async fn all_stacks(&self) -> Result<Discovered, Error> {
        let Repository {
            top,
            opener,
            stack_graph,
            ..
        } = self.repository.clone();
        disk::off_executor(move || {
            let mut all = discovery::neighbours(&opener, &top)?;
            all.stacks
                .retain(|stack| stack_graph.position(&stack.dir).is_none());
            all.stacks.splice(..0, stack_graph.stacks.iter().cloned());
            Ok(all)
        })
        .await?
    }

    /// Fails if a stack of the graph shares its state with another. A selected stack is blamed
    /// first.
    fn require_own_states(&self, locations: &HashMap<&Path, Location>) -> Result<(), Refusal> {
        let Repository {
            top, stack_graph, ..
        } = self.repository;
        let selected: HashSet<_> = self.selected().map(|stack| &*stack.dir).collect();
        let shared = |is_concerned: &dyn Fn(&Path) -> bool| {
            let located = locations.iter().map(|(dir, location)| (*dir, location));
            outline::shared_states(located, top, is_concerned).pop_first()
        };
        let clash = shared(&|dir| selected.contains(dir))
            .or_else(|| shared(&|dir| stack_graph.position(dir).is_some()));
        clash.map_or(Ok(()), |(dir, error)| Err((dir.to_owned(), error)))
    }

    /// Fails if `--var` sets a variable that no stack declares.
    fn require_declared(&self, declared: &BTreeSet<String>) -> Result<(), Error> {
        let Some((name, _)) = self
            .options
            .run
            .vars
            .iter()
            .find(|(name, _)| !declared.contains(name))
        else {
            return Ok(());
        };
        Err(Error::invalid(format!(
            "--var sets `{}`, which no stack declares",
            crate::printable(name)
        ))
        .with_help(suggest::did_you_mean(
            name,
            declared.iter().map(String::as_str),
        )))
    }

    /// A stack that lacks the workspace has nothing to destroy. If all do, its name is wrong.
    async fn require_workspace(&self) -> Result<(), Error> {
        let Some(name) = self
            .options
            .run
            .named_workspace(&self.runtime.host)
            .filter(|name| name != "default")
        else {
            return Ok(());
        };

        let stacks: Vec<_> = self.selected().collect();
        for stack in stacks {
            let control = (self.control_for)(&stack.dir);
            let looking = async {
                self.runtime
                    .start(
                        stack,
                        &self.options.run.for_operation(Operation::Read),
                        &control,
                    )
                    .await?
                    .has_workspace()
                    .await
            };
            // A stack that cannot be read will fail in its turn.
            if looking.await.unwrap_or(true) {
                return Ok(());
            }
        }
        Err(Error::invalid(format!(
            "there is no workspace `{}` in any of the stacks",
            crate::printable(&name)
        )))
    }
}
