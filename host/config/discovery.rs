//! Finds the stacks below a directory.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{FILE, Opener, StackBudget, label};
use crate::control::graph;
use crate::report::Result;
use crate::{Error, Stack, module};

const MAX_DIRECTORIES: usize = 1_000_000;

/// The stacks at or below a directory, in the order of their paths.
#[derive(Default)]
pub(crate) struct Discovered {
    pub stacks: Vec<Stack>,
    /// The directories whose configuration cannot be opened.
    pub broken: Vec<(PathBuf, Error)>,
}

/// The stacks at or below `top`. Fails if there is none, or if any cannot be opened.
pub(crate) fn stacks(opener: &Arc<Opener>, top: &Path) -> Result<Vec<Stack>> {
    let Discovered { stacks, broken } = discover(opener, top, None)?;
    match graph::combined(
        broken
            .into_iter()
            .map(|(dir, error)| error.at(&label(top, &dir))),
    ) {
        Some(error) => Err(error),
        None if stacks.is_empty() => Err(Error::invalid(format!(
            "there is no stack at or below {}",
            top.display()
        ))
        .with_help("give each a tfbox.toml, which may be empty")),
        None => Ok(stacks),
    }
}

/// All stacks that share a repository with the directory `dir`, whatever a command has selected.
pub(crate) fn neighbours(opener: &Arc<Opener>, dir: &Path) -> Result<Discovered> {
    match opener.repository_of(dir) {
        Some(top) => discover(opener, top, Some(dir)),
        None => Ok(Discovered::default()),
    }
}

/// As [`neighbours`], but where there is no repository it returns the stacks at or below `dir`.
pub(crate) fn around(opener: &Arc<Opener>, dir: &Path) -> Result<Discovered> {
    discover(opener, opener.repository_of(dir).unwrap_or(dir), Some(dir))
}

/// As [`neighbours`]. Outside a repository, the topmost file that `stack` extends shows how far one reaches.
pub(crate) fn neighbours_of(stack: &Stack) -> Result<Discovered> {
    let above = stack.extended.iter().filter_map(|file| file.parent());
    let configured_top = above.filter(|dir| stack.dir.starts_with(dir)).min();
    let opener = &stack.opener;
    match opener
        .repository_of(&stack.dir)
        .or(configured_top.filter(|_| !opener.has_state_dir))
    {
        Some(top) => discover(opener, top, Some(&stack.dir)),
        None => Ok(Discovered::default()),
    }
}

impl Stack {
    /// Whether it has a module, or may generate one.
    pub(crate) fn has_code(&self) -> bool {
        self.source.is_some()
            || module::has_module(&self.dir)
            || self.steps.iter().any(|step| step.grants.terraform_code)
    }
}

fn discover(opener: &Arc<Opener>, top: &Path, around: Option<&Path>) -> Result<Discovered> {
    let mut opened = Vec::new();
    let mut tally = StackBudget::default();
    for dir in configured_dirs(top, around)? {
        let stack = opener.open_beside(&dir);
        tally.add(stack.as_ref().ok())?;
        opened.push((stack, dir));
    }

    let extended: HashSet<_> = opened
        .iter()
        .filter_map(|(stack, _)| stack.as_ref().ok())
        .flat_map(|stack| stack.extended.clone())
        .collect();
    let mut discovered = Discovered::default();
    for (stack, dir) in opened {
        match stack {
            // This file is only there to be extended, so it need not be complete.
            _ if !module::has_module(&dir) && extended.contains(&dir.join(FILE)) => {}
            Ok(stack) if stack.has_code() => discovered.stacks.push(stack),
            Ok(_) => {}
            Err(error) => discovered.broken.push((dir, error)),
        }
    }
    Ok(discovered)
}

/// Whether the search for stacks enters a directory with this name.
pub(crate) fn is_entered(name: &str) -> bool {
    !name.starts_with('.') && name != "node_modules"
}

/// Links and hidden directories are not entered. A search for the neighbours `around` a directory
/// enters the hidden ones that lead to it, and passes over those that it cannot read.
fn configured_dirs(top: &Path, around: Option<&Path>) -> Result<Vec<PathBuf>> {
    let mut configured = Vec::new();
    let mut pending = vec![top.to_owned()];
    let mut entered = 0;
    while let Some(dir) = pending.pop() {
        let mut has_file = false;
        let entries = match dir.read_dir() {
            Ok(entries) => entries,
            Err(_) if around.is_some() => continue,
            Err(cause) => return Err(Error::file("read", &dir, cause)),
        };
        for entry in entries.flatten() {
            let name = entry.file_name();
            match &*name.to_string_lossy() {
                name if !is_entered(name)
                    && !around.is_some_and(|dir| dir.starts_with(entry.path())) => {}
                _ if entry.file_type().is_ok_and(|kind| kind.is_dir()) => {
                    pending.push(entry.path())
                }
                name => has_file |= name.eq_ignore_ascii_case(FILE),
            }
        }
        if has_file {
            configured.push(dir);
        }

        entered += 1;
        if entered > MAX_DIRECTORIES {
            return Err(Error::invalid(
                "there are more than a million directories to look through",
            ));
        }
    }

    configured.sort();
    Ok(configured)
}
