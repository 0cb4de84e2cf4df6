//! Reads the sources of a stack's inputs into the [`OutputCache`].
//!
//! This is the pipeline's one recursion: to read another stack's outputs, a run starts a run of that
//! stack, which reads its own inputs in turn.

use std::collections::BTreeMap;
use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use tokio::sync::{Mutex as AsyncMutex, OnceCell};

use super::output_cache::{SourceKey, SourceOutputs};
use super::{OutputCache, start};
use crate::config::{InputSpec, StackGraph, label};
use crate::control::Reporter;
use crate::os::{HostSettings, Lock};
use crate::report::Result;
use crate::runtime::lock_path;
use crate::{
    ErrorKind, Event, Json, Operation, Output, Outputs, RunOptions, Runtime, Stack, WithoutState,
};

impl OutputCache {
    /// The variables of `options` are for every stack, and so for those that are only read.
    pub fn new(stack_graph: Arc<StackGraph>, options: &RunOptions, is_parallel: bool) -> Self {
        Self {
            stack_graph,
            readings: Mutex::default(),
            vars: options.vars.clone(),
            var_files: options.var_files.clone(),
            lock_timeout: options.lock_timeout,
            context: options.for_operation(Operation::Read).context,
            used_variables: Default::default(),
            init_turn: is_parallel.then(AsyncMutex::default),
            waits: true,
        }
    }

    /// The cache of a stack that runs alone. A source whose directory has gone is left out, since a
    /// destroy can do without it.
    pub(super) fn for_single_stack(
        host: &HostSettings,
        stack: &Stack,
        options: &RunOptions,
    ) -> Result<Self> {
        let mut stack = stack.clone();
        stack.inputs.retain(|input| {
            let is_needed = input.vars.is_empty() && options.without_state != WithoutState::Destroy;
            is_needed || input.stack().is_none_or(Path::exists)
        });
        let options = RunOptions {
            lock_timeout: options.lock_timeout,
            context: options.context.clone(),
            ..RunOptions::default()
        };

        let dir = stack.dir.clone();
        let stack_graph = StackGraph::open(vec![stack], &dir)?;
        stack_graph.check_data_dirs(&host.environment)?;
        Ok(Self::new(stack_graph.into(), &options, false))
    }

    /// The options for reading a source stack in `workspace`.
    pub(crate) fn options_in(self: &Arc<Self>, workspace: Option<&String>) -> RunOptions {
        RunOptions {
            workspace: workspace.cloned(),
            output_cache: Some(self.clone()),
            vars: self.vars.clone(),
            var_files: self.var_files.clone(),
            lock_timeout: self.lock_timeout,
            context: self.context.clone(),
            without_state: WithoutState::Proceed,
            is_source: true,
            ..RunOptions::default()
        }
    }

    /// Returns the outputs of the stack in `dir`. The sources of its own inputs are read first,
    /// from the far end, so that a long chain takes no deep recursion.
    pub async fn stack_outputs(
        self: &Arc<Self>,
        runtime: &Runtime,
        dir: &Path,
        workspace: Option<&String>,
        reporter: &Reporter,
    ) -> SourceOutputs {
        let position = |dir| {
            self.stack_graph
                .position(dir)
                .expect("the stack graph has every input's stack")
        };

        let mut pending = vec![(position(dir), workspace)];
        loop {
            let &(index, workspace) = pending.last().expect("the first is the last to go");
            let stack = &self.stack_graph.stacks[index];
            let cell = self.stack_cell(&runtime.host, index, workspace);

            let inputs = stack
                .inputs
                .iter()
                .filter(|input| !input.vars.is_empty() && !cell.initialized());
            let mut needed = inputs.filter_map(|input| {
                Some((
                    position(input.stack()?),
                    input.workspace.as_ref().or(workspace),
                ))
            });
            if let Some(unread) = needed.find(|&(index, workspace)| {
                !self
                    .stack_cell(&runtime.host, index, workspace)
                    .initialized()
            }) {
                pending.push(unread);
                continue;
            }

            let reading = cell
                .get_or_init(|| self.read_stack(runtime, stack, workspace, reporter))
                .await;
            pending.pop();
            if pending.is_empty() || reading.is_err() {
                let name = label(dir, &stack.dir);
                return reading.clone().map_err(|error| {
                    if pending.is_empty() {
                        error
                    } else {
                        error.at(&name)
                    }
                });
            }
        }
    }

    /// Reads as `tfbox output` in `stack` would, except that its `outputs` steps write no file.
    fn read_stack<'a>(
        self: &'a Arc<Self>,
        runtime: &'a Runtime,
        stack: &'a Stack,
        workspace: Option<&'a String>,
        reader: &'a Reporter,
    ) -> Pin<Box<dyn Future<Output = SourceOutputs> + Send + 'a>> {
        Box::pin(async move {
            reader.emit(Event::InputReading {
                source: stack.name.replace(char::is_control, " "),
            });
            let options = self.options_in(workspace);
            let reporter = reader.for_other_stack();

            let mut run = loop {
                match start(runtime, stack, &options, None, &reporter).await {
                    // Two stacks with an input from it may well be run side by side.
                    Err(error) if self.waits && *error.kind() == ErrorKind::Busy => {
                        reader.warn(
                            format!(
                                "waiting for another run of tfbox in {}",
                                stack.dir.display()
                            ),
                            None,
                        );
                        let path = lock_path(stack, &stack.dirs(&runtime.host)?);
                        reader.control.unless_stopped(Lock::wait(path)).await??;
                    }
                    started => break reporter.clean(started)?,
                }
            };
            Ok(run.peek_outputs().await?.map(Arc::new))
        })
    }

    #[cfg(feature = "providers")]
    pub(super) async fn backend_outputs(
        &self,
        runtime: &Runtime,
        stack: &Stack,
        input: &InputSpec,
        secrets: &BTreeMap<String, String>,
        reporter: &Reporter,
    ) -> SourceOutputs {
        use crate::config::InputSource;
        use crate::os::disk;
        use crate::provider::{Launch, remote_outputs};
        use crate::terraform::StateOutput;

        let InputSource::Backend {
            r#type,
            config,
            secrets: named,
        } = &input.source
        else {
            return Ok(None);
        };

        let filled = named
            .iter()
            .map(|(key, name)| (key.clone(), Json::string(&secrets[name])));
        let settings: BTreeMap<_, _> = config.clone().into_iter().chain(filled).collect();
        let environment =
            super::provider_environment(&runtime.host, stack, &BTreeMap::new(), secrets)?;

        // A relative path means another file to each stack.
        let base = Some(&stack.dir).filter(|_| r#type == "local" || !stack.trust.is_full());
        let identity = format!(
            "{:?}",
            (
                r#type,
                &settings,
                &input.workspace,
                base,
                (&environment.changes, &environment.scoped)
            )
        );

        let read = async || {
            reporter.emit(Event::InputReading {
                source: format!("the `{type}` backend"),
            });
            let launch = Launch {
                stack: stack.clone(),
                host: runtime.host.clone(),
                environment,
                reporter: reporter.clone(),
                activity: runtime.activity.subscribe(),
            };
            let outputs = reporter.clean(
                remote_outputs(&launch, r#type, &settings, input.workspace.as_deref()).await,
            )?;
            let output = |(name, stored): (String, StateOutput)| {
                let sensitive = stored.sensitive || reporter.secrets.are_in(stored.value.node());
                (name, Output::new(stored.value, sensitive))
            };
            Ok(outputs.map(|all| Arc::new(all.into_iter().map(output).collect())))
        };

        self.cell(SourceKey::Backend(disk::digest(identity.as_bytes())))
            .get_or_init(read)
            .await
            .clone()
    }

    #[cfg(not(feature = "providers"))]
    pub(super) async fn backend_outputs(
        &self,
        _: &Runtime,
        _: &Stack,
        _: &InputSpec,
        _: &BTreeMap<String, String>,
        _: &Reporter,
    ) -> SourceOutputs {
        Err(crate::Error::invalid(
            "this tfbox was built without the feature `providers`",
        ))
    }

    /// Stores the outputs of a stack that has just been read or applied.
    pub fn publish(
        &self,
        host: &HostSettings,
        index: usize,
        workspace: Option<&String>,
        outputs: Result<Option<Outputs>>,
    ) {
        let _ = self
            .stack_cell(host, index, workspace)
            .set(outputs.map(|outputs| outputs.map(Arc::new)));
    }

    fn stack_cell(
        &self,
        host: &HostSettings,
        index: usize,
        workspace: Option<&String>,
    ) -> Arc<OnceCell<SourceOutputs>> {
        let options = RunOptions {
            workspace: workspace.cloned(),
            ..RunOptions::default()
        };
        self.cell(SourceKey::Stack(
            index,
            options.workspace_of(host, &self.stack_graph.stacks[index]),
        ))
    }
}
