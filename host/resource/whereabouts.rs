//! Misses a stack's resource state loudly. It lies in the source for a trusted stack, and under a
//! policy apart from it, by the stack's path. So a run can find none where there is one: after a
//! policy was added or dropped, or the checkout has moved.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, OpenOptions, OpenOptionsExt};

use crate::error::Result;
use crate::records::files_in;
use crate::{Error, ErrorKind, PRIVATE_DIR, Stack, cache_dir, disk};

const RESOURCES: &str = "resources";

/// A file that moves with the stack, and has the name of the directory that is kept apart for it.
const POINTER: &str = "kept-apart";

/// For a stack whose own state was never begun. None is ever taken over by itself: a tenant could
/// plant records, or point at another's.
pub(super) fn require_none_elsewhere(stack: &Stack) -> Result<()> {
    let home = home(stack);
    let here = cache_dir::for_stack(stack.state_dir.as_ref().unwrap_or(&stack.dir)).ok();
    let pointed = here.as_ref().and_then(|here| pointed_at(&home, here));
    let candidates = [
        (Some(home.clone()), "a run with no policy"),
        (here, "a run under a policy"),
        (pointed, "a run under a policy, when the stack was in another place"),
    ];
    for (dir, keeper) in candidates {
        let Some(dir) = dir.map(|dir| dir.join(RESOURCES)).filter(|dir| *dir != stack.resource_dir)
        else {
            continue;
        };
        if disk::resolve(&dir) == dir
            && files_in(&dir)
                .iter()
                .any(|path| path.extension().is_some_and(|ending| ending == "json"))
        {
            let (theirs, ours) = (dir.display(), stack.resource_dir.display());
            let otherwise = if dir.starts_with(&home) { dir.clone() } else { home.join(POINTER) };
            let otherwise = if otherwise.exists() { otherwise } else { dir.clone() };
            return Err(Error::new(
                ErrorKind::NoState,
                format!("this run has no resource state, and {theirs} has one, from {keeper}"),
            )
            .with_help(format!(
                "if it is this stack's, move its files into {ours}; if not, remove {}",
                otherwise.display()
            )));
        }
    }
    Ok(())
}

/// Under a policy. A source that cannot be written to goes without.
pub(super) fn leave_pointer(stack: &Stack) {
    if stack.fence.is_some() && (!stack.is_copy || stack.state_dir.is_some()) {
        let _ = write_pointer(stack);
    }
}

/// No link leads out of the stack's directory.
fn write_pointer(stack: &Stack) -> io::Result<()> {
    let write = |dir: &Dir, name: &str, content: &[u8]| {
        let _ = dir.remove_file(name);
        dir.open_with(name, OpenOptions::new().write(true).create_new(true).mode(0o600))?
            .write_all(content)
    };
    let mut dir =
        Dir::open_ambient_dir(stack.state_dir.as_ref().unwrap_or(&stack.dir), ambient_authority())?;
    if stack.state_dir.is_none() {
        let is_new = dir.create_dir_with(PRIVATE_DIR, DirBuilder::new().mode(0o700)).is_ok();
        dir = dir.open_dir(PRIVATE_DIR)?;
        if is_new {
            write(&dir, ".gitignore", b"*\n")?;
        }
    }
    write(&dir, POINTER, stack.records.own.file_name().unwrap_or_default().as_encoded_bytes())
}

/// Where a trusted run keeps the stack's resources.
fn home(stack: &Stack) -> PathBuf {
    stack.state_dir.clone().unwrap_or_else(|| stack.dir.join(PRIVATE_DIR))
}

/// `here` is the directory that is kept apart for the stack's present path.
fn pointed_at(home: &Path, here: &Path) -> Option<PathBuf> {
    let is_small_file = home
        .join(POINTER)
        .symlink_metadata()
        .is_ok_and(|found| found.is_file() && found.len() < 100);
    let name = is_small_file.then(|| disk::read_text(home, POINTER).ok())??;
    let name = name.trim();
    (name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| here.with_file_name(name))
}
