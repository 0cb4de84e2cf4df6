//! Where a stack keeps what must outlast a run: rescued state, and the notes that say what exists.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use crate::{cache_dir, disk};

/// None of these need exist yet.
#[derive(Debug, Clone)]
pub(crate) struct RecordDirs {
    /// This run's.
    pub own: PathBuf,
    /// For a trusted stack, the one that it would have under a policy.
    pub apart: Option<PathBuf>,
    /// Under a policy, the one in the source, which a trusted run may have filled. So may the tenant.
    pub in_source: Option<PathBuf>,
}

impl RecordDirs {
    pub fn only(own: PathBuf) -> Self {
        Self { own, apart: None, in_source: None }
    }

    /// Has `write` fill the subdirectory `name` in the first place that takes it, for what would
    /// otherwise be lost with a full disk. [`shelters`](Self::shelters) finds it again.
    pub fn shelter<T>(&self, name: &str, write: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        let write_in = |dir: &Path| {
            let dir = dir.join(name);
            disk::create_private_dir(&dir).and_then(|()| write(&dir))
        };
        write_in(&self.own)
            .or_else(|cause| self.apart.as_deref().map_or(Err(cause), write_in))
            .or_else(|_| {
                cache_dir::private_dir(&temporary_home()).and_then(|_| write_in(&self.temporary()))
            })
    }

    /// The files in each subdirectory `name` that only tfbox can have written.
    pub fn shelters(&self, name: &str) -> Vec<PathBuf> {
        let is_ours = |home: std::fs::Metadata| {
            home.is_dir() && home.uid() == rustix::process::geteuid().as_raw()
        };
        let temporary =
            temporary_home().symlink_metadata().is_ok_and(is_ours).then(|| self.temporary());
        let dirs = [self.own.clone()].into_iter().chain(self.apart.clone()).chain(temporary);
        dirs.flat_map(|dir| files_in(&dir.join(name))).collect()
    }

    fn temporary(&self) -> PathBuf {
        temporary_home().join(&disk::digest(self.own.as_os_str().as_encoded_bytes())[..32])
    }
}

/// In order, less hidden ones, which are half written.
pub(crate) fn files_in(dir: &Path) -> Vec<PathBuf> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let shown = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut files = Vec::from_iter(shown.map(|entry| entry.path()));
    files.sort();
    files
}

pub(crate) fn temporary_home() -> PathBuf {
    env::temp_dir().join(format!("tfbox-rescued-{}", rustix::process::geteuid().as_raw()))
}
