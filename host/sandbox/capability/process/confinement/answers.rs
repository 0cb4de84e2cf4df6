//! Decides what becomes of each system call that the host intercepts.

#![expect(non_upper_case_globals, reason = "libc names the calls")]

use std::io;
use std::os::fd::RawFd;
use std::sync::Arc;

use libc::*;
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};

use super::entries::{At, Request};
use super::scratch_space::ScratchSpace;
use super::tasks::{self, Tasks};
use super::{sockets, syscalls};
use crate::os::interception::{Call, Reply};
use crate::os::session::Session;
use crate::sandbox::limits::Exceeded;

/// Each connection can hold about half a megabyte of the kernel's memory, which no measure shows.
const MAX_CONNECTIONS: usize = 1024;

/// Why the host kills a program.
pub(super) enum Ending {
    Exceeded(Exceeded),
    /// The program could no longer be served or watched.
    Broken(io::Error),
}

impl From<Exceeded> for Ending {
    fn from(limit: Exceeded) -> Self {
        Self::Exceeded(limit)
    }
}

impl From<io::Error> for Ending {
    fn from(cause: io::Error) -> Self {
        Self::Broken(cause)
    }
}

/// Answers the calls of one program and its helpers.
pub(super) struct Answers {
    session: Session,
    space: Arc<ScratchSpace>,
    tasks: Tasks,
    connections: usize,
}

impl Answers {
    pub fn new(session: Session, space: Arc<ScratchSpace>) -> Self {
        Self {
            session,
            space,
            tasks: Tasks::new(session),
            connections: 0,
        }
    }

    /// The outer error ends the program, and the caller is given the inner one.
    pub fn reply_to(&mut self, call: &Call) -> Result<io::Result<Reply>, Ending> {
        let reply = match self.by_numbers(call)? {
            Some(reply) => reply,
            None => match call.memory() {
                Ok(memory) => perform(&Request {
                    call,
                    memory,
                    space: &self.space,
                }),
                Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
                    return Err(io::Error::other(
                        "this system does not let tfbox read its memory, which confining it takes",
                    )
                    .into());
                }
                Err(cause) => Err(cause),
            },
        };

        if reply.is_ok() && matches!(call.number, SYS_connect | SYS_socketpair) {
            self.connections += 1;
            if self.connections > MAX_CONNECTIONS {
                return Err(Exceeded::Fixed(MAX_CONNECTIONS, "connections").into());
            }
        }
        Ok(reply)
    }

    /// Answers a call that can be judged without following a pointer.
    fn by_numbers(&mut self, call: &Call) -> Result<Option<io::Result<Reply>>, Exceeded> {
        let [a, b, c, d, ..] = call.arguments;
        let mut start = |is_thread| self.tasks.admit(is_thread).map(|()| Ok(Reply::Continue));
        Ok(Some(match call.number {
            SYS_clone => start(a & CLONE_THREAD as u64 != 0)?,
            #[cfg(target_arch = "x86_64")]
            SYS_fork | SYS_vfork => start(false)?,
            SYS_kill | SYS_tkill | SYS_tgkill => tasks::signal(self.session, a as i32),
            // The session is how the host knows the program's processes, so none really leaves it.
            SYS_setsid => Ok(Reply::Return(self.session.0.as_raw_pid().into())),

            SYS_rt_sigaction => Ok(call.restarting_after_children()),

            SYS_socket => sockets::allow(a, b, &[SOCK_STREAM]),
            SYS_socketpair => sockets::allow(a, b, &[SOCK_STREAM, SOCK_SEQPACKET]),
            SYS_setsockopt => Ok(sockets::set_option(b, c)),

            SYS_fchown => keep_owner(b, c),
            SYS_fchownat => keep_owner(c, d),
            #[cfg(target_arch = "x86_64")]
            SYS_chown | SYS_lchown => keep_owner(b, c),

            number if syscalls::UNSUPPORTED.contains(&number) => Err(Errno::OPNOTSUPP.into()),
            _ => return Ok(None),
        }))
    }
}

/// Answers a call whose arguments are in the caller's memory.
fn perform(request: &Request) -> io::Result<Reply> {
    let [a, b, c, d, e, _] = request.call.arguments;
    let at = |start: u64, path| At(start as RawFd, path);
    let open = |at, flags: u64, mode| match flags & syscalls::UNNAMED_FILE {
        0 => request.open(at, flags, mode),
        _ => Err(Errno::OPNOTSUPP.into()),
    };
    #[cfg(target_arch = "x86_64")]
    let here = |path| At(AT_FDCWD, path);

    match request.call.number {
        SYS_openat => open(at(a, b), c, d),
        SYS_unlinkat => request.unlink(at(a, b), c),
        SYS_mkdirat => request.make_dir(at(a, b), c),
        SYS_mknodat => request.make_node(at(a, b), c),
        SYS_symlinkat => request.symlink(a, at(b, c)),
        SYS_linkat => request.link(at(a, b), at(c, d), e),
        syscalls::RENAMEAT => request.rename(at(a, b), at(c, d), 0),
        SYS_renameat2 => request.rename(at(a, b), at(c, d), e),
        SYS_fchmod => request.set_mode(at(a, 0), b),
        SYS_fchmodat => request.set_mode(at(a, b), c),
        SYS_utimensat => request.set_times(at(a, b), c, d),
        SYS_bind => sockets::bind(request),
        SYS_connect => sockets::connect(request),

        #[cfg(target_arch = "x86_64")]
        SYS_open => open(here(a), b, c),
        #[cfg(target_arch = "x86_64")]
        SYS_creat => open(here(a), (O_CREAT | O_WRONLY) as u64, b),
        #[cfg(target_arch = "x86_64")]
        SYS_unlink => request.unlink(here(a), 0),
        #[cfg(target_arch = "x86_64")]
        SYS_mkdir => request.make_dir(here(a), b),
        #[cfg(target_arch = "x86_64")]
        SYS_mknod => request.make_node(here(a), b),
        #[cfg(target_arch = "x86_64")]
        SYS_symlink => request.symlink(a, here(b)),
        #[cfg(target_arch = "x86_64")]
        SYS_link => request.link(here(a), here(b), 0),
        #[cfg(target_arch = "x86_64")]
        SYS_rename => request.rename(here(a), here(b), 0),
        #[cfg(target_arch = "x86_64")]
        SYS_chmod => request.set_mode(here(a), b),

        _ => Err(Errno::NOSYS.into()),
    }
}

/// Lets `chown` to the user's own ids succeed, and changes nothing.
fn keep_owner(user: u64, group: u64) -> io::Result<Reply> {
    let is_kept = |asked: u64, own| [u32::MAX, own].contains(&(asked as u32));
    if is_kept(user, geteuid().as_raw()) && is_kept(group, getegid().as_raw()) {
        Ok(Reply::Return(0))
    } else {
        Err(Errno::PERM.into())
    }
}
