//! What the stacks of one source share. `open.rs` opens stacks with it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Policy;
use super::rescue_store::SharedRescueStore;
use crate::git;
use crate::os::Scratch;
use crate::secret::SharedStore;

/// What the stacks of one source share.
#[derive(Debug)]
pub(crate) struct Opener {
    /// The top of the source, with links resolved.
    pub(super) root: PathBuf,
    pub(super) unpacked: Option<Arc<Scratch>>,
    pub(super) policy: Option<Policy>,
    pub store: Option<SharedStore>,
    pub(super) rescue_store: Option<SharedRescueStore>,
    /// The embedder's name for whose source it is.
    pub tenant: Option<String>,
    pub(super) has_state_dir: bool,
}

impl Opener {
    /// The store for rescued state, if there is one, and the name by which it knows the stack in `dir`.
    pub fn rescue_store_of(&self, dir: &Path) -> Option<(&SharedRescueStore, String)> {
        let path = dir.strip_prefix(&self.root).unwrap_or(dir);
        Some((
            self.rescue_store.as_ref()?,
            path.to_string_lossy().into_owned(),
        ))
    }

    /// Whether the resolved `path` is within the root of a policy, if there is one.
    pub fn may_read(&self, path: &Path) -> bool {
        self.policy.is_none() || path.starts_with(&self.root)
    }

    /// Where to look for the stacks that share a repository with `dir`: the root that bounds them, or
    /// else the top of git's working tree. A stack with a `state_dir` stands alone.
    pub(super) fn repository_of<'a>(&'a self, dir: &'a Path) -> Option<&'a Path> {
        if self.has_state_dir {
            None
        } else if self.policy.is_some() || self.unpacked.is_some() {
            Some(&self.root)
        } else {
            git::top(dir)
        }
    }
}
