//! The variables that `[inputs]` sets.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::{Layer, Setting};
use crate::config::{InputSource, InputSpec};
use crate::control::Reporter;
use crate::module::Module;
use crate::os::{HostSettings, disk};
use crate::report::{Result, suggest};
use crate::run::OutputCache;
use crate::value::ValuePath;
use crate::{Error, ErrorKind, Json, Outputs, RunOptions, Runtime, Stack, WithoutState, terraform};

#[derive(Default)]
pub(crate) struct Inputs {
    pub layer: Layer,
    pub missing_inputs: Vec<MissingInput>,
}

/// A variable whose input has no real value for it.
pub(crate) struct MissingInput {
    input: String,
    variable: String,
    cause: Cause,
    /// The input's default, or null for an optional output.
    stand_in: Option<Setting>,
    /// The error for a run that needs the real value.
    error: Error,
}

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    NoOutput,
    NoState,
    NoDirectory,
    Unreadable,
}

impl Inputs {
    /// Reads each input's source. `secrets` has the stack's declared secrets. Missing values are
    /// left for [`settle`](Self::settle).
    pub async fn read(
        runtime: &Runtime,
        stack: &Stack,
        options: &RunOptions,
        secrets: &BTreeMap<String, String>,
        reporter: &Reporter,
    ) -> Result<Self> {
        let mut inputs = Self::default();
        if stack.inputs.is_empty() {
            return Ok(inputs);
        }

        let output_cache = match &options.output_cache {
            Some(shared) => Ok(shared.clone()),
            None => OutputCache::for_single_stack(&runtime.host, stack, options).map(Arc::new),
        };
        if let Err(error) = &output_cache
            && options.without_state != WithoutState::Proceed
        {
            return Err(error.clone());
        }

        // An input with no variables only puts the stacks in order.
        for input in stack.inputs.iter().filter(|input| !input.vars.is_empty()) {
            let reading = async {
                let output_cache = output_cache.as_ref().map_err(Error::clone)?;
                let InputSource::Stack(dir) = &input.source else {
                    return output_cache
                        .backend_outputs(runtime, stack, input, secrets, reporter)
                        .await;
                };
                let workspace = input.workspace.as_ref().or(options.workspace.as_ref());
                if !dir.exists() {
                    return Err(Error::invalid("there is no such directory"));
                } else if workspace.is_none() {
                    require_same_workspace(&runtime.host, stack, dir)?;
                }
                output_cache
                    .stack_outputs(runtime, dir, workspace, reporter)
                    .await
            };

            let place = format!(
                "input `{}`, from {}",
                input.name,
                input.describe(&stack.dir)
            );
            let outputs = match reading.await {
                Err(error) if *error.kind() == ErrorKind::Stopped => return Err(error),
                Err(error) if *error.kind() == ErrorKind::BackendChanged => Err(error
                    .at(&place)
                    .with_help("settle that with a run in that stack itself")),
                read => read.map_err(|error| error.at(&place)),
            };
            for (variable, output) in &input.vars {
                inputs.add_variable(stack, input, (variable, output), &outputs, reporter)?;
            }
        }
        Ok(inputs)
    }

    /// For a preview, which reads no state. `value` stands in for an input's output.
    pub fn unread(stack: &Stack, value: impl Fn(&InputSpec, &ValuePath) -> Json) -> Self {
        let mut layer = Layer::new();
        for input in &stack.inputs {
            for (variable, output) in &input.vars {
                let setting = Setting {
                    value: value(input, output),
                    origin: origin(stack, input, output),
                    marked: false,
                };
                layer.push((variable.clone(), setting));
            }
        }
        Self {
            layer,
            missing_inputs: Vec::new(),
        }
    }

    /// Puts in the stand-ins that this run may use, and fails for any other missing value. A
    /// variable that `is_overridden` needs none, and gets none, so that no step can pass one on.
    pub fn settle(
        &mut self,
        options: &RunOptions,
        is_overridden: impl Fn(&str) -> bool,
        reporter: &Reporter,
    ) -> Result<()> {
        use {Cause::*, WithoutState::*};

        self.missing_inputs
            .retain(|missing| !is_overridden(&missing.variable));
        let mut last_warning = String::new();
        for missing in &self.missing_inputs {
            let goes_on = match (options.without_state, missing.cause) {
                (Refuse, _) => false,
                (Proceed, NoOutput | NoState) => true,
                (Proceed, NoDirectory | Unreadable) => !options.is_source,
                (Defaults, NoOutput | NoState) | (Destroy, NoOutput | NoState | NoDirectory) => {
                    missing.stand_in.is_some()
                }
                (Defaults | Destroy, _) => false,
            };
            if !goes_on {
                return Err(missing.error.clone());
            }

            let is_news = missing.cause != NoState || options.without_state == Destroy;
            if is_news && last_warning != missing.error.to_string() {
                last_warning = missing.error.to_string();
                let outcome = if missing.stand_in.is_some() {
                    "its default is used"
                } else {
                    "going on without it"
                };
                reporter.warn(format!("{last_warning}, so {outcome}"), None);
            }
            if let Some(setting) = &missing.stand_in {
                self.layer.push((missing.variable.clone(), setting.clone()));
            }
        }
        Ok(())
    }

    /// Whether a source could not be read at all.
    pub fn are_broken(&self) -> bool {
        require_readable(&self.missing_inputs).is_err()
    }

    /// A digest of each real value that a plan can depend on, by its variable.
    pub fn digests(&self, module: &Module) -> BTreeMap<String, String> {
        let is_ephemeral = |name: &String| {
            module
                .variables
                .get(name)
                .is_some_and(|declared| declared.ephemeral)
        };
        let is_lacking = |name: &String| {
            self.missing_inputs
                .iter()
                .any(|missing| missing.variable == *name)
        };
        let real = self
            .layer
            .iter()
            .filter(|(name, _)| !is_ephemeral(name) && !is_lacking(name));
        real.map(|(name, setting)| {
            (
                name.clone(),
                disk::digest(setting.value.as_str().as_bytes()),
            )
        })
        .collect()
    }

    /// Sets `variable` from the source's `output`, or notes why it is missing.
    fn add_variable(
        &mut self,
        stack: &Stack,
        input: &InputSpec,
        (variable, output): (&String, &ValuePath),
        outputs: &Result<Option<Arc<Outputs>>>,
        reporter: &Reporter,
    ) -> Result<()> {
        let setting = |value, marked| Setting {
            value,
            origin: origin(stack, input, output),
            marked,
        };
        let source = format!("input `{}`: {}", input.name, input.describe(&stack.dir));
        let is_optional = input.optional.contains(output.first());
        let stand_in = input
            .default_for(output)
            .or_else(|| is_optional.then(Json::null));

        let (cause, error) = match outputs {
            Ok(Some(outputs)) => {
                // A null output counts as absent, since the state has no output that is null.
                if let Some(present) = outputs.get(output.first())
                    && let Some(value) = output.find_after_first(present.reveal().0)
                    && !present.reveal().0.node().is_null()
                {
                    if present.is_sensitive() {
                        reporter.secrets.add(value.node())?;
                    }
                    self.layer
                        .push((variable.clone(), setting(value, present.is_sensitive())));
                    return Ok(());
                }
                if is_optional {
                    self.layer
                        .push((variable.clone(), setting(Json::null(), false)));
                    return Ok(());
                }
                (Cause::NoOutput, no_such_output(&source, output, outputs))
            }
            Ok(None) => {
                let help = if stand_in.is_some() {
                    "`defaults` serve only a plan or a destroy"
                } else {
                    "to plan or destroy without that, give the output in `defaults`, or the variable by `--var`"
                };
                let error = Error::new(
                    ErrorKind::NoState,
                    format!("{source} has no state, so there is no output `{output}`"),
                );
                (
                    Cause::NoState,
                    error.with_help(format!("apply that first, as `apply --all` does; {help}")),
                )
            }
            Err(error) if input.stack().is_some_and(|dir| !dir.exists()) => {
                (Cause::NoDirectory, error.clone())
            }
            Err(error) => (Cause::Unreadable, error.clone()),
        };

        let stand_in = stand_in.map(|value| setting(value, false));
        self.missing_inputs.push(MissingInput {
            input: input.name.clone(),
            variable: variable.clone(),
            cause,
            stand_in,
            error,
        });
        Ok(())
    }
}

/// The names of the inputs that have a missing value.
pub(crate) fn assumed(missing_inputs: &[MissingInput]) -> Vec<String> {
    let mut names: Vec<_> = missing_inputs
        .iter()
        .map(|missing| missing.input.clone())
        .collect();
    names.dedup();
    names
}

/// What a saved plan has in place of a digest for each missing value, so that it never passes for current.
pub(crate) fn stand_in_digests(
    missing_inputs: &[MissingInput],
) -> impl Iterator<Item = (String, String)> {
    missing_inputs
        .iter()
        .map(|missing| (missing.variable.clone(), "a stand-in".to_owned()))
}

/// Fails if any input is missing. `what` says what the run has therefore not done.
pub(crate) fn require_real(missing_inputs: &[MissingInput], what: &str) -> Result<()> {
    require_readable(missing_inputs)?;
    let Some(MissingInput {
        input,
        cause,
        error,
        ..
    }) = missing_inputs.first()
    else {
        return Ok(());
    };
    let reason = if *cause == Cause::NoState {
        "has no state yet"
    } else {
        "lacks an output"
    };
    let message = format!("{what}: the input `{input}` {reason}, so its values are not real");
    Err(error.clone().reword(ErrorKind::NoState, |_| message))
}

pub(crate) fn require_readable(missing_inputs: &[MissingInput]) -> Result<()> {
    let broken = missing_inputs
        .iter()
        .find(|missing| matches!(missing.cause, Cause::NoDirectory | Cause::Unreadable));
    match broken {
        Some(missing) => Err(missing.error.clone()),
        None => Ok(()),
    }
}

/// Fails if the source has another workspace selected, which would give one environment another's
/// values.
fn require_same_workspace(host: &HostSettings, stack: &Stack, source: &Path) -> Result<()> {
    if !stack.trust.is_full() {
        return Ok(());
    }
    let [ours, theirs] =
        [&stack.dir, source].map(|dir| terraform::selected_workspace(&host.environment, dir));
    if ours == theirs {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "it has the workspace `{theirs}` selected, and this stack `{ours}`"
    ))
    .with_help("name one with `--workspace`, or with the input's `workspace`"))
}

fn origin(stack: &Stack, input: &InputSpec, output: &ValuePath) -> String {
    format!(
        "input `{}`, the output `{output}` of {}",
        input.name,
        input.describe(&stack.dir)
    )
}

fn no_such_output(source: &str, path: &ValuePath, outputs: &Outputs) -> Error {
    let output = path.first();
    if outputs
        .get(output)
        .is_some_and(|present| !present.reveal().0.node().is_null())
    {
        return Error::invalid(format!(
            "{source} has the output `{output}`, with nothing at `{path}`"
        ))
        .with_help(format!(
            "if that part may be missing, list `{output}` in `optional`"
        ));
    }
    let help = suggest::did_you_mean(output, outputs.keys().map(String::as_str));
    let usual = "if it may be null or missing, list it in `optional`; `defaults` serve only a plan or a destroy";
    Error::invalid(format!("{source} has no output `{output}`"))
        .with_help(help.as_deref().unwrap_or(usual))
}
