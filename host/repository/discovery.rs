//! Finds the stacks below a directory.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::{FILE, Opener, label};
use crate::error::Result;
use crate::{Error, Stack, graph};

const MAX_DIRECTORIES: usize = 1_000_000;

/// In the order of their paths.
pub(super) fn stacks(opener: &Arc<Opener>, top: &Path) -> Result<Vec<Stack>> {
    let opened: Vec<_> = configured_dirs(top)?
        .into_iter()
        .map(|(dir, has_module)| (opener.open_beside(&dir), dir, has_module))
        .collect();
    let extended: HashSet<_> = opened
        .iter()
        .filter_map(|it| it.0.as_ref().ok())
        .flat_map(|it| it.extended.clone())
        .collect();
    let (mut stacks, mut errors) = (Vec::new(), Vec::new());
    for (stack, dir, has_module) in opened {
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

/// Each with whether it has Terraform files. Links and hidden directories are not entered.
fn configured_dirs(top: &Path) -> Result<Vec<(PathBuf, bool)>> {
    let (mut found, mut pending, mut entered) = (Vec::new(), vec![top.to_owned()], 0);
    while let Some(dir) = pending.pop() {
        let (mut has_file, mut has_module) = (false, false);
        for entry in dir.read_dir().map_err(|cause| Error::file("read", &dir, cause))?.flatten() {
            let name = entry.file_name();
            match &*name.to_string_lossy() {
                name if name.starts_with('.') || name == "node_modules" => {}
                _ if entry.file_type().is_ok_and(|it| it.is_dir()) => pending.push(entry.path()),
                name if name.eq_ignore_ascii_case(FILE) => has_file = true,
                name => {
                    has_module |= [".tf", ".tofu"]
                        .iter()
                        .any(|it| name.trim_end_matches(".json").ends_with(it))
                }
            }
        }
        found.extend(has_file.then_some((dir, has_module)));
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
