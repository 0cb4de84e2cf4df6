//! Misses a stack's resource state loudly. It lies in the source for a trusted stack, and under a
//! policy apart from it, by the stack's path. So a run can find none where there is one: after a
//! policy was added or dropped, or the checkout has moved.

use std::path::PathBuf;

use crate::os::records::{self, POINTER, RESCUED_RESOURCES, RESOURCES, holds_records, pointed_at};
use crate::os::{PRIVATE_DIR, cache_dir};
use crate::report::Result;
use crate::{Error, ErrorKind, Stack};

/// For a stack whose own state is empty. None is ever taken over by itself: a tenant could
/// plant records, or point at another's.
pub(super) fn require_none_elsewhere(stack: &Stack) -> Result<()> {
    let home = home(stack);
    let here = cache_dir::for_stack(stack.state_dir.as_ref().unwrap_or(&stack.dir)).ok();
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
        let Some(dir) = dir.filter(|dir| dir.join(RESOURCES) != stack.resource_dir) else {
            continue;
        };
        // A trusted run takes in by itself what was rescued to the directory that is kept apart.
        let is_rescued_to = *dir != stack.records.own && stack.records.apart.as_ref() != Some(&dir);
        let places = [RESOURCES]
            .into_iter()
            .chain(is_rescued_to.then_some(RESCUED_RESOURCES));
        if let Some(dir) = places
            .map(|name| dir.join(name))
            .find(|dir| holds_records(dir))
        {
            let (theirs, ours) = (dir.display(), stack.resource_dir.display());
            let otherwise = if dir.starts_with(&home) {
                dir.clone()
            } else {
                home.join(POINTER)
            };
            let otherwise = if otherwise.exists() {
                otherwise
            } else {
                dir.clone()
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

/// Under a policy. A source that cannot be written to goes without.
pub(super) fn leave_pointer(stack: &Stack) {
    match stack.state_dir.as_ref().filter(|_| !stack.trust.is_full()) {
        Some(state_dir) => drop(records::write_pointer(state_dir, &stack.records.own)),
        None => stack.records.leave_pointer(),
    }
}

/// Where a trusted run keeps the stack's resources.
fn home(stack: &Stack) -> PathBuf {
    stack
        .state_dir
        .clone()
        .unwrap_or_else(|| stack.dir.join(PRIVATE_DIR))
}
