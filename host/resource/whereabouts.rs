//! Refuses to run with an empty resource state when the stack's real one may be elsewhere.
//!
//! A trusted stack keeps its state in its source. Under a policy the state is kept apart, in a
//! directory named after the stack's path. So a run can find no state although there is one: after
//! a policy was added or dropped, or after the checkout has moved.

use std::path::PathBuf;

use crate::config::StackDirs;
use crate::os::records::{self, POINTER, RESCUED_RESOURCES, RESOURCES, holds_records, pointed_at};
use crate::os::{HostSettings, PRIVATE_DIR};
use crate::report::Result;
use crate::{Error, ErrorKind, Stack};

/// Fails if another place has records for a stack whose own state is empty. Such records are never
/// taken over automatically: a tenant could plant them, or point at another tenant's.
pub(super) fn require_none_elsewhere(
    host: &HostSettings,
    stack: &Stack,
    dirs: &StackDirs,
) -> Result<()> {
    let home = home(stack);
    let here = host
        .dir_for_stack(stack.state_dir.as_ref().unwrap_or(&stack.dir))
        .ok();
    let pointed = here.as_ref().and_then(|here| pointed_at(&home, here));
    let candidates = [
        (Some(home.clone()), "a run with no policy"),
        (here, "a run under a policy"),
        (
            pointed,
            "a run under a policy, when the stack was in another place",
        ),
    ];

    for (dir, keeper) in candidates {
        let Some(dir) = dir.filter(|dir| dir.join(RESOURCES) != dirs.resources) else {
            continue;
        };

        // A trusted run takes in by itself what was rescued to the directory that is kept apart.
        let is_rescued_to = *dir != dirs.records.own && dirs.records.apart.as_ref() != Some(&dir);
        let places = [RESOURCES]
            .into_iter()
            .chain(is_rescued_to.then_some(RESCUED_RESOURCES));
        if let Some(dir) = places
            .map(|name| dir.join(name))
            .find(|dir| holds_records(dir))
        {
            let theirs = dir.display();
            let ours = dirs.resources.display();
            let pointer = home.join(POINTER);
            let otherwise = if !dir.starts_with(&home) && pointer.exists() {
                &pointer
            } else {
                &dir
            };
            return Err(Error::new(
                ErrorKind::NoState,
                format!("this run has no resource state, and {theirs} has one, from {keeper}"),
            )
            .with_help(format!(
                "if it is this stack's, move all that is in it into {ours}; if not, remove {}",
                otherwise.display()
            )));
        }
    }
    Ok(())
}

/// Notes where a run under a policy keeps the state. A source that cannot be written to goes
/// without the pointer.
pub(super) fn leave_pointer(stack: &Stack, dirs: &StackDirs) {
    match stack.state_dir.as_ref().filter(|_| !stack.trust.is_full()) {
        Some(state_dir) => drop(records::write_pointer(state_dir, &dirs.records.own)),
        None => dirs.records.leave_pointer(),
    }
}

/// Where a trusted run keeps the stack's resources.
fn home(stack: &Stack) -> PathBuf {
    stack
        .state_dir
        .clone()
        .unwrap_or_else(|| stack.dir.join(PRIVATE_DIR))
}
