//! What a child process does between its fork and its start.

use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::setsid;

/// Makes `command` start in a new session, out of reach of the terminal's signals.
#[expect(unsafe_code, reason = "std has no safe way to do this in the child")]
pub(crate) fn in_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: the closure makes only a system call, and does not allocate.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) }
}

/// Lets the program inherit `file`, under the same number.
#[expect(unsafe_code, reason = "std has no safe way to do this in the child")]
pub(super) fn passing_on(
    command: &mut Command,
    file: Arc<impl AsFd + Send + Sync + 'static>,
) -> &mut Command {
    // SAFETY: the closure makes only a system call, and does not allocate.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&file, FdFlags::empty())?)) }
}
