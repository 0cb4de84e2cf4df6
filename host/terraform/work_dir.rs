//! Where a run's CLI works.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::watch;

use crate::os::lock::Lock;
use crate::os::{HostSettings, RecordDirs, Scratch};
use crate::report::Result;
use crate::terraform::initialised_backend;

/// The directories and the lock of one run. A CLI that is still stopping keeps them alive after its
/// run is gone.
///
/// Keep `lock` and `activity` last. The fields are dropped in their order, so whoever gets the lock
/// next, or sees the runtime idle, finds nothing left.
pub(crate) struct WorkDir {
    /// The stack's directory, which has the local state and the lock file.
    pub dir: PathBuf,
    /// Where the CLI runs: that same directory, or the working copy of the stack's source.
    pub module_dir: PathBuf,
    /// The directory for the CLI's own files.
    pub data_dir: PathBuf,
    pub records: RecordDirs,
    pub host: HostSettings,
    /// The unpacked archive that `dir` is in.
    pub unpacked: Option<Arc<Scratch>>,
    /// The CLI's data, home and temporary directories. Only a run under a policy has this.
    pub scratch: Option<Arc<Scratch>>,
    pub lock: Lock,
    /// The runtime is not idle while this receiver lives.
    pub activity: watch::Receiver<()>,
}

impl WorkDir {
    /// Where the CLI keeps the modules that it downloads.
    pub fn modules_dir(&self) -> PathBuf {
        self.data_dir.join("modules")
    }

    /// What takes the place of the CLI's plugin cache, where stacks cannot share that.
    pub fn own_plugin_cache(&self) -> PathBuf {
        self.data_dir.join("plugin-cache")
    }

    /// Whether the CLI runs in a working copy.
    pub fn is_apart(&self) -> bool {
        self.module_dir != self.dir
    }

    /// Where `init` has put the state of `workspace`; `None` unless its backend is `local`.
    pub fn local_state(&self, workspace: &str) -> Result<Option<PathBuf>> {
        Ok(initialised_backend(&self.data_dir)?.local_state(&self.dir, workspace))
    }
}

/// The descriptor is the lock's, so that the watchdog can inherit the lock.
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
