//! Finds the stacks below a directory.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::{FILE, Opener, Tally, label};
use crate::error::Result;
use crate::{Error, Stack, graph, terraform};

const MAX_DIRECTORIES: usize = 1_000_000;

/// In the order of their paths.
pub(super) fn stacks(opener: &Arc<Opener>, top: &Path) -> Result<Vec<Stack>> {
    let (mut opened, mut tally) = (Vec::new(), Tally::default());
    for dir in configured_dirs(top)? {
        let stack = opener.open_beside(&dir);
        tally.add(stack.as_ref().ok())?;
        opened.push((stack, dir));
    }
    let extended: HashSet<_> = opened
        .iter()
        .filter_map(|it| it.0.as_ref().ok())
        .flat_map(|it| it.extended.clone())
        .collect();
    let (mut stacks, mut errors) = (Vec::new(), Vec::new());
    for (stack, dir) in opened {
        let has_module = terraform::has_module(&dir);
        match stack {
            // It is only there to be extended, and need not be whole.
            _ if !has_module && extended.contains(&dir.join(FILE)) => {}
            Ok(stack) if has_module || stack.steps.iter().any(|it| it.grants.terraform_code) => {
                stacks.push(stack)
            }
            Ok(_) => {}
            Err(error) => errors.push(error.at(&label(top, &dir))),
        }
    }
    match graph::combined(errors) {
        Some(error) => Err(error),
        None if stacks.is_empty() => {
            Err(Error::invalid(format!("there is no stack at or below {}", top.display()))
                .with_hint("give each a tfbox.toml, which may be empty"))
        }
        None => Ok(stacks),
    }
}

/// Links and hidden directories are not entered.
fn configured_dirs(top: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut pending, mut entered) = (Vec::new(), vec![top.to_owned()], 0);
    while let Some(dir) = pending.pop() {
        let mut has_file = false;
        for entry in dir.read_dir().map_err(|cause| Error::file("read", &dir, cause))?.flatten() {
            let name = entry.file_name();
            match &*name.to_string_lossy() {
                name if name.starts_with('.') || name == "node_modules" => {}
                _ if entry.file_type().is_ok_and(|it| it.is_dir()) => pending.push(entry.path()),
                name => has_file |= name.eq_ignore_ascii_case(FILE),
            }
        }
        found.extend(has_file.then_some(dir));
        entered += 1;
        if entered > MAX_DIRECTORIES {
            return Err(Error::invalid(
                "there are more than a million directories to look through",
            ));
        }
    }
    found.sort();
    Ok(found)
}
