//! One model of a plan, read from JSON and legacy files, and masked for people and for steps.

mod diff;
pub(crate) mod encryption;
mod file;
pub mod legacy;
mod mask;
mod objects;
mod raw;
mod remarking;
pub(crate) mod saved;
mod sides;
mod store;
mod summary;
mod view;
mod view_values;

pub use encryption::Recipient;
pub use file::PlanFile;
pub(crate) use file::{Content, ZIP_MAGIC, saved_plans_dir, unfit};
pub(crate) use raw::RawPlan;
use serde::Serialize;
pub use store::PlanStore;

use crate::{Action, Json};

/// What an apply would do. It holds no secret.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// Whether an apply would change a resource or an output.
    pub has_changes: bool,
    /// The resources that something happens to.
    pub changes: Vec<Change>,
    /// What changed outside Terraform since the state was saved: an update or a delete.
    pub drift: Vec<Change>,
    /// The root module's outputs that change.
    pub output_changes: Vec<OutputChange>,
    /// The addresses of the providers' actions that an apply would invoke.
    pub invocations: Vec<String>,
    /// The inputs whose `defaults` stand in for an output. With any, it cannot be applied.
    pub assumed_inputs: Vec<String>,
    /// Among many stacks, the inputs that are about to change. The plan is for their present values.
    pub pending_inputs: Vec<String>,
}

/// What happens to one resource.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Such as `module.app.aws_instance.web["a"]`.
    pub address: String,
    /// The most drastic thing that happens to it.
    pub action: Action,
    /// The CLI's own list, which tells a replacement's order: `["create", "delete"]`, say.
    pub actions: Vec<String>,
    /// Its address in the state, if it also moves.
    pub previous_address: Option<String>,
    /// Whether it is also imported.
    pub importing: bool,
    /// Set if this is about an old object that a failed replacement left, not the current one.
    pub deposed: Option<String>,
    /// The CLI's reason, such as `replace_because_tainted`.
    pub action_reason: Option<String>,
    /// The values that change.
    pub attributes: Vec<AttributeChange>,
}

/// What happens to one output.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct OutputChange {
    /// The output's name.
    pub name: String,
    /// Create, update or delete.
    pub action: Action,
    /// The values that change. Each path begins with the output's name.
    pub attributes: Vec<AttributeChange>,
}

/// One value that changes.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct AttributeChange {
    /// Such as `tags.team` or `rule[0].port`.
    pub path: String,
    /// What it is now.
    pub before: Shown,
    /// What it will be.
    pub after: Shown,
    /// Whether this is why the resource is replaced.
    pub forces_replacement: bool,
}

/// A value, as far as it can be shown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Shown {
    /// Null, or not there.
    Absent,
    /// Known only after the apply.
    Unknown,
    /// A secret.
    Sensitive,
    /// The value. Its strings may hold any character.
    Known(Json),
}
