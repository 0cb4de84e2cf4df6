//! Temporary directories that someone else's code may have filled.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::random::random_hex;
use crate::Error;
use crate::report::Result;

/// No name in Kubernetes has the `_`, so a directory that is named after a resource is never swept.
const PREFIX: &str = "tfbox-run_";
const UNSAVED_LINK: &str = "unsaved";

/// A directory for its owner alone, which dropping removes.
#[derive(Debug)]
pub(crate) struct Scratch {
    path: PathBuf,
    /// The directory itself, locked. One that nobody has locked was left by a killed process.
    claim: File,
}

impl Scratch {
    pub fn new_in(parent: &Path) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700));
        let create = || loop {
            let path = builder.tempdir_in(parent.canonicalize()?)?.keep();
            // Another process may sweep it away before it is claimed.
            if let Some(scratch) = Self::claim(path, true)? {
                return io::Result::Ok(scratch);
            }
        };
        create().map_err(|cause| Error::file("make a directory in", parent, cause))
    }

    /// Removes the directories that this user's killed processes have left in `parent`. One that
    /// holds state which never reached its backend stays.
    pub fn sweep(parent: &Path) {
        for entry in parent.read_dir().into_iter().flatten().flatten() {
            let is_ours = entry
                .file_name()
                .as_encoded_bytes()
                .starts_with(PREFIX.as_bytes());
            if is_ours && !holds_unsaved_state(&entry.path()) {
                // Dropping a claimed directory removes it.
                drop(Self::claim(entry.path(), false));
            }
        }
    }

    /// Whether `name` is that of a directory which [`new_in`](Self::new_in) makes.
    pub fn is_name(name: &str) -> bool {
        name.starts_with(PREFIX)
    }

    /// Keeps the directory from being swept for as long as there is an `unsaved` file.
    pub fn spare_for(&self, unsaved: &Path) {
        let link = self.path.join(UNSAVED_LINK);
        let _ = fs::remove_file(&link);
        let _ = std::os::unix::fs::symlink(unsaved, link);
    }

    /// The directory's path, with links resolved.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Locks the directory. Returns `None` if it has gone or is in use. Another user's is an error.
    fn claim(path: PathBuf, is_new: bool) -> io::Result<Option<Self>> {
        let flags = libc::O_DIRECTORY | libc::O_NOFOLLOW;
        let claim = match File::options().read(true).custom_flags(flags).open(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let opened = claim.metadata()?;
        if opened.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }

        match claim.try_lock() {
            Ok(()) => {}
            Err(fs::TryLockError::WouldBlock) => return Ok(None),
            // Where a directory cannot be locked, as on NFS, it is never swept.
            Err(fs::TryLockError::Error(_)) if is_new => {}
            Err(fs::TryLockError::Error(cause)) => return Err(cause),
        }

        let is_there = path
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.ino() == opened.ino());
        Ok(is_there.then(|| Self { path, claim }))
    }
}

/// A process that inherits it keeps the directory from being swept.
impl AsFd for Scratch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.claim.as_fd()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove_tree(&self.path);
    }
}

fn holds_unsaved_state(dir: &Path) -> bool {
    dir.join(UNSAVED_LINK).exists()
}

/// `remove_dir_all` takes a frame and a descriptor for each level, so a deep tree would end the
/// process. Here each directory is first moved to the top, and none of their modes matters.
pub(crate) fn remove_tree(top: &Path) {
    let unlock = |dir: &Path| fs::set_permissions(dir, Permissions::from_mode(0o700));
    let prefix = random_hex().unwrap_or_default();
    let mut pending = vec![top.to_owned()];
    let mut moved = 0_u64;
    let _ = unlock(top);

    while let Some(dir) = pending.pop() {
        for entry in dir.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let _ = fs::remove_file(path);
                continue;
            }
            moved += 1;
            let _ = unlock(&path);
            let at_top = top.join(format!("{prefix}{moved}"));
            let was_moved = dir != top && fs::rename(&path, &at_top).is_ok();
            pending.push(if was_moved { at_top } else { path });
        }
        if dir != top {
            let _ = fs::remove_dir(dir);
        }
    }
    let _ = fs::remove_dir(top);
}

#[cfg(test)]
mod tests {
    use rustix::fs::{Mode, OFlags, mkdirat, openat};

    use super::*;

    #[test]
    fn a_sweep_takes_only_what_was_abandoned() {
        let parent = tempfile::tempdir().unwrap();
        let live = Scratch::new_in(parent.path()).unwrap();
        let [abandoned, unsaved, foreign] =
            ["tfbox-run_1", "tfbox-run_2", "other"].map(|name| parent.path().join(name));
        for dir in [&abandoned, &unsaved, &foreign] {
            fs::create_dir(dir).unwrap();
            fs::write(dir.join("state"), "").unwrap();
        }
        std::os::unix::fs::symlink("state", unsaved.join(UNSAVED_LINK)).unwrap();
        std::os::unix::fs::symlink(&foreign, parent.path().join("tfbox-run_3")).unwrap();

        Scratch::sweep(parent.path());
        assert!(!abandoned.exists());
        assert!(live.path().exists() && unsaved.exists() && foreign.join("state").exists());
    }

    #[test]
    fn a_tree_of_any_depth_is_removed() {
        let scratch = Scratch::new_in(&std::env::temp_dir()).unwrap();
        let top = scratch.path().to_owned();
        let mut dir = fs::File::open(scratch.path()).unwrap();
        for _ in 0..5000 {
            mkdirat(&dir, "d", Mode::RWXU).unwrap();
            dir = openat(&dir, "d", OFlags::DIRECTORY, Mode::empty())
                .unwrap()
                .into();
        }
        let small_stack = std::thread::Builder::new().stack_size(64 << 10);
        small_stack.spawn(|| drop(scratch)).unwrap().join().unwrap();
        assert!(!top.exists());
    }
}
