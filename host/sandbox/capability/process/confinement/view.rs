//! The copies of a step's granted files among which its confined programs start.
//!
//! Landlock can neither hide one file of a directory nor judge one by its content, and mounts need
//! rights that many users lack.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use crate::os::{Scratch, disk};
use crate::sandbox::Scope;
use crate::sandbox::capability::fs::{Readable, Withheld, read_granted};
use crate::sandbox::state::Caller;

const MAX_BYTES: u64 = 512 << 20;

pub(super) struct View {
    dir: Scratch,
    /// The paths that have a copy.
    copied: HashSet<PathBuf>,
    /// The files that an absolute grant matches, as they were when they were checked.
    originals: Vec<(PathBuf, Metadata)>,
    pub withheld: Vec<Withheld>,
}

impl View {
    pub fn new(step: &Caller, scope: &Scope) -> io::Result<Self> {
        let mut view = Self {
            dir: Scratch::new_in(&scope.host.temp_dir).map_err(io::Error::other)?,
            copied: HashSet::new(),
            originals: Vec::new(),
            withheld: Vec::new(),
        };
        disk::create_private_dir(&view.place_of(&scope.protected_paths.root))?;
        disk::create_private_dir(&view.links_dir())?;

        let mut bytes = 0;
        view.withheld = read_granted(step, scope, |path, file| {
            bytes += file.content.len() as u64;
            if bytes > MAX_BYTES {
                return Err(io::Error::other(format!(
                    "its `read` grants match more than {}",
                    ByteSize(MAX_BYTES)
                )));
            }
            view.copy(path, &file)?;

            let mut globs = step.grants.read.iter();
            if globs.any(|glob| glob.is_absolute && glob.matches(path)) {
                view.originals.push((path.to_owned(), file.metadata));
            }
            Ok(())
        })?;
        Ok(view)
    }

    /// The directory that has all the copies below it, each at its whole path.
    pub fn top(&self) -> PathBuf {
        self.dir.path().join("view")
    }

    /// The directory for links to programs.
    pub fn links_dir(&self) -> PathBuf {
        self.dir.path().join("bin")
    }

    /// Where the absolute `path` is in the view.
    pub fn place_of(&self, path: &Path) -> PathBuf {
        self.top().join(path.strip_prefix("/").unwrap_or(path))
    }

    pub fn is_empty(&self) -> bool {
        self.copied.is_empty()
    }

    pub fn has(&self, path: &Path) -> bool {
        self.copied.contains(path)
    }

    /// The files that may also be read where they are. One that has changed since is left out.
    pub fn originals(&self) -> impl Iterator<Item = File> {
        let stamp = |it: &Metadata| (it.dev(), it.ino(), it.ctime(), it.ctime_nsec());
        self.originals.iter().filter_map(move |(path, checked)| {
            let mut options = File::options();
            let file = options
                .read(true)
                .custom_flags(libc::O_PATH)
                .open(path)
                .ok()?;
            (stamp(&file.metadata().ok()?) == stamp(checked)).then_some(file)
        })
    }

    fn copy(&mut self, path: &Path, file: &Readable) -> io::Result<()> {
        let place = self.place_of(path);
        place.parent().map_or(Ok(()), fs::create_dir_all)?;

        let is_executable = file.metadata.mode() & 0o111 != 0;
        let mut copy = File::options()
            .write(true)
            .create_new(true)
            .mode(if is_executable { 0o555 } else { 0o444 })
            .open(&place)?;
        copy.write_all(&file.content)?;

        // A file cannot be run while it is open for writing, and a child that another thread is
        // starting may have inherited it. The lock lasts until that child has closed it too.
        if is_executable && copy.lock().is_ok() {
            drop(copy);
            File::open(&place)?.lock_shared()?;
        }
        self.copied.insert(path.to_owned());
        Ok(())
    }
}
