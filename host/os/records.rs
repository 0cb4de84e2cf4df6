//! Where a stack keeps what must outlast a run: rescued state, and the notes that say what exists.

use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, OpenOptions, OpenOptionsExt};

use super::settings::HostSettings;
use super::{PRIVATE_DIR, disk};

pub(crate) const JOURNAL: &str = "journal.jsonl";

/// The subdirectory for state that a backend did not take.
pub(crate) const RESCUED: &str = "rescued";

/// The subdirectory for the state of single resources.
pub(crate) const RESOURCES: &str = "resources";

/// The subdirectory for the records that it did not take.
pub(crate) const RESCUED_RESOURCES: &str = "rescued-resources";

/// The subdirectory of that state for the creations that were begun.
pub(crate) const INTENTS: &str = "intents";

/// A file that moves with the stack, and has the name of the directory that is kept apart for it.
pub(crate) const POINTER: &str = "kept-apart";

/// None of these need exist yet.
#[derive(Debug, Clone)]
pub(crate) struct RecordDirs {
    /// This run's.
    pub own: PathBuf,
    /// For a trusted stack, the one that it would have under a policy.
    pub apart: Option<PathBuf>,
    /// Under a policy, the one in the source, which a trusted run may have filled. So may the tenant.
    pub in_source: Option<PathBuf>,
    /// The one that runs under a policy had, when the stack was in another place. The tenant can
    /// name any stack's here, so what is in it may stop a run, and must never steer one.
    pub before_move: Option<PathBuf>,
    /// It has the directory of last resort.
    host: HostSettings,
}

impl RecordDirs {
    pub fn only(host: &HostSettings, own: PathBuf) -> Self {
        Self {
            own,
            apart: None,
            in_source: None,
            before_move: None,
            host: host.clone(),
        }
    }

    /// For a stack that runs in place, in `dir`. `apart` is for its present path.
    pub fn in_place(
        host: &HostSettings,
        dir: &Path,
        apart: Option<PathBuf>,
        is_tenants: bool,
    ) -> Self {
        let private = dir.join(PRIVATE_DIR);
        let before_move = apart.as_ref().and_then(|apart| pointed_at(&private, apart));
        match apart {
            Some(own) if is_tenants => Self {
                own,
                apart: None,
                in_source: Some(private),
                before_move,
                host: host.clone(),
            },
            apart => Self {
                own: private,
                apart,
                in_source: None,
                before_move,
                host: host.clone(),
            },
        }
    }

    /// Those that other runs of this stack may have filled. No link leads to any of them.
    pub fn elsewhere(&self) -> impl Iterator<Item = &PathBuf> {
        let others = self
            .apart
            .iter()
            .chain(&self.in_source)
            .chain(&self.before_move);
        others.filter(|dir| disk::resolve(dir) == **dir)
    }

    /// Under a policy, notes in the source where its records are, so that they are missed loudly
    /// after a move. An earlier note stays while it leads to more than this run can replace. A source
    /// that cannot be written to goes without.
    pub fn leave_pointer(&self) {
        let Some(private) = self.in_source.as_ref().filter(|_| self.own.exists()) else {
            return;
        };
        let is_needed = |dir: &PathBuf| {
            let has_records = |name| holds_records(&dir.join(name));
            dir.join(JOURNAL).exists()
                || [RESCUED, RESCUED_RESOURCES, RESOURCES]
                    .into_iter()
                    .any(has_records)
        };
        if !self.before_move.as_ref().is_some_and(is_needed) {
            let _ = write_pointer(private, &self.own);
        }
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
                self.host
                    .open_private_dir(&self.host.rescue_dir())
                    .and_then(|_| write_in(&self.temporary()))
            })
    }

    /// The files in each subdirectory `name` that only tfbox can have written.
    pub fn shelters(&self, name: &str) -> Vec<PathBuf> {
        let is_ours = |home: std::fs::Metadata| {
            home.is_dir() && home.uid() == rustix::process::geteuid().as_raw()
        };
        let temporary = self
            .host
            .rescue_dir()
            .symlink_metadata()
            .is_ok_and(is_ours)
            .then(|| self.temporary());
        let dirs = [self.own.clone()]
            .into_iter()
            .chain(self.apart.clone())
            .chain(temporary);
        dirs.flat_map(|dir| files_in(&dir.join(name))).collect()
    }

    fn temporary(&self) -> PathBuf {
        self.host
            .rescue_dir()
            .join(&disk::digest(self.own.as_os_str().as_encoded_bytes())[..32])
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

/// Whether `dir` has a state, a record of a resource, or an intent.
pub(crate) fn holds_records(dir: &Path) -> bool {
    let files = [dir.to_owned(), dir.join(INTENTS)]
        .into_iter()
        .filter(|dir| disk::resolve(dir) == *dir);
    let mut files = files.flat_map(|dir| files_in(&dir));
    files.any(|path| {
        path.extension()
            .is_some_and(|ending| ending == "json" || ending == "tfstate")
    })
}

/// The directory that the pointer in `home` names, unless that is `here`, which is beside it.
pub(crate) fn pointed_at(home: &Path, here: &Path) -> Option<PathBuf> {
    let is_small_file = home
        .join(POINTER)
        .symlink_metadata()
        .is_ok_and(|found| found.is_file() && found.len() < 100);
    let name = is_small_file.then(|| disk::read_text(home, POINTER).ok())??;
    let name = name.trim();
    let is_digest = name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_digest
        .then(|| here.with_file_name(name))
        .filter(|dir| dir != here)
}

/// `home` is created if need be, and kept out of git. No link leads out of its parent.
pub(crate) fn write_pointer(home: &Path, target: &Path) -> io::Result<()> {
    let write = |dir: &Dir, name: &str, content: &[u8]| {
        let _ = dir.remove_file(name);
        dir.open_with(
            name,
            OpenOptions::new().write(true).create_new(true).mode(0o600),
        )?
        .write_all(content)
    };
    let (above, name) = home
        .parent()
        .zip(home.file_name())
        .ok_or(io::ErrorKind::InvalidInput)?;
    let above = Dir::open_ambient_dir(above, ambient_authority())?;
    let is_new = above
        .create_dir_with(name, DirBuilder::new().mode(0o700))
        .is_ok();
    let dir = above.open_dir(name)?;
    if is_new {
        write(&dir, ".gitignore", b"*\n")?;
    }
    write(
        &dir,
        POINTER,
        target.file_name().unwrap_or_default().as_encoded_bytes(),
    )
}
