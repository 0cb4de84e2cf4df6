//! The one place where a confined program can write, and the count of what it has put there.

use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, io};

use rustix::fs::{AtFlags, CWD, linkat};

use crate::os::{HostSettings, Scratch, disk};
use crate::sandbox::Limits;
use crate::sandbox::limits::Exceeded;

/// A socket's path has 107 bytes. Below a directory of this length, 42 are left for a name.
const MAX_PARENT_BYTES: usize = 40;

pub(super) struct ScratchSpace {
    /// All below it is the program's.
    pub writable: PathBuf,
    /// Has a link to each file, so that one still counts when it is hidden, or removed and kept open.
    tally: PathBuf,
    entries: AtomicU64,
    _dir: Scratch,
}

impl ScratchSpace {
    pub fn new(host: &HostSettings) -> io::Result<Self> {
        let is_long = disk::locate(&host.temp_dir, "").as_os_str().len() > MAX_PARENT_BYTES;
        let short = is_long.then(|| Scratch::new_in(Path::new("/tmp")).ok());
        let dir = match short.flatten() {
            Some(dir) => dir,
            None => Scratch::new_in(&host.temp_dir).map_err(io::Error::other)?,
        };

        let space = Self {
            writable: dir.path().join("own"),
            tally: dir.path().join("tally"),
            entries: AtomicU64::new(0),
            _dir: dir,
        };
        for dir in [
            &space.home(),
            &space.temp_dir(),
            &space.shared_memory_dir(),
            &space.tally,
        ] {
            disk::create_private_dir(dir)?;
        }
        Ok(space)
    }

    pub fn home(&self) -> PathBuf {
        self.writable.join("home")
    }

    pub fn temp_dir(&self) -> PathBuf {
        self.writable.join("tmp")
    }

    pub fn shared_memory_dir(&self) -> PathBuf {
        self.writable.join("shm")
    }

    /// Whether an open file or directory is in the space. The answer lasts, since nothing can be
    /// moved or linked into it or out of it.
    pub fn holds(&self, opened: impl AsFd) -> bool {
        fs::read_link(path_of(opened)).is_ok_and(|path| path.starts_with(&self.writable))
    }

    /// Counts a new directory, link, pipe or socket.
    pub fn count_entry(&self) -> u64 {
        self.entries.fetch_add(1, Ordering::Relaxed)
    }

    /// Counts a new file, and from now on its bytes.
    pub fn count_file(&self, file: impl AsFd) -> io::Result<()> {
        let link = self.tally.join(self.count_entry().to_string());
        Ok(linkat(
            CWD,
            path_of(&file),
            CWD,
            link,
            AtFlags::SYMLINK_FOLLOW,
        )?)
    }

    pub fn check_entries(&self, limits: Limits) -> Result<(), Exceeded> {
        if self.entries.load(Ordering::Relaxed) > limits.files {
            return Err(Exceeded::Files(limits.files));
        }
        Ok(())
    }

    pub fn bytes(&self) -> io::Result<u64> {
        fs::read_dir(&self.tally)?.try_fold(0_u64, |sum, entry| {
            Ok(sum.saturating_add(entry?.metadata()?.len()))
        })
    }
}

/// A path that leads to just that open file, for as long as it is open.
pub(super) fn path_of(opened: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", opened.as_fd().as_raw_fd()).into()
}
