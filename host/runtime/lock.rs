//! The lock that keeps two runs out of one stack's directory.

use std::path::PathBuf;

use crate::Stack;
use crate::config::StackDirs;
use crate::os::lock::{self, Lock};
use crate::report::Result;

/// Locks a stack for one run. Under a policy nothing in its directory is trusted, so the lock is on
/// the directory itself.
pub(crate) fn lock_stack(stack: &Stack, dirs: &StackDirs) -> Result<Lock> {
    match stack.trust.module_policy() {
        Some(_) => Lock::take(&stack.dir),
        None => Lock::take_private(&dirs.private),
    }
}

/// The path that [`lock_stack`] locks.
pub(crate) fn lock_path(stack: &Stack, dirs: &StackDirs) -> PathBuf {
    match stack.trust.module_policy() {
        Some(_) => stack.dir.clone(),
        None => dirs.private.join(lock::NAME),
    }
}
