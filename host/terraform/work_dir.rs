//! Where a run's CLI works.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tokio::sync::watch;

use crate::os::lock::Lock;
use crate::os::{RecordDirs, Scratch};
use crate::report::Result;
use crate::terraform::{confinement, initialised_backend};
use crate::{Error, ErrorKind};

/// A CLI that is still stopping keeps this alive after its run is gone. The fields are dropped in
/// their order, so whoever gets the lock next, or sees the runtime idle, finds nothing left.
pub(crate) struct WorkDir {
    pub dir: PathBuf,
    /// The CLI's own files.
    pub data_dir: PathBuf,
    pub records: RecordDirs,
    /// The archive that `dir` is in.
    pub unpacked: Option<Arc<Scratch>>,
    /// Under a policy, it holds the CLI's data, home and temporary directories.
    pub scratch: Option<Arc<Scratch>>,
    pub lock: Lock,
    pub activity: watch::Receiver<()>,
}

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

    /// With `needs_programs` it can run any that it can read, whatever the policy says.
    pub fn confine(&self, command: &mut Command, needs_programs: bool) -> Result<()> {
        confinement::confine(command, self, self.programs || needs_programs).map_err(|reason| {
            Error::new(ErrorKind::Policy, format!("the policy needs the CLI confined, and {reason}"))
                .with_help("if something else keeps tenants apart, add `unconfined = true` under `[cli]` in the policy")
        })
    }
}

impl WorkDir {
    /// Where `init` has put the state of `workspace`; `None` unless its backend is `local`.
    pub fn local_state(&self, workspace: &str) -> Result<Option<PathBuf>> {
        Ok(initialised_backend(&self.data_dir)?.local_state(&self.dir, workspace))
    }
}

/// The lock's.
impl AsFd for WorkDir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.lock.as_fd()
    }
}

impl Drop for WorkDir {
    /// An apply whose future was dropped has nobody else to take its state out of a source
    /// that is about to go, or that is someone else's.
    fn drop(&mut self) {
        if (self.unpacked.is_some() || self.scratch.is_some()) && self.has_errored_state() {
            let _ = self.move_errored_state(None);
        }
    }
}
