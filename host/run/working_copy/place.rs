//! Makes a directory hold what a listing says. What the CLI and its providers have added stays.

use std::collections::BTreeSet;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::listing::{Entry, Listing, fingerprint};
use crate::Error;
use crate::module::{LOCK_FILE, OVERRIDE_FILE, PROVIDERS_FILE};
use crate::os::disk;
use crate::report::Result;
use crate::terraform::ERRORED;

const FILES: &str = "files";
const PLACED: &str = "placed.json";

/// What tfbox may have put into a copy, and so must take out when the source or the stack loses it.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Placed {
    module_dir: PathBuf,
    files: BTreeSet<PathBuf>,
}

/// Brings the copy in `home` up to date, and returns its top.
pub(super) fn place(listing: &Listing, home: &Path) -> Result<PathBuf> {
    let (root, record) = (home.join(FILES), home.join(PLACED));
    let module_dir = root.join(&listing.module_dir);
    let read = disk::read(&record, disk::MAX_TEXT_BYTES).ok();
    let earlier: Placed = match read.and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
        Some(earlier) => earlier,
        None => {
            clear(&root, &module_dir).map_err(|cause| Error::file("empty", &root, cause))?;
            Placed::default()
        }
    };

    // A lock file that neither the stack nor the source has any more is stale, whoever wrote it.
    let generated =
        [LOCK_FILE, OVERRIDE_FILE, PROVIDERS_FILE].map(|name| earlier.module_dir.join(name));
    let has_moved = earlier.module_dir != listing.module_dir;
    let generated = &generated[..if has_moved { generated.len() } else { 1 }];
    for gone in earlier
        .files
        .iter()
        .chain(generated)
        .filter(|place| !listing.entries.contains_key(*place))
    {
        remove(&root, gone)?;
    }

    // The record comes first, so that it lists all that a kill may leave.
    disk::create_private_dir(&module_dir)
        .map_err(|cause| Error::file("create", &module_dir, cause))?;
    let errored = root.join(&earlier.module_dir).join(ERRORED);
    if has_moved && errored.is_file() {
        fs::rename(&errored, module_dir.join(ERRORED))
            .map_err(|cause| Error::file("move", &errored, cause))?;
    }
    let now = Placed {
        module_dir: listing.module_dir.clone(),
        files: listing.entries.keys().cloned().collect(),
    };
    if now != earlier {
        let json = serde_json::to_vec(&now).map_err(|_| {
            Error::invalid("a file of the source or the stack has a name that is not UTF-8")
        })?;
        disk::save_private(&record, &json)?;
    }

    fill(listing, &root)?;
    Ok(root)
}

/// Empties a copy whose record is lost, but for state that never reached its backend. That is moved to
/// `module_dir`, where a run looks for it.
fn clear(root: &Path, module_dir: &Path) -> io::Result<()> {
    let mut pending = Vec::from_iter(root.exists().then(|| root.to_owned()));
    let mut unsaved = Vec::new();
    while let Some(dir) = pending.pop() {
        for entry in dir.read_dir()? {
            let entry = entry?;
            match entry.file_type()? {
                kind if kind.is_dir() => pending.push(entry.path()),
                kind if kind.is_file() && entry.file_name() == ERRORED => {
                    unsaved.push(entry.path())
                }
                _ => fs::remove_file(entry.path())?,
            }
        }
    }

    let kept = module_dir.join(ERRORED);
    match unsaved.first() {
        Some(path) if !kept.exists() => {
            disk::create_private_dir(module_dir).and_then(|()| fs::rename(path, kept))
        }
        _ => Ok(()),
    }
}

/// Writes each file of `listing` below `root`, unless it is there as it should be.
pub(super) fn fill(listing: &Listing, root: &Path) -> Result<()> {
    for (place, entry) in &listing.entries {
        let path = root.join(place);
        put(entry, &path).map_err(|cause| Error::file("write", &path, cause))?;
    }
    Ok(())
}

fn put(entry: &Entry, path: &Path) -> io::Result<()> {
    if let Ok(present) = path.symlink_metadata() {
        let is_current = match entry {
            Entry::Copy(source) => present.is_file() && fingerprint(path)? == fingerprint(source)?,
            Entry::Link(target) => path.read_link().is_ok_and(|present| present == *target),
        };
        match (is_current, present.is_dir()) {
            (true, _) => return Ok(()),
            (false, true) => fs::remove_dir_all(path)?,
            (false, false) => fs::remove_file(path)?,
        }
    }

    fs::create_dir_all(path.parent().unwrap_or(path))?;
    match entry {
        Entry::Link(target) => symlink(target, path),
        Entry::Copy(source) => {
            fs::copy(source, path)?;
            // An archive of these files has their modes, which should not depend on whose checkout it is.
            let can_run = source.metadata()?.permissions().mode() & 0o100 != 0;
            fs::set_permissions(
                path,
                fs::Permissions::from_mode(if can_run { 0o755 } else { 0o644 }),
            )
        }
    }
}

/// Removes the file at `place`, and the directories that are then empty.
fn remove(root: &Path, place: &Path) -> Result<()> {
    let path = disk::normalize(root, place);
    let dir = path.parent().unwrap_or(root);
    if !dir.starts_with(root)
        || disk::resolve(dir) != dir
        || path
            .symlink_metadata()
            .is_ok_and(|present| present.is_dir())
    {
        return Ok(());
    }
    disk::remove(&path)?;
    for emptied in dir.ancestors().take_while(|dir| *dir != root) {
        if fs::remove_dir(emptied).is_err() {
            break;
        }
    }
    Ok(())
}
