//! The actions that both plans and events refer to.

use serde::Serialize;

/// Something that a plan does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Makes a new object.
    Create,
    /// Changes it in place.
    Update,
    /// Deletes it and makes a new one, in either order.
    Replace,
    /// Deletes it.
    Delete,
    /// Reads a data source during the apply.
    Read,
    /// Takes an existing object into the state, unchanged.
    Import,
    /// Gives it a new address, unchanged.
    Move,
    /// Drops it from the state without deleting it.
    Forget,
}
