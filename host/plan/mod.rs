//! One model of a plan, read from JSON and legacy files, and masked for people and for steps.

mod align;
mod attachments;
mod diff;
mod drift;
mod edit;
pub(crate) mod encryption;
mod file;
pub mod legacy;
mod mask;
mod objects;
mod old_formats;
mod previous;
mod prior_state;
mod progress;
mod raw;
mod remarking;
pub(crate) mod saved;
mod schemas;
mod search;
mod sides;
mod store;
mod summary;
mod view;
mod within;

pub use edit::{AttributeChange, Edit, EditKey, EditKind, MaskReason, Masking, Shown};
pub use encryption::Recipient;
pub use file::PlanFile;
pub(crate) use file::{Content, ZIP_MAGIC, saved_plans_dir, unfit};
pub(crate) use raw::{AddedMarks, RawPlan};
use serde::Serialize;
pub use store::PlanStore;
pub(crate) use view::Viewer;

use crate::{Action, Diagnostic};

/// What an apply would do. It holds no secret.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// Whether an apply would change a resource or an output.
    pub has_changes: bool,
    /// The resources that something happens to.
    pub changes: Vec<Change>,
    /// What somebody changed outside Terraform since the state was saved: an update or a delete.
    pub drift: Vec<Change>,
    /// Whether nothing has drifted, and an apply would at most read data sources again.
    pub in_sync: bool,
    /// The root module's outputs that change.
    pub output_changes: Vec<OutputChange>,
    /// The addresses of the providers' actions that an apply would invoke.
    pub invocations: Vec<String>,
    /// The inputs whose `defaults` stand in for an output. With any, it cannot be applied.
    pub assumed_inputs: Vec<String>,
    /// Among many stacks, the inputs that are about to change. The plan is for their present values.
    pub pending_inputs: Vec<String>,
    /// The conditions that do not hold.
    pub failed_checks: Vec<FailedCheck>,
    /// The CLI's warnings while it made the plan, less those about `failed_checks`.
    pub warnings: Vec<Diagnostic>,
    /// Whether it leaves work for another plan, as one with targets does.
    pub is_partial: bool,
    /// Whether planning failed, so that it stops short and cannot be applied.
    pub errored: bool,
    /// Whether tfbox made the plan, and had every declared secret to mask it with. If not, a value
    /// may hold a secret that nothing marks.
    pub knows_secrets: bool,
    /// Whether only a provider's schema can tell if some of its changed values are drift.
    #[serde(skip)]
    pub(crate) has_doubtful_drift: bool,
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
    /// The ID of the object that is imported, if it is known and no secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub import_id: Option<String>,
    /// Set if this is about an old object that a failed replacement left, not the current one.
    pub deposed: Option<String>,
    /// The CLI's reason, such as `replace_because_tainted`.
    pub action_reason: Option<String>,
    /// The values that change.
    pub attributes: Vec<AttributeChange>,
    /// The same as a tree, for printing.
    #[serde(skip)]
    pub edits: Vec<Edit>,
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
    /// The same as a tree, for printing.
    #[serde(skip)]
    pub edits: Vec<Edit>,
}

/// A condition that does not hold: of a `check` block, a resource, an output or a variable.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct FailedCheck {
    /// What the condition is on, such as `check.certificate`.
    pub address: String,
    /// The `error_message` of each condition that fails.
    pub messages: Vec<String>,
}
