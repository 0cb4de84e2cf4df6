//! How far an apply got before it failed.

use serde::Serialize;

use super::action::Action;

/// What a failed apply did.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ApplyProgress {
    /// Each resource that the plan was to create, update, replace or delete.
    pub resources: Vec<ResourceProgress>,
}

/// How far the work on one resource got.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ResourceProgress {
    /// The resource's address.
    pub address: String,
    /// The key of the deposed object, if the work is on one.
    pub deposed: Option<String>,
    /// What the plan was to do to it.
    pub action: Action,
    /// How that went.
    pub status: ResourceStatus,
    /// The creates, updates and deletes that succeeded. A replacement can end after the first of its two.
    pub done: Vec<Action>,
}

/// How the work on a resource ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ResourceStatus {
    /// All of it succeeded.
    Done,
    /// Its provider or a provisioner reported an error.
    Failed,
    /// It was begun, and the apply ended first.
    Unfinished,
    /// Nothing was done to it.
    NotBegun,
}
