//! What a confined CLI or provider may touch.

use std::path::{Path, PathBuf};

/// What a confined CLI can get at, besides the system's own files. All paths are resolved.
#[derive(Clone)]
pub(crate) struct AllowedPaths {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub cli: Option<PathBuf>,
    /// The files of their packages, which it can run.
    pub providers: Vec<PathBuf>,
    /// Whether it can run any other program that it can read.
    pub programs: bool,
}

impl AllowedPaths {
    /// Lets it run the provider whose package is in `dir`.
    pub fn add_provider(&mut self, dir: &Path) {
        let files = dir.read_dir().into_iter().flatten().flatten();
        // What a link leads to would be allowed with all below it.
        let files = files.filter(|it| it.file_type().is_ok_and(|kind| kind.is_file()));
        self.providers.extend(files.map(|entry| entry.path()));
        self.read.push(dir.to_owned());
    }
}
