//! A directory for a tool's input and output, which no other build shares.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::Error;
use crate::authoring::project::Project;
use crate::report::Result;

/// It is removed when it is dropped.
pub(in crate::authoring) struct Scratch(TempDir);

impl Scratch {
    pub fn new(project: &Project) -> Result<Self> {
        let parent = project.scratch_dir();
        fs::create_dir_all(&parent)
            .and_then(|()| tempfile::Builder::new().prefix("build").tempdir_in(&parent))
            .map(Self)
            .map_err(|cause| Error::file("create", &parent, cause))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and makes its directories.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| fs::write(&path, text))
            .map_err(|cause| Error::file("write", &path, cause))
    }
}
