//! Binds and connects Unix sockets in the scratch space on a program's behalf.
//!
//! The program's own `bind` and `connect` never reach the kernel, so this holds whatever Landlock
//! governs. The host makes a socket and puts it in the place of the program's. Borrowing the
//! program's own would take `pidfd_getfd`, which containers deny.

use std::ffi::{OsStr, c_int};
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use super::entries::Request;
use super::scratch_space::path_of;
use crate::os::interception::Reply;

/// Allows Unix sockets of those types. Unlike a datagram socket, they send only to their peer,
/// whatever address `sendto` and `sendmsg` are given.
pub(super) fn allow(family: u64, r#type: u64, types: &[c_int]) -> io::Result<Reply> {
    let r#type = r#type as c_int & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
    if family as c_int == libc::AF_UNIX && types.contains(&r#type) {
        Ok(Reply::Continue)
    } else {
        Err(Errno::ACCESS.into())
    }
}

/// Only timeouts take effect. Other options would let a socket hold more memory, or give it an
/// abstract name.
pub(super) fn set_option(level: u64, name: u64) -> Reply {
    match (level as c_int, name as c_int) {
        (libc::SOL_SOCKET, libc::SO_RCVTIMEO | libc::SO_SNDTIMEO) => Reply::Continue,
        _ => Reply::Return(0),
    }
}

pub(super) fn bind(request: &Request) -> io::Result<Reply> {
    let (dir, name) = request.place(&address(request)?).ok_or(Errno::ACCESS)?;
    // A removed directory shows a path that a link can have. A path with no link in it cannot come
    // to lead elsewhere, since this thread makes all entries.
    let real_dir = fs::read_link(path_of(&dir))?;
    if real_dir.canonicalize()? != real_dir {
        return Err(Errno::NOENT.into());
    }

    // A server may tell its clients the name that its socket has, so that is the real path if it fits.
    let real = real_dir.join(&name);
    let address =
        SocketAddrUnix::new(real).or_else(|_| SocketAddrUnix::new(path_of(&dir).join(name)))?;

    replace(request, |socket| {
        net::bind(socket, &address)?;
        request.space.count_entry();
        // Behind a gate, the program's own `listen` has no effect.
        net::listen(socket, libc::SOMAXCONN)
    })
}

pub(super) fn connect(request: &Request) -> io::Result<Reply> {
    let server = request.existing(&address(request)?, true, Errno::ACCESS)?;
    let address = SocketAddrUnix::new(path_of(&server))?;
    replace(request, |socket| net::connect(socket, &address))
}

/// The path in the call's address. Any other kind of address is refused, an abstract one too.
fn address(request: &Request) -> io::Result<PathBuf> {
    let [_, address, length, ..] = request.call.arguments;
    let mut buffer = [0; size_of::<libc::sockaddr_un>()];
    let bytes = buffer.get_mut(..length as u32 as usize);
    let bytes = bytes.ok_or(Errno::INVAL)?;
    request.memory.read(address, bytes)?;

    let path = bytes
        .strip_prefix(&(libc::AF_UNIX as libc::sa_family_t).to_ne_bytes())
        .and_then(|rest| rest.split(|&byte| byte == 0).next())
        .filter(|path| !path.is_empty())
        .ok_or(Errno::ACCESS)?;
    Ok(request.reach(libc::AT_FDCWD, Path::new(OsStr::from_bytes(path))))
}

/// Puts a new socket, once `prepare` has had it, under the number of the call's.
fn replace(
    request: &Request,
    prepare: impl FnOnce(&OwnedFd) -> Result<(), Errno>,
) -> io::Result<Reply> {
    let number = request.call.arguments[0] as RawFd;
    let flags = request.call.flags_of(number).map_err(|_| Errno::BADF)?;

    // The host must not wait for a server whose queue is full.
    let own_flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, own_flags, None)?;
    prepare(&socket)?;
    fcntl_setfl(&socket, flags & OFlags::NONBLOCK)?;
    request.call.give(socket, Some(number), flags)?;
    Ok(Reply::Return(0))
}
