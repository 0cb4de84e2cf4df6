//! A destroy must not take away what a live stack has inputs from.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::discovery::Discovered;
use crate::config::{FILE, InputSource, InputSpec, StackGraph, label};
use crate::control::Reporter;
use crate::os::disk;
use crate::report::Result;
use crate::run::{OutputCache, start};
use crate::terraform::{BackendConfig, Location};
use crate::{Error, ErrorKind, Event, Outputs, Run, RunOptions, Runtime, Stack};

/// A stack that is about to be destroyed.
pub(crate) struct DestroyedStack<'a> {
    pub stack: &'a Stack,
    pub location: Option<&'a Location>,
}

/// A destroy of one or more stacks, to be checked against the stacks that stay.
pub(crate) struct DestroyCheck<'a> {
    pub runtime: &'a Runtime,
    pub going: Vec<DestroyedStack<'a>>,
    /// What the paths in messages, and those of [`RunOptions::despite`], start from.
    pub base: &'a Path,
    pub options: &'a RunOptions,
    pub reporter: &'a Reporter,
}

/// Where a dependant's state must be empty.
enum DependentWorkspaces {
    /// The dependant reads its source in the workspace that it is in itself.
    Same(String),
    /// The dependant names its source's workspace, so any of its own workspaces may read it.
    All,
}

impl DestroyCheck<'_> {
    /// Fails, with the directory of the stack that is needed, if one of the `others` needs it.
    /// `own_outputs` has those of the first stack that goes, if the caller holds its directory.
    pub async fn check(
        &self,
        others: &Discovered,
        own_outputs: Option<&Result<Option<Outputs>>>,
    ) -> Result<(), (PathBuf, Error)> {
        let despite = self
            .options
            .despite
            .iter()
            .map(|path| disk::locate(self.base, path));
        let exempt: HashSet<_> = despite
            .chain(self.going.iter().map(|going| going.stack.dir.clone()))
            .collect();

        self.check_broken(others, &exempt)?;

        let mut dependences = Vec::new();
        for other in others
            .stacks
            .iter()
            .filter(|other| !exempt.contains(&other.dir))
        {
            for going in &self.going {
                let workspaces_read = other
                    .inputs
                    .iter()
                    .filter_map(|input| self.dependence(other, input, going));
                dependences.extend(workspaces_read.map(|workspaces| (other, going, workspaces)));
            }
        }

        for (other, going, workspaces) in dependences {
            let problem = match self.is_live(other, workspaces, own_outputs).await {
                Ok(false) => continue,
                Ok(true) => "has inputs from it, and still has a state".to_owned(),
                Err(error) if *error.kind() == ErrorKind::Stopped => {
                    return Err((going.stack.dir.clone(), error));
                }
                Err(error) => format!("has inputs from it, and its state cannot be read: {error}"),
            };
            return Err(self.refusal(going, &other.dir, &problem));
        }
        Ok(())
    }

    /// Fails if a stack that cannot be opened may have inputs from a stack that goes.
    fn check_broken(
        &self,
        others: &Discovered,
        exempt: &HashSet<PathBuf>,
    ) -> Result<(), (PathBuf, Error)> {
        for (dir, error) in &others.broken {
            if exempt.contains(dir) {
                continue;
            }

            // The text of its file may still show that it has nothing to do with these stacks.
            let text = disk::read_lossy(dir, FILE).unwrap_or_default();
            let is_named = |going: &&DestroyedStack<'_>| {
                going
                    .stack
                    .dir
                    .file_name()
                    .is_some_and(|name| text.contains(&*name.to_string_lossy()))
            };
            if let Some(going) = self.going.iter().find(is_named)
                && text.contains("inputs")
            {
                let problem = format!("may have inputs from it, and cannot be opened: {error}");
                return Err(self.refusal(going, dir, &problem));
            }
        }
        Ok(())
    }

    /// The workspaces in which `input` of `other` reads `going`, or `None` if it reads something
    /// else.
    fn dependence(
        &self,
        other: &Stack,
        input: &InputSpec,
        going: &DestroyedStack<'_>,
    ) -> Option<DependentWorkspaces> {
        match (&input.source, &input.workspace) {
            (InputSource::Stack(dir), _) if *dir != going.stack.dir => None,
            (InputSource::Stack(_), None) => Some(DependentWorkspaces::Same(
                self.options.workspace_of(&self.runtime.host, going.stack),
            )),
            (InputSource::Stack(_), Some(named)) => (*named
                == self.options.workspace_of(&self.runtime.host, going.stack))
            .then_some(DependentWorkspaces::All),
            (InputSource::Backend { r#type, config, .. }, named) => {
                let backend = BackendConfig {
                    r#type: r#type.clone(),
                    settings: config.clone(),
                };
                let location = backend.location(
                    &other.dir,
                    named.as_deref().unwrap_or("default"),
                    &BTreeMap::new(),
                );
                (location.as_ref()? == going.location?).then_some(DependentWorkspaces::All)
            }
        }
    }

    /// Whether `other` still has a state in `workspaces`.
    async fn is_live(
        &self,
        other: &Stack,
        workspaces: DependentWorkspaces,
        own_outputs: Option<&Result<Option<Outputs>>>,
    ) -> Result<bool> {
        self.reporter.emit(Event::InputReading {
            source: label(self.base, &other.dir),
        });
        let stack_graph = Arc::new(StackGraph::open(vec![other.clone()], self.base)?);
        stack_graph.check_data_dirs(&self.runtime.host.environment)?;

        // The flags of one stack's run are for that stack alone.
        let shared = if own_outputs.is_some() {
            &RunOptions::default()
        } else {
            self.options
        };
        let output_cache =
            Arc::new(OutputCache::new(stack_graph.clone(), shared, false).without_waiting());

        let own = self.going[0].stack;
        if let Some((outputs, index)) = own_outputs.zip(stack_graph.position(&own.dir)) {
            output_cache.publish(
                &self.runtime.host,
                index,
                Some(&self.options.workspace_of(&self.runtime.host, own)),
                outputs.clone(),
            );
        }

        let workspace = match &workspaces {
            DependentWorkspaces::Same(name) => Some(name),
            DependentWorkspaces::All => None,
        };
        let reporter = self.reporter.for_other_stack();
        let run = reporter.clean(
            start(
                self.runtime,
                other,
                &output_cache.options_in(workspace),
                None,
                &reporter,
            )
            .await,
        )?;
        match workspaces {
            DependentWorkspaces::Same(_) => run.has_state().await,
            DependentWorkspaces::All => run.has_any_state().await,
        }
    }

    fn refusal(&self, going: &DestroyedStack<'_>, other: &Path, problem: &str) -> (PathBuf, Error) {
        let name = label(self.base, other);
        let error = Error::new(ErrorKind::Needed, format!("nothing was destroyed: the stack {name} {problem}"))
            .with_help(format!("destroy that stack first, or remove its input; to leave it without that input, add `--despite {name}`"));
        (going.stack.dir.clone(), error)
    }
}

impl Run {
    /// Fails if a live stack has inputs from this one, which is to be destroyed alone. A destroy
    /// with targets counts too: the CLI does not say which outputs those stand behind.
    pub(in crate::run) async fn require_unneeded(&mut self) -> Result<()> {
        let others = self.neighbours().await?;
        let is_read = others
            .stacks
            .iter()
            .flat_map(|other| &other.inputs)
            .any(|input| input.stack() == Some(&self.stack.dir));
        let own_outputs = if is_read {
            self.peek_outputs().await
        } else {
            Ok(None)
        };

        let destroy = DestroyCheck {
            runtime: &self.runtime,
            going: vec![DestroyedStack {
                stack: &self.stack,
                location: self.location.as_ref(),
            }],
            base: &self.stack.dir,
            options: &self.options,
            reporter: &self.cli.reporter,
        };
        destroy
            .check(&others, Some(&own_outputs))
            .await
            .map_err(|(_, error)| error)
    }
}
