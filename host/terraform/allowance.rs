//! What a confined CLI or provider may get at.

use std::path::{Path, PathBuf};

use crate::network::Reach;
use crate::os::disk;

/// What a confined program can get at, besides the system's own files. All paths are resolved.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Allowance {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub cli: Option<PathBuf>,
    /// The files of the providers' packages, which the CLI can run.
    pub providers: Vec<PathBuf>,
    /// Whether the CLI can run any other program that it can read.
    pub programs: bool,
    /// `None` leaves its network alone.
    pub reach: Option<Reach>,
    /// The directory with the relay's sockets. Behind a gate, nothing that the CLI starts can use them.
    pub relay: Option<PathBuf>,
}

impl Allowance {
    /// Lets the CLI run the provider whose package is in `dir`.
    pub fn add_provider(&mut self, dir: &Path) {
        if let Ok(entries) = dir.read_dir() {
            // Links are left out: what a link leads to would be allowed with all below it.
            let files = entries
                .flatten()
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
            self.providers.extend(files.map(|entry| entry.path()));
        }
        self.read.push(disk::resolve(dir));
    }
}
