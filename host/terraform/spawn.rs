//! What a child process does between its fork and its start, and what a helper does at its own.

use std::io;
use std::os::fd::{AsFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Resource, getrlimit, ioctl_tiocsctty, setrlimit, setsid};

/// Makes `command` start in a new session, out of reach of the terminal's signals.
#[expect(unsafe_code, reason = "std has no safe way to do this in the child")]
pub(crate) fn in_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: the closure makes only a system call, and does not allocate.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) }
}

/// Makes `device` the controlling terminal of a command that starts [`in_own_session`]. The program and
/// its children ignore SIGHUP, as under `nohup`, so that they outlast that terminal.
#[expect(unsafe_code, reason = "std has no safe way to do this in the child")]
pub(super) fn controlled_by(command: &mut Command, device: Arc<OwnedFd>) -> &mut Command {
    // SAFETY: the closure makes only system calls, and does not allocate.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGHUP, libc::SIG_IGN);
            Ok(ioctl_tiocsctty(&device)?)
        })
    }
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

/// Takes a descriptor that the host has passed on, and keeps it from its own children.
#[expect(
    unsafe_code,
    reason = "std cannot tell that a descriptor was inherited"
)]
pub(super) fn inherit(number: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: the order names each descriptor once, and it has been open since this process began.
    let descriptor = unsafe { OwnedFd::from_raw_fd(number) };
    fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
    Ok(descriptor)
}

/// Raises a helper's limit on descriptors. Each configuration takes some ten, and macOS starts with 256.
/// The CLI raises its limit too.
pub(super) fn allow_many_files() {
    const WANTED: u64 = 10_000;
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit
        .current
        .map(|current| current.max(WANTED.min(limit.maximum.unwrap_or(WANTED))));
    let _ = setrlimit(Resource::Nofile, limit);
}

/// Keeps a signal to all of tfbox's processes from ending a helper before its CLI. Unlike an ignored
/// signal, a handler is not passed on to children. `handler` may make only system calls.
#[expect(unsafe_code, reason = "std cannot set how a signal is handled")]
pub(super) fn handle_signals(handler: extern "C" fn(libc::c_int)) {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: the handler makes only system calls.
        unsafe { libc::signal(signal, handler as libc::sighandler_t) };
    }
}
