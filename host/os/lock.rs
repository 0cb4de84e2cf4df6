//! Keeps two runs out of one directory.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tokio::sync::oneshot;

use super::disk;
use crate::report::Result;
use crate::{Error, ErrorKind};

/// The name of the lock file in a stack's private directory.
pub(crate) const NAME: &str = "lock";

/// An exclusive lock. The kernel frees it once every process that holds it has gone, so it is never
/// stale.
pub(crate) struct Lock(File);

impl Lock {
    /// Takes the lock, or fails at once. `path` is a directory, or a file that is created if need
    /// be.
    pub fn take(path: &Path) -> Result<Self> {
        let failed = |cause| Error::file("lock", path, cause);
        let file = open(path).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::Error(cause)) => Err(failed(cause)),
            Err(TryLockError::WouldBlock) => Err(Error::new(
                ErrorKind::Busy,
                "another run of tfbox is using this directory",
            )
            .with_help("wait for it to end; one that was stopped may still be saving state")),
        }
    }

    /// Locks a stack's private directory, which is created if need be, and kept out of git.
    pub fn take_private(private_dir: &Path) -> Result<Self> {
        let create = || {
            disk::create_private_dir(private_dir)?;
            fs::set_permissions(private_dir, Permissions::from_mode(0o700))?;
            let ignore = private_dir.join(".gitignore");
            if ignore.symlink_metadata().is_ok() {
                Ok(())
            } else {
                fs::write(ignore, "*\n")
            }
        };
        create().map_err(|cause| Error::file("create", private_dir, cause))?;
        Self::take(&private_dir.join(NAME))
    }

    /// Waits for the lock on a thread of its own, which lets go at once if the future has been
    /// dropped.
    pub async fn wait(path: PathBuf) -> Result<Self> {
        let failed = |cause| Error::file("lock", &path, cause);
        let file = open(&path).map_err(failed)?;
        let (sender, receiver) = oneshot::channel();
        let wait = move || drop(sender.send(file.lock().map(|()| Self(file))));
        std::thread::Builder::new()
            .name("tfbox-lock".into())
            .spawn(wait)
            .map_err(failed)?;
        receiver
            .await
            .unwrap_or_else(|gone| Err(io::Error::other(gone)))
            .map_err(failed)
    }
}

fn open(path: &Path) -> io::Result<File> {
    if path.is_dir() {
        File::open(path)
    } else {
        File::options().create(true).append(true).open(path)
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
