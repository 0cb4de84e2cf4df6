//! The user's cache, and what tfbox keeps for stacks outside their directories. Compiled code is
//! checked only for damage, so it must be theirs alone, and steps can never touch it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use super::{disk, records};
use crate::Error;

pub(crate) const CLIS: &str = "clis";
pub(crate) const COMPILED: &str = "compiled";
pub(crate) const DOWNLOADS: &str = "downloads";
pub(crate) const PROVIDERS: &str = "providers";

/// Returns the directory `name` in the cache, resolved, or says why there can be none.
pub(crate) fn open(name: &str) -> Result<PathBuf, String> {
    let wanted = home().ok_or("there is no home directory")?.join(name);
    private_dir(&wanted).map_err(|cause| format!("{}: {cause}", wanted.display()))
}

/// Where a stack that is known by the directory `dir` has its files. It may not exist yet.
pub(crate) fn for_stack(dir: &Path) -> Result<PathBuf, Error> {
    let stacks = stacks().ok_or_else(|| {
        Error::system("keep a stack's files", "there is no home directory")
            .with_help("set TFBOX_STATE_DIR")
    })?;
    Ok(disk::locate(
        &stacks,
        &disk::digest(dir.as_os_str().as_encoded_bytes())[..32],
    ))
}

/// What no step may read or write, each with the reason.
pub(crate) fn hidden() -> impl Iterator<Item = (PathBuf, &'static str)> {
    let cached = home().into_iter().flat_map(|home| {
        [CLIS, COMPILED, DOWNLOADS, PROVIDERS]
            .map(|it| (home.join(it), "steps and programs are kept there"))
    });
    let cached = cached.chain(precompiled().map(|dir| (dir, "compiled steps are kept there")));
    let records = stacks().into_iter().chain([records::temporary_home()]);
    let all = cached.chain(records.map(|dir| (dir, "plans and state are kept there")));
    all.map(|(dir, reason)| (disk::locate(&dir, ""), reason))
}

/// Where components that were compiled ahead of time are, if anywhere.
pub(crate) fn precompiled() -> Option<PathBuf> {
    env::var_os("TFBOX_PRECOMPILED_DIR")
        .map(PathBuf::from)
        .filter(|it| it.is_absolute())
}

fn home() -> Option<PathBuf> {
    chosen("TFBOX_CACHE_DIR", "XDG_CACHE_HOME", ".cache")
}

/// Not in the cache, which people delete: rescued state may be the only copy.
fn stacks() -> Option<PathBuf> {
    Some(chosen("TFBOX_STATE_DIR", "XDG_STATE_HOME", ".local/state")?.join("stacks"))
}

fn chosen(ours: &str, shared: &str, in_home: &str) -> Option<PathBuf> {
    let absolute = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .filter(|it| it.is_absolute())
    };
    let in_home = || Some(env::home_dir().filter(|it| it.is_absolute())?.join(in_home));
    absolute(ours).or_else(|| Some(absolute(shared).or_else(in_home)?.join("tfbox")))
}

/// Creates it if need be, and returns it resolved, unless others could change it.
pub(crate) fn private_dir(path: &Path) -> io::Result<PathBuf> {
    disk::create_private_dir(path)?;
    let dir = path.canonicalize()?;
    let user = rustix::process::geteuid().as_raw();
    let metadata = dir.metadata()?;
    if metadata.uid() != user || metadata.mode() & 0o077 != 0 {
        return Err(io::Error::other("it must belong to you, with mode 0700"));
    }
    check_unshared(&dir).map(|()| dir)
}

/// Fails if anyone but this user and root can change what is at the resolved `path`. Whoever can
/// rename a directory above it can put their own in its place.
pub(crate) fn check_unshared(path: &Path) -> io::Result<()> {
    let user = rustix::process::geteuid().as_raw();
    // A pod's volumes are open to all, and there is nobody else.
    let is_alone = env::var_os("TFBOX_SOLE_USER").is_some_and(|it| it == "1");
    for ancestor in path.ancestors() {
        let metadata = ancestor.metadata()?;
        let open_to_all = metadata.mode() & 0o1002 == 0o002 && !is_alone;
        if open_to_all || ![0, user].contains(&metadata.uid()) {
            return Err(io::Error::other(format!(
                "others can change {}",
                ancestor.display()
            )));
        }
    }
    Ok(())
}
