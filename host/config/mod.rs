//! `tfbox.toml` and the operator's policy, resolved into a checked stack.

pub(crate) mod allow;
mod builder;
mod dirs;
pub(crate) mod discovery;
mod document;
pub(crate) mod entry;
mod extends;
mod inputs;
mod open;
mod opener;
mod own_names;
mod part;
mod policy;
mod secrets;
mod source;
mod stack;
mod stack_graph;
pub(crate) mod steps;
mod trust;

pub use builder::StackBuilder;
pub(crate) use dirs::StackDirs;
pub(crate) use document::FILE;
pub(crate) use inputs::{InputSource, InputSpec};
pub(crate) use opener::Opener;
pub use policy::Policy;
pub(crate) use policy::{BoundPolicy, ChosenBackend, policy_denied};
pub(crate) use secrets::SecretSpec;
pub(crate) use source::StepSource;
pub use stack::Stack;
pub(crate) use stack_graph::{StackBudget, StackGraph, label};
pub(crate) use steps::StepSpec;
