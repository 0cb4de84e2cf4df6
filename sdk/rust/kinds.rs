//! A trait for each kind of step.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Inputs, Plan, Result, Values};

/// The run that a step is part of.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Context {
    /// This step's name.
    pub step: String,
    /// The stack's path from the top-most file that it extends, or else its directory's name.
    pub stack: String,
    /// The selected workspace.
    pub workspace: String,
    /// What the run is for, such as `plan`, `apply`, `destroy`, `drift`, `output` or `render`.
    pub operation: Option<String>,
    /// Tells this run from others. The stacks of one run of many share it.
    pub run_id: Option<String>,
    /// The commit that the stack's files are of.
    pub commit: Option<String>,
    /// The branch that has that commit.
    pub branch: Option<String>,
    /// Who began the run.
    pub actor: Option<String>,
}

impl Context {
    /// Makes a context for tests of a step's logic.
    pub fn new(stack: &str, workspace: &str) -> Self {
        Self {
            step: "step".to_owned(),
            stack: stack.to_owned(),
            workspace: workspace.to_owned(),
            ..Self::default()
        }
    }
}

/// What a [`Finding`] means for the plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The plan must not be applied.
    Deny,
    /// The plan may be applied, and the reader is warned.
    Warn,
    /// A remark.
    Note,
}

/// One thing that a review has to say.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// What the finding means for the plan.
    pub severity: Severity,
    /// The reason, for a person.
    pub message: String,
    /// The resource that the finding is about.
    pub address: Option<String>,
}

impl Finding {
    /// Stops the plan.
    pub fn deny(message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Deny,
            message: message.into(),
            address: None,
        }
    }

    /// Warns the reader.
    pub fn warn(message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Warn,
            ..Self::deny(message)
        }
    }

    /// Makes a remark.
    pub fn note(message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Note,
            ..Self::deny(message)
        }
    }

    /// Names the resource that the finding is about.
    pub fn at(self, address: &str) -> Self {
        Self {
            address: Some(address.to_owned()),
            ..self
        }
    }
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
    /// What earlier steps set. A value that holds a secret is withheld.
    pub settings: Inputs,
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
    fn run(config: Self::Config, context: &Context, so_far: &Inputs) -> Result<Values>;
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
    fn run(config: Self::Config, context: &Context, variables: &Inputs) -> Result<()>;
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
    fn run(config: Self::Config, context: &Context, outputs: &Inputs) -> Result<OutputChanges>;
}
