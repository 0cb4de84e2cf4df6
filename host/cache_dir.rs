//! The user's cache. Compiled code is loaded from it with no further check, so it must be theirs
//! alone, and steps can never touch it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use crate::disk;

pub(crate) const COMPILED: &str = "compiled";
pub(crate) const DOWNLOADS: &str = "downloads";

/// Returns the directory `name` in the cache, resolved, or says why there can be none.
pub(crate) fn open(name: &str) -> Result<PathBuf, String> {
    let wanted = home().ok_or("there is no home directory")?.join(name);
    private_dir(&wanted).map_err(|cause| format!("{}: {cause}", wanted.display()))
}

/// What no step may read or write, each with the reason.
pub(crate) fn hidden() -> impl Iterator<Item = (PathBuf, &'static str)> {
    let dirs = home().into_iter().flat_map(|home| [COMPILED, DOWNLOADS].map(|it| home.join(it)));
    dirs.map(|dir| (disk::locate(&dir, ""), "steps are kept there"))
}

fn home() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
    absolute("TFBOX_CACHE_DIR")
        .or_else(|| Some(absolute("XDG_CACHE_HOME")?.join("tfbox")))
        .or_else(|| Some(env::home_dir().filter(|it| it.is_absolute())?.join(".cache/tfbox")))
}

fn private_dir(path: &Path) -> io::Result<PathBuf> {
    disk::create_private_dir(path)?;
    let dir = path.canonicalize()?;
    let user = rustix::process::geteuid().as_raw();
    let metadata = dir.metadata()?;
    if metadata.uid() != user || metadata.mode() & 0o077 != 0 {
        return Err(io::Error::other("it must belong to you, with mode 0700"));
    }
    // Whoever can rename a directory above it can put their own in its place.
    for ancestor in dir.ancestors().skip(1) {
        let metadata = ancestor.metadata()?;
        let open_to_all = metadata.mode() & 0o1002 == 0o002;
        if open_to_all || ![0, user].contains(&metadata.uid()) {
            return Err(io::Error::other(format!("others can change {}", ancestor.display())));
        }
    }
    Ok(dir)
}
