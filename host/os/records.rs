//! Where a stack keeps what must outlast a run: rescued state, and the notes that say what exists.

use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, OpenOptions, OpenOptionsExt};

use super::settings::HostSettings;
use super::{PRIVATE_DIR, disk};

/// The file that lists what an apply is about to create.
pub(crate) const JOURNAL: &str = "journal.jsonl";

/// The subdirectory for state that a backend did not take.
pub(crate) const RESCUED: &str = "rescued";

/// The subdirectory for the state of single resources.
pub(crate) const RESOURCES: &str = "resources";

/// The subdirectory for records of single resources that could not be saved in their state.
pub(crate) const RESCUED_RESOURCES: &str = "rescued-resources";

/// The subdirectory, within the state of single resources, for the creations that were begun.
pub(crate) const INTENTS: &str = "intents";

/// A file that moves with the stack, and has the name of the directory that is kept apart for it.
pub(crate) const POINTER: &str = "kept-apart";

/// The directories that may hold a stack's records. None of them need exist yet.
#[derive(Debug, Clone)]
pub(crate) struct RecordDirs {
    /// The directory that this run writes to.
    pub own: PathBuf,
    /// For a trusted stack, the directory that it would have under a policy.
    pub apart: Option<PathBuf>,
    /// Under a policy, the directory in the stack's source. A trusted run may have filled it, and
    /// so may the tenant.
    pub in_source: Option<PathBuf>,
    /// The directory that runs under a policy used before the stack moved. The tenant can name any
    /// stack's directory here, so its content may stop a run, and must never steer one.
    pub before_move: Option<PathBuf>,
    /// The host's settings name the directory of last resort.
    host: HostSettings,
}

impl RecordDirs {
    /// Keeps records in `own`, and knows of no other run's directory.
    pub fn only(host: &HostSettings, own: PathBuf) -> Self {
        Self {
            own,
            apart: None,
            in_source: None,
            before_move: None,
            host: host.clone(),
        }
    }

    /// The directories of a stack that runs in place, in `dir`. `apart` is the directory that the
    /// host keeps for the stack's present path.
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

    /// The directories that other runs of this stack may have filled, less any with a link in its path.
    pub fn elsewhere(&self) -> impl Iterator<Item = &PathBuf> {
        let others = self
            .apart
            .iter()
            .chain(&self.in_source)
            .chain(&self.before_move);
        others.filter(|dir| disk::resolve(dir) == **dir)
    }

    /// Under a policy, notes in the source where its records are, so that a run notices if they are
    /// left behind by a move. An earlier note stays while its directory has records that this run
    /// cannot replace. A source that cannot be written to gets no note.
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
                    .and_then(|_| write_in(&self.last_resort()))
            })
    }

    /// The files in each subdirectory `name` that only tfbox can have written.
    pub fn shelters(&self, name: &str) -> Vec<PathBuf> {
        let is_ours = |metadata: std::fs::Metadata| {
            metadata.is_dir() && metadata.uid() == rustix::process::geteuid().as_raw()
        };

        let mut dirs = vec![self.own.clone()];
        dirs.extend(self.apart.clone());
        if self.host.rescue_dir().symlink_metadata().is_ok_and(is_ours) {
            dirs.push(self.last_resort());
        }
        dirs.iter()
            .flat_map(|dir| files_in(&dir.join(name)))
            .collect()
    }

    /// This stack's part of the host's directory of last resort.
    fn last_resort(&self) -> PathBuf {
        self.host
            .rescue_dir()
            .join(&disk::digest(self.own.as_os_str().as_encoded_bytes())[..32])
    }
}

/// The entries of `dir`, sorted. Hidden ones are left out, since they are half written.
pub(crate) fn files_in(dir: &Path) -> Vec<PathBuf> {
    let Ok(entries) = dir.read_dir() else {
        return Vec::new();
    };

    let shown = entries
        .flatten()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut files: Vec<_> = shown.map(|entry| entry.path()).collect();
    files.sort();
    files
}

/// Whether `dir` has a state, a record of a resource, or an intent.
pub(crate) fn holds_records(dir: &Path) -> bool {
    let dirs = [dir.to_owned(), dir.join(INTENTS)]
        .into_iter()
        .filter(|dir| disk::resolve(dir) == *dir);
    let mut files = dirs.flat_map(|dir| files_in(&dir));
    files.any(|path| {
        path.extension()
            .is_some_and(|ending| ending == "json" || ending == "tfstate")
    })
}

/// The directory that the pointer in `home` names, which is a sibling of `here`. `None` if there is
/// no valid pointer, or if it names `here` itself.
pub(crate) fn pointed_at(home: &Path, here: &Path) -> Option<PathBuf> {
    let is_small_file = home
        .join(POINTER)
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.len() < 100);
    if !is_small_file {
        return None;
    }

    let text = disk::read_text(home, POINTER).ok()?;
    let name = text.trim();
    let is_digest = name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_digest
        .then(|| here.with_file_name(name))
        .filter(|dir| dir != here)
}

/// Writes a pointer to `target` in `home`, which is created if need be and kept out of git. No link
/// is followed out of the parent of `home`.
pub(crate) fn write_pointer(home: &Path, target: &Path) -> io::Result<()> {
    let write = |dir: &Dir, name: &str, content: &[u8]| {
        let _ = dir.remove_file(name);
        dir.open_with(
            name,
            OpenOptions::new().write(true).create_new(true).mode(0o600),
        )?
        .write_all(content)
    };

    let (parent, name) = home
        .parent()
        .zip(home.file_name())
        .ok_or(io::ErrorKind::InvalidInput)?;
    let parent = Dir::open_ambient_dir(parent, ambient_authority())?;
    let is_new = parent
        .create_dir_with(name, DirBuilder::new().mode(0o700))
        .is_ok();
    let dir = parent.open_dir(name)?;

    if is_new {
        write(&dir, ".gitignore", b"*\n")?;
    }
    write(
        &dir,
        POINTER,
        target.file_name().unwrap_or_default().as_encoded_bytes(),
    )
}
