//! A trait for each kind of step, and its translation to and from the WIT.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use crate::bindings::review::wit::{Finding, Severity};
use crate::bindings::tfbox::step::types;
use crate::bindings::{backend, files, outputs, review, vars};
use crate::{Plan, Result, Value, Values};

/// The run that a step is part of.
#[derive(Debug, Clone, Default, Deserialize)]
#[non_exhaustive]
pub struct Context {
    /// This step's name.
    pub step: String,
    /// The name of the stack's directory.
    pub stack: String,
    /// The selected workspace.
    pub workspace: String,
}

/// An input variable, as set so far.
#[derive(Debug, Clone)]
pub struct Variable {
    /// The name, without `var.`.
    pub name: String,
    /// The value. A sensitive one is a placeholder if granted, and otherwise `None`.
    pub value: Option<Value>,
    /// Whether the value holds a secret.
    pub sensitive: bool,
}

/// An output, as earlier steps left it.
#[derive(Debug, Clone)]
pub struct Output {
    /// The output's name.
    pub name: String,
    /// The value. A sensitive one is a placeholder if granted, and otherwise `None`.
    pub value: Option<Value>,
    /// The type, as in `terraform output -json`.
    pub r#type: Value,
    /// Whether the value holds a secret.
    pub sensitive: bool,
}

/// What a step does to the outputs.
#[derive(Debug, Clone, Default)]
pub struct OutputChanges {
    /// Outputs to add or replace.
    pub set: Values,
    /// Outputs to drop.
    pub remove: Vec<String>,
}

/// The backend so far.
#[derive(Debug, Clone, Default)]
pub struct CurrentBackend {
    /// The type that an earlier step chose, or else that of the module's block.
    pub r#type: Option<String>,
    /// What earlier steps set; `None` for a value that holds a secret.
    pub settings: BTreeMap<String, Option<Value>>,
}

/// A step's choice of backend.
#[derive(Debug, Clone)]
pub struct BackendChoice {
    /// The backend's type.
    pub r#type: String,
    /// Settings, laid over those so far if the type is unchanged.
    pub settings: Values,
}

/// A step that sets input variables.
pub trait Vars {
    /// The step's `config` table.
    type Config: DeserializeOwned;
    /// Returns the variables to set.
    fn run(config: Self::Config, context: &Context, so_far: &[Variable]) -> Result<Values>;
}

/// A step that chooses where state is kept.
pub trait Backend {
    /// The step's `config` table.
    type Config: DeserializeOwned;
    /// Returns the backend to use, or `None` to leave it as it is.
    fn run(
        config: Self::Config,
        context: &Context,
        so_far: &CurrentBackend,
    ) -> Result<Option<BackendChoice>>;
}

/// A step that generates files before `init`.
pub trait Files {
    /// The step's `config` table.
    type Config: DeserializeOwned;
    /// Writes through [`crate::fs`].
    fn run(config: Self::Config, context: &Context, variables: &[Variable]) -> Result<()>;
}

/// A step that judges a plan.
pub trait Review {
    /// The step's `config` table.
    type Config: DeserializeOwned;
    /// Returns findings about the masked plan.
    fn run(config: Self::Config, context: &Context, plan: Plan<'_>) -> Result<Vec<Finding>>;
}

/// A step that reshapes or exports outputs.
pub trait Outputs {
    /// The step's `config` table.
    type Config: DeserializeOwned;
    /// Returns changes to the outputs, and may write through [`crate::fs`].
    fn run(config: Self::Config, context: &Context, outputs: &[Output]) -> Result<OutputChanges>;
}

impl<T: Vars> vars::wit::Guest for T {
    fn run(
        call: types::Call,
        variables: Vec<types::Variable>,
    ) -> Result<Vec<types::Assignment>, String> {
        enter(call, |config, context| {
            <T as Vars>::run(config, context, &lift_variables(variables)?).map(lower)
        })
    }
}

impl<T: Backend> backend::wit::Guest for T {
    fn run(
        call: types::Call,
        current: backend::wit::Current,
    ) -> Result<Option<backend::wit::Choice>, String> {
        enter(call, |config, context| {
            let settings = current.settings.into_iter();
            let so_far = CurrentBackend {
                r#type: current.type_,
                settings: settings
                    .map(|setting| Ok((setting.name, lift(setting.value)?)))
                    .collect::<Result<_>>()?,
            };
            let choice = <T as Backend>::run(config, context, &so_far)?;
            Ok(choice.map(|choice| backend::wit::Choice {
                type_: choice.r#type,
                settings: lower(choice.settings),
            }))
        })
    }
}

impl<T: Files> files::wit::Guest for T {
    fn run(call: types::Call, variables: Vec<types::Variable>) -> Result<(), String> {
        enter(call, |config, context| {
            <T as Files>::run(config, context, &lift_variables(variables)?)
        })
    }
}

impl<T: Review> review::wit::Guest for T {
    fn run(call: types::Call, plan: String) -> Result<Vec<Finding>, String> {
        enter(call, |config, context| <T as Review>::run(config, context, Plan::new(&plan)))
    }
}

impl<T: Outputs> outputs::wit::Guest for T {
    fn run(
        call: types::Call,
        outputs: Vec<outputs::wit::Output>,
    ) -> Result<outputs::wit::Changes, String> {
        enter(call, |config, context| {
            let lift_output = |output: outputs::wit::Output| {
                Ok(Output {
                    name: output.name,
                    value: lift(output.value)?,
                    r#type: serde_json::from_str(&output.type_)?,
                    sensitive: output.sensitive,
                })
            };
            let outputs: Vec<_> = outputs.into_iter().map(lift_output).collect::<Result<_>>()?;
            let changes = <T as Outputs>::run(config, context, &outputs)?;
            Ok(outputs::wit::Changes { set: lower(changes.set), remove: changes.remove })
        })
    }
}

fn enter<Config: DeserializeOwned, T>(
    call: types::Call,
    step: impl FnOnce(Config, &Context) -> Result<T>,
) -> Result<T, String> {
    let context = serde_json::from_str(&call.context).map_err(|error| error.to_string())?;
    step(read_config(&call.config)?, &context).map_err(|error| error.to_string())
}

/// Names the key that is wrong. A position in the JSON would mean nothing to one who wrote TOML,
/// and a value may be a secret, so both are left out.
fn read_config<Config: DeserializeOwned>(json: &str) -> Result<Config, String> {
    let mut reader = serde_json::Deserializer::from_str(json);
    serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let text = error.inner().to_string();
        let text = text.rsplit_once(" at line ").map_or(&*text, |(text, _)| text);
        let problem = match text.rsplit_once(", expected ") {
            Some((_, expected)) if text.starts_with("invalid ") => format!("expected {expected}"),
            _ => text.to_owned(),
        };
        match error.path().iter().next() {
            Some(_) => format!("`config.{}`: {problem}", error.path()),
            None => format!("`config`: {problem}"),
        }
    })
}

fn lift(value: Option<String>) -> Result<Option<Value>> {
    Ok(value.as_deref().map(serde_json::from_str).transpose()?)
}

fn lift_variables(variables: Vec<types::Variable>) -> Result<Vec<Variable>> {
    let lift_one = |variable: types::Variable| {
        Ok(Variable {
            name: variable.name,
            value: lift(variable.value)?,
            sensitive: variable.sensitive,
        })
    };
    variables.into_iter().map(lift_one).collect()
}

fn lower(values: Values) -> Vec<types::Assignment> {
    let lower_one =
        |(name, value): (String, Value)| types::Assignment { name, value: value.to_string() };
    values.into_iter().map(lower_one).collect()
}
