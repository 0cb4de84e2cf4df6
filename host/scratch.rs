//! Temporary directories that someone else's code may have filled.

use std::fs::{self, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::secret::random_hex;
use crate::{Error, disk};

const PREFIX: &str = "tfbox-";

/// A directory for its owner alone, which dropping removes.
#[derive(Debug)]
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Result<Self> {
        Self::new_in(&std::env::temp_dir())
    }

    pub fn new_in(parent: &Path) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700));
        let created = parent.canonicalize().and_then(|parent| builder.tempdir_in(parent));
        let created = created.map_err(|cause| Error::file("make a directory in", parent, cause))?;
        Ok(Self(created.keep()))
    }

    /// The directory `name` in the temporary one, in place of whatever is there.
    pub fn replacing(name: &str) -> Result<Self> {
        let path = disk::resolve(&std::env::temp_dir()).join(name);
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => remove_tree(&path),
            _ => disk::remove(&path)?,
        }
        let created = fs::DirBuilder::new().mode(0o700).create(&path);
        created.map_err(|cause| Error::file("create", &path, cause)).map(|()| Self(path))
    }

    /// Removes those that killed processes have left in `parent`, where no other may be in use.
    pub fn sweep(parent: &Path) {
        let entries = parent.read_dir().into_iter().flatten().flatten();
        entries
            .filter(|it| it.file_name().to_string_lossy().starts_with(PREFIX))
            .for_each(|it| remove_tree(&it.path()));
    }

    /// Resolved.
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove_tree(&self.0);
    }
}

/// `remove_dir_all` takes a frame and a descriptor for each level, so a deep tree would end the
/// process. Here each directory is first moved to the top, and none of their modes matters.
fn remove_tree(top: &Path) {
    let unlock = |dir: &Path| fs::set_permissions(dir, Permissions::from_mode(0o700));
    let prefix = random_hex().unwrap_or_default();
    let (mut pending, mut moved) = (vec![top.to_owned()], 0_u64);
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
    fn a_tree_of_any_depth_is_removed() {
        let scratch = Scratch::new().unwrap();
        let (top, mut dir) = (scratch.path().to_owned(), fs::File::open(scratch.path()).unwrap());
        for _ in 0..5000 {
            mkdirat(&dir, "d", Mode::RWXU).unwrap();
            dir = openat(&dir, "d", OFlags::DIRECTORY, Mode::empty()).unwrap().into();
        }
        let small_stack = std::thread::Builder::new().stack_size(64 << 10);
        small_stack.spawn(|| drop(scratch)).unwrap().join().unwrap();
        assert!(!top.exists());
    }
}
