//! Helpers for the operating system: the host's settings, files, locks, temporary directories and child processes.

pub(crate) mod archive;

pub(crate) mod disk;
mod environment;
pub(crate) mod helper;
#[cfg(linux)]
pub(crate) mod interception;
pub(crate) mod lock;
mod process_group;
mod random;
pub(crate) mod records;
#[cfg(linux)]
pub(crate) mod restriction;
mod scratch;
#[cfg(linux)]
pub(crate) mod session;
mod settings;
mod terminal;

pub(crate) use environment::Environment;
pub(crate) use lock::Lock;
pub(crate) use process_group::ProcessGroup;
pub(crate) use random::random_hex;
pub(crate) use records::{
    INTENTS, JOURNAL, POINTER, RESCUED, RESCUED_RESOURCES, RecordDirs, files_in,
};
pub(crate) use scratch::{Scratch, remove_tree};
pub(crate) use settings::{CachePart, HostSettings};
pub use terminal::Terminal;

/// tfbox's own directory in a stack.
pub(crate) const PRIVATE_DIR: &str = ".tfbox";
