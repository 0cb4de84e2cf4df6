//! Keeps two runs out of one directory.

use std::fs::{File, TryLockError};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use crate::error::Result;
use crate::{Error, ErrorKind};

/// The kernel frees it once every process that holds it has gone, so it is never stale.
pub(crate) struct Lock(File);

impl Lock {
    pub fn take(path: &Path) -> Result<Self> {
        let failed = |cause| Error::file("lock", path, cause);
        let file = File::options().create(true).append(true).open(path).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::Error(cause)) => Err(failed(cause)),
            Err(TryLockError::WouldBlock) => {
                Err(Error::new(ErrorKind::Busy, "another run of tfbox is using this directory")
                    .with_hint(
                        "wait for it to end; one that was stopped may still be saving state",
                    ))
            }
        }
    }
}

impl AsFd for Lock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Drop for Lock {
    /// Closing is not enough: a child that another thread is starting has a copy for a moment.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
