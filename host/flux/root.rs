//! The directory that a resource's archive is unpacked into. An init container may have put files
//! there, which stay. All that comes later goes with the reconciliation.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::cluster::check_name;
use crate::Error;
use crate::os::{HostSettings, Scratch, archive, disk, remove_tree};
use crate::report::Result;

/// What the marker holds if the directory was there before it.
const SHARED: &[u8] = b"shared";

/// Deeper directories are taken to be a run's own, and are removed whole.
const MAX_SHARED_DEPTH: usize = 64;

/// When a file or its metadata last changed, which no program can set.
type ChangeTime = (i64, i64);

pub(super) struct Root {
    path: PathBuf,
    /// A file beside the directory, made before the first upload. If the container restarts, it tells
    /// what the last process left from what was there before.
    marker: PathBuf,
    /// What has not changed since this time belongs to someone else. `None` if nothing does.
    shared_until: Option<ChangeTime>,
}

impl Root {
    /// Takes the directory, and removes what an earlier upload has left in it. `tfctl break-glass`
    /// and init containers count on its name.
    pub fn claim(
        host: &HostSettings,
        namespace: &str,
        name: &str,
        is_in_pod: bool,
    ) -> Result<Self> {
        check_name(namespace).and(check_name(name))?;
        let parent = disk::resolve(&host.temp_dir);
        let path = parent.join(format!("{namespace}-{name}"));
        let marker = parent.join(format!("uploaded_{namespace}_{name}"));

        let claim = || {
            let exists = path
                .symlink_metadata()
                .is_ok_and(|metadata| metadata.is_dir());
            if exists && !is_in_pod {
                host.check_unshared(&path)?;
            }
            if !marker.exists() {
                disk::write_private(&marker, if exists { SHARED } else { b"" })?;
            }
            let is_shared = exists && fs::read(&marker)? == SHARED;
            let root = Self {
                shared_until: is_shared.then_some(change_time(&marker.metadata()?)),
                path: path.clone(),
                marker,
            };
            root.clear();
            if root.shared_until.is_none() && path.symlink_metadata().is_ok() {
                return Err(io::Error::other("what is there cannot be removed"));
            }
            disk::create_private_dir(&path).map(|()| root)
        };
        claim().map_err(|cause| Error::file("create", &path, cause))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Unpacks the archive over what is there, blocking the thread.
    pub fn unpack(&self, tar_gz: &[u8]) -> Result<()> {
        let unpack = |into: &Path| match tar_gz {
            [0x1f, 0x8b, ..] => archive::unpack(tar_gz, into, archive::Metadata::Kept),
            _ => Err(Error::invalid(
                "requires gzip-compressed body: gzip: invalid header",
            )),
        };
        let unpacked = match self.shared_until {
            None => unpack(&self.path),
            Some(_) => Scratch::new_in(&self.path).and_then(|staged| {
                unpack(staged.path())?;
                move_into(staged.path(), &self.path)
            }),
        };
        unpacked.map_err(|error| error.at("failed to untar artifact, error"))
    }

    fn clear(&self) {
        match (self.shared_until, self.path.symlink_metadata()) {
            (Some(until), _) => remove_newer(&self.path, until, 0),
            (None, Ok(metadata)) if metadata.is_dir() => remove_tree(&self.path),
            (None, _) => drop(fs::remove_file(&self.path)),
        }
    }
}

impl Drop for Root {
    fn drop(&mut self) {
        self.clear();
        let _ = fs::remove_file(&self.marker);
    }
}

fn change_time(metadata: &Metadata) -> ChangeTime {
    (metadata.ctime(), metadata.ctime_nsec())
}

/// Removes from `dir` all that has changed at `time` or later, less directories with older files.
fn remove_newer(dir: &Path, time: ChangeTime, depth: usize) {
    for entry in dir.read_dir().into_iter().flatten().flatten() {
        let (path, Ok(metadata)) = (entry.path(), entry.metadata()) else {
            continue;
        };
        let is_newer = change_time(&metadata) >= time;
        if !metadata.is_dir() {
            if is_newer {
                let _ = fs::remove_file(path);
            }
        } else if depth == MAX_SHARED_DEPTH {
            remove_tree(&path);
        } else {
            remove_newer(&path, time, depth + 1);
            if is_newer {
                let _ = fs::remove_dir(path);
            }
        }
    }
}

/// Moves all that is in `from` to `to`. A file replaces a file, and directories are merged. Those of
/// `to` may be links, or other volumes.
fn move_into(from: &Path, to: &Path) -> Result<()> {
    let entries = from
        .read_dir()
        .and_then(Iterator::collect::<io::Result<Vec<_>>>);
    for entry in entries.map_err(|cause| Error::file("read", from, cause))? {
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        let failed = |cause| Error::file("replace", &target, cause);
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            fs::create_dir_all(&target).map_err(failed)?;
            move_into(&source, &target)?;
            continue;
        }
        match fs::rename(&source, &target) {
            Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => {
                fs::copy(&source, &target).map(drop)
            }
            moved => moved,
        }
        .map_err(failed)?;
    }
    Ok(())
}
