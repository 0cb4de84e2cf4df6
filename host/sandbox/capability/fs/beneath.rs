//! To a step, the files of a stack's source are in the stack's directory, beneath the stack's own.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::protected_paths::{Beneath, ProtectedPaths};
use crate::os::disk;

/// How many directory entries one `list` may look at.
pub(super) const MAX_ENTRIES: usize = 100_000;

impl ProtectedPaths {
    /// Where the file that a step knows as the normal `path` is, or why no step may have the source's.
    pub(super) fn on_disk(&self, path: &Path) -> Result<PathBuf, &'static str> {
        match self.winner_in_source(path) {
            Some(found) => self.admit(&found),
            None => Ok(path.to_owned()),
        }
    }

    /// If `path` is a local source's: where it was copied from, and where links led from there.
    pub(super) fn copied_from(&self, path: &Path) -> Option<(PathBuf, PathBuf)> {
        self.winner_in_source(path)?;
        let dir = self.beneath.as_ref()?.original.as_ref()?;
        let original = disk::normalize(dir, disk::relative(&self.root, path));
        let resolved = disk::resolve(&original);
        Some((original, resolved))
    }

    /// The paths in the directory that a step knows as `dir`, and one more than the limit at most.
    pub(super) fn entries_of(&self, dir: &Path) -> io::Result<BTreeSet<PathBuf>> {
        let own = self.on_disk(dir).map_err(io::Error::other)?.read_dir()?;
        let sources = self
            .in_source(dir)
            .and_then(|found| self.admit(&found).ok()?.read_dir().ok());
        let entries = own
            .chain(sources.into_iter().flatten())
            .take(MAX_ENTRIES + 1);
        entries
            .map(|entry| Ok(dir.join(entry?.file_name())))
            .collect()
    }

    /// As [`in_source`](Self::in_source), unless the stack has a file of its own there. Code outside
    /// the stack's directory lies over nothing, since the CLI never sees it.
    fn winner_in_source(&self, path: &Path) -> Option<PathBuf> {
        let found = self.in_source(path)?;
        let is_covered = path.symlink_metadata().is_ok()
            && (path.starts_with(&self.root) || !self.is_code(path));
        (!is_covered).then_some(found)
    }

    /// What the copy has for `path`. A tenant's source has nothing for a path outside its root, where
    /// the operator's rules are.
    fn in_source(&self, path: &Path) -> Option<PathBuf> {
        let Beneath {
            top, module_dir, ..
        } = self.beneath.as_ref()?;
        let found = disk::normalize(module_dir, disk::relative(&self.root, path));
        let may_have = self
            .tenant_root
            .as_ref()
            .is_none_or(|root| path.starts_with(root));
        (may_have && found.starts_with(top) && found.symlink_metadata().is_ok()).then_some(found)
    }

    /// Resolves a path in the copy, unless it leads out of that or to a protected name.
    fn admit(&self, found: &Path) -> Result<PathBuf, &'static str> {
        let resolved = disk::resolve(found);
        let within = self
            .beneath
            .as_ref()
            .and_then(|copy| resolved.strip_prefix(&copy.top).ok());
        let within = within.ok_or("it is a link that leaves the source")?;
        self.hides(&self.root.join(within))
            .map_or(Ok(resolved.clone()), Err)
    }
}
