//! `fs.read` and `fs.list`.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};

use super::beneath::MAX_ENTRIES;
use super::problem::{Problem, not_granted};
use crate::os::disk;
use crate::sandbox::state::Caller;
use crate::sandbox::{Refusal, Scope, grants};

pub(super) struct Listing {
    pub paths: Vec<String>,
    /// The granted files that were left out. The user is told of them, and the step is not.
    pub withheld: Vec<Refusal>,
}

/// A file that has passed every check.
pub(in crate::sandbox) struct Readable {
    pub content: Vec<u8>,
    pub metadata: Metadata,
}

pub(super) fn read(step: &Caller, scope: &Scope, asked: &str) -> Result<Vec<u8>, Problem> {
    let path = disk::normalize(&scope.protected_paths.root, asked);
    Ok(read_path(step, scope, asked, &path)?.content)
}

/// Reads the normal `path`, which refusals call `asked`.
pub(super) fn read_path(
    step: &Caller,
    scope: &Scope,
    asked: &str,
    path: &Path,
) -> Result<Readable, Problem> {
    let forbidden = |reason| Problem::from(Refusal::always(format!("read `{asked}`"), reason));
    let path = permit(step, scope, asked, path)?;
    let file = open_regular(&scope.protected_paths.on_disk(&path).map_err(forbidden)?)?
        .ok_or_else(|| forbidden("it is not a regular file"))?;
    let metadata = file.metadata()?;
    let content = disk::read_open(&file, step.limits.output)?;

    if let Some(reason) = scope.protected_paths.forbids_file(&metadata, &content) {
        return Err(forbidden(reason));
    }

    let is_named = step.grants.read.iter().any(|glob| glob.is_exactly(&path));
    if !is_named && scope.known_secrets.are_in_bytes(&content) {
        let what = format!("read `{asked}` by a wildcard, since it holds a secret");
        let name = globset::escape(&disk::relative(&scope.protected_paths.root, &path));
        return Err(Refusal::unless(what, &format!("read = {}", grants::list(&[name]))).into());
    }
    Ok(Readable { content, metadata })
}

/// Checks the path as it was asked for, before the disk is touched, and again as resolved.
fn permit(step: &Caller, scope: &Scope, asked: &str, path: &Path) -> Result<PathBuf, Refusal> {
    let protected_paths = &scope.protected_paths;
    let check = |path: PathBuf| {
        if let Some(reason) = protected_paths.forbids_reading(&path) {
            return Err(Refusal::always(format!("read `{asked}`"), reason));
        }
        if !step.grants.read.iter().any(|glob| glob.matches(&path)) {
            return Err(not_granted(
                "read",
                asked,
                &disk::relative(&protected_paths.root, &path),
            ));
        }
        Ok(path)
    };

    let path = check(path.to_owned())?;
    let path = check(disk::resolve(&path))?;
    // A copy is no more within reach than what it was made from.
    if let Some((original, resolved)) = protected_paths.copied_from(&path) {
        if let Some(reason) = protected_paths.forbids_reading(&resolved) {
            return Err(Refusal::always(format!("read `{asked}`"), reason));
        }
        if resolved != original {
            check(resolved)?;
        }
    }
    Ok(path)
}

/// Opens a resolved path without following a link, and without waiting for a FIFO's writer.
pub(super) fn open_regular(path: &Path) -> io::Result<Option<std::fs::File>> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Ok(None);
    };
    let dir = Dir::open_ambient_dir(parent, ambient_authority())?;
    // Merely opening a device can have effects.
    if !dir.symlink_metadata(name)?.is_file() {
        return Ok(None);
    }

    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file = dir.open_with(name, OpenOptions::new().read(true).custom_flags(flags))?;
    Ok(file.metadata()?.is_file().then(|| file.into_std()))
}

pub(super) fn list(step: &Caller, scope: &Scope, asked: &str) -> Result<Listing, Problem> {
    let protected_paths = &scope.protected_paths;
    let directory = disk::normalize(&protected_paths.root, asked);
    let mut pending = starting_points(step, &directory);
    if pending.is_empty() {
        let pattern = Path::new(&globset::escape(asked)).join("**");
        let line = format!("read = {}", grants::list(&[pattern.to_string_lossy()]));
        return Err(Refusal::unless(format!("list `{asked}`"), &line).into());
    }

    let mut files = BTreeSet::new();
    let mut withheld = Vec::new();
    let mut entries_seen = 0;
    while let Some((path, depth)) = pending.pop() {
        let name = disk::relative(&protected_paths.root, &path);
        let found = protected_paths.on_disk(&path).unwrap_or_default();
        let is_granted =
            || step.grants.read.iter().any(|glob| glob.matches(&path)) && found.is_file();
        if let Some(reason) = protected_paths.withholds(&path).filter(|_| is_granted()) {
            withheld.push(Refusal::always(format!("see `{name}`"), reason));
        }
        if protected_paths.hides(&path).is_some() {
            continue;
        }

        if permit(
            step,
            scope,
            &name,
            &disk::normalize(&protected_paths.root, &name),
        )
        .is_ok_and(|resolved| {
            protected_paths
                .on_disk(&resolved)
                .is_ok_and(|found| found.is_file())
        }) {
            files.insert(name);
        } else if depth > 0 && found.is_dir() && disk::resolve(&path) == path {
            for entry in protected_paths.entries_of(&path)? {
                entries_seen += 1;
                if entries_seen > MAX_ENTRIES {
                    return Err(io::Error::other(format!(
                        "it has more than {MAX_ENTRIES} entries"
                    ))
                    .into());
                }
                pending.push((entry, depth - 1));
            }
        }
    }

    Ok(Listing {
        paths: files.into_iter().collect(),
        withheld,
    })
}

/// Where a listing of `directory` begins for each grant, and how many levels it may descend from
/// there. Only what a grant can reach is walked.
fn starting_points(step: &Caller, directory: &Path) -> Vec<(PathBuf, usize)> {
    let mut points = Vec::new();
    for glob in &step.grants.read {
        if let Ok(below) = directory.strip_prefix(&glob.base) {
            if let Some(depth) = glob.depth.checked_sub(below.iter().count()) {
                points.push((directory.to_owned(), depth));
            }
        } else if glob.base.starts_with(directory) {
            points.push((glob.base.clone(), glob.depth));
        }
    }
    points
}
