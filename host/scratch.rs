//! Temporary directories that someone else's code may have filled.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::error::Result;

/// A directory for its owner alone, which dropping removes.
#[derive(Debug)]
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Result<Self> {
        Self::new_in(&std::env::temp_dir())
    }

    pub fn new_in(parent: &Path) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("tfbox-").permissions(Permissions::from_mode(0o700));
        let created = parent.canonicalize().and_then(|parent| builder.tempdir_in(parent));
        let created = created.map_err(|cause| Error::file("make a directory in", parent, cause))?;
        Ok(Self(created.keep()))
    }

    /// Resolved.
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.0).is_ok() {
            return;
        }
        // A provisioner may have left directories that cannot be written.
        let mut pending = vec![self.0.clone()];
        while let Some(dir) = pending.pop() {
            let _ = fs::set_permissions(&dir, Permissions::from_mode(0o700));
            let entries = dir.read_dir().into_iter().flatten().flatten();
            let below = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
            pending.extend(below.map(|it| it.path()));
        }
        let _ = fs::remove_dir_all(&self.0);
    }
}
