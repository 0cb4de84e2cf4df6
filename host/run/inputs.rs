//! The variables that `[inputs]` sets.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::sources::Sources;
use super::{Layer, Outputs, RunOptions, Runtime, Setting, WithoutState};
use crate::config::{InputSource, InputSpec};
use crate::control::Reporter;
use crate::error::Result;
use crate::{Error, ErrorKind, Json, Stack, suggest, terraform};

#[derive(Default)]
pub(super) struct Inputs {
    pub layer: Layer,
    /// The names of those whose sources have no state, so that the run can change nothing.
    pub assumed: Vec<String>,
}

impl Inputs {
    /// `secrets` has the stack's declared ones.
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
        let sources = options
            .sources
            .clone()
            .map_or_else(|| Sources::of_one(stack, options).map(Arc::new), Ok)?;
        // One with no variables only puts the stacks in order.
        for input in stack.inputs.iter().filter(|it| !it.vars.is_empty()) {
            let outputs = match &input.source {
                InputSource::Stack(dir) => {
                    let workspace = input.workspace.as_ref().or(options.workspace.as_ref());
                    let reading = async {
                        workspace.map_or_else(|| require_same_workspace(stack, dir), |_| Ok(()))?;
                        sources.of_stack(runtime, dir, workspace, reporter).await
                    };
                    reading.await
                }
                InputSource::Backend { .. } => {
                    sources.of_backend(runtime, stack, input, secrets, reporter).await
                }
            };
            let place = format!("input `{}`, from {}", input.name, input.describe(&stack.dir));
            let outputs = outputs.map_err(|error| match error.kind() {
                ErrorKind::Stopped => error,
                ErrorKind::BackendChanged => {
                    error.at(&place).with_hint("settle that with a run in that stack itself")
                }
                _ => error.at(&place),
            })?;
            inputs.assumed.extend(outputs.is_none().then(|| input.name.clone()));
            for (variable, output) in &input.vars {
                let value = match &outputs {
                    Some(outputs) => Some(present(stack, input, output, outputs, reporter)?),
                    None => {
                        absent(stack, input, output, options.without_state)?.map(|it| (it, false))
                    }
                };
                let Some((value, marked)) = value else { continue };
                if marked {
                    reporter.secrets.add(value.node())?;
                }
                inputs.layer.push((
                    variable.clone(),
                    Setting { value, origin: origin(stack, input, output), marked },
                ));
            }
        }
        Ok(inputs)
    }

    /// For a preview, which reads no state: each has its default, or is null.
    pub fn unread(stack: &Stack) -> Self {
        let all =
            stack.inputs.iter().flat_map(|input| input.vars.iter().map(move |it| (input, it)));
        let setting = |(input, (variable, output)): (&InputSpec, (&String, &String))| {
            let value = input.defaults.get(output).cloned().unwrap_or_else(Json::null);
            (
                variable.clone(),
                Setting { value, origin: origin(stack, input, output), marked: false },
            )
        };
        Self { layer: all.map(setting).collect(), assumed: Vec::new() }
    }

    /// Whether an input is what gave the variable `name` this setting.
    pub fn has_set(&self, name: &str, setting: &Setting) -> bool {
        self.layer.iter().any(|(it, ours)| it == name && ours.origin == setting.origin)
    }
}

/// For a run with `assumed` inputs, which cannot do `what`.
pub(super) fn require_real(assumed: &[String], what: &str) -> Result<()> {
    let Some(name) = assumed.first() else { return Ok(()) };
    Err(Error::new(
        ErrorKind::NoState,
        format!("{what}: the input `{name}` has no state yet, so its values are not real"),
    )
    .with_hint("apply that stack first"))
}

/// Otherwise one environment would be given another's values.
fn require_same_workspace(stack: &Stack, source: &Path) -> Result<()> {
    let [ours, theirs] = [&stack.dir, source].map(terraform::selected_workspace);
    if stack.fence.is_some() || ours == theirs {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "it has the workspace `{theirs}` selected, and this stack `{ours}`"
    ))
    .with_hint("name one with `--workspace`, or with the input's `workspace`"))
}

fn origin(stack: &Stack, input: &InputSpec, output: &str) -> String {
    format!("input `{}`, the output `{output}` of {}", input.name, input.describe(&stack.dir))
}

fn stand_in(input: &InputSpec, output: &str) -> Option<Json> {
    input.defaults.get(output).cloned().or_else(|| input.optional.contains(output).then(Json::null))
}

/// Returns the value, and whether it is sensitive.
fn present(
    stack: &Stack,
    input: &InputSpec,
    output: &str,
    outputs: &Outputs,
    reporter: &Reporter,
) -> Result<(Json, bool)> {
    // The state has no output that is null.
    let found = outputs
        .get(output)
        .map(|it| (it.reveal().0.clone(), it.is_sensitive()))
        .filter(|(it, _)| !it.node().is_null());
    let lack = || {
        format!("input `{}`: {} has no output `{output}`", input.name, input.describe(&stack.dir))
    };
    if found.is_none() && input.defaults.contains_key(output) {
        reporter.warn(format!("{}, so its default is used", lack()), None);
    }
    found.or_else(|| Some((stand_in(input, output)?, false))).ok_or_else(|| {
        let help = suggest::did_you_mean(output, outputs.keys().map(String::as_str));
        Error::invalid(lack()).with_help(help.unwrap_or_else(|| {
            "if it may be null or missing, list it in `optional` or `defaults`".to_owned()
        }))
    })
}

/// `None` leaves the variable unset.
fn absent(
    stack: &Stack,
    input: &InputSpec,
    output: &str,
    without_state: WithoutState,
) -> Result<Option<Json>> {
    match (without_state, stand_in(input, output)) {
        (WithoutState::Defaults, value @ Some(_)) | (WithoutState::Proceed, value) => Ok(value),
        (_, value) => {
            let message = format!(
                "input `{}`: {} has no state, so there is no output `{output}`",
                input.name,
                input.describe(&stack.dir)
            );
            let help = if value.is_some() {
                "`defaults` serves only `plan`"
            } else {
                "to plan before that, give the output in `defaults`"
            };
            Err(Error::new(ErrorKind::NoState, message)
                .with_help(format!("apply that first, as `apply --all` does; {help}")))
        }
    }
}
