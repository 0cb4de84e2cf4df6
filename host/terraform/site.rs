//! Where a run's CLI works.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::watch;

use crate::lock::Lock;
use crate::scratch::Scratch;

/// A CLI that is still stopping keeps this alive after its run is gone. The fields are dropped in
/// their order, so whoever gets the lock next, or sees the runtime idle, finds nothing left.
pub(crate) struct Site {
    pub dir: PathBuf,
    /// The CLI's own files.
    pub data_dir: PathBuf,
    /// For state that the backend did not take.
    pub rescue_dir: PathBuf,
    /// The archive that `dir` is in.
    pub unpacked: Option<Arc<Scratch>>,
    /// Under a policy, it holds the CLI's data, home and temporary directories.
    pub scratch: Option<Scratch>,
    pub lock: Lock,
    pub activity: watch::Receiver<()>,
}

/// What a confined CLI can get at, besides the system's own files. All paths are resolved.
#[derive(Clone)]
pub(crate) struct Reach {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub cli: PathBuf,
    /// The files of their packages, which it can run.
    pub providers: Vec<PathBuf>,
    /// Whether it can run any other program that it can read.
    pub programs: bool,
}

/// The lock's.
impl AsFd for Site {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.lock.as_fd()
    }
}

impl Drop for Site {
    /// An apply whose future was dropped has nobody else to take its state out of a source
    /// that is about to go, or that is someone else's.
    fn drop(&mut self) {
        if (self.unpacked.is_some() || self.scratch.is_some()) && self.has_errored_state() {
            let _ = self.move_errored_state();
        }
    }
}
