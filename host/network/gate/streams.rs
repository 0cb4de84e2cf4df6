//! Sockets for TCP, and Unix streams. The gate makes each and keeps a copy, on which it connects or
//! listens for the program. Borrowing the program's own would take `pidfd_getfd`, which containers deny.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use rustix::fs::{Mode, OFlags, fcntl_getfl, fcntl_setfl, fstat};
use rustix::io::Errno;
use rustix::net::addr::SocketAddrArg;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};
use tokio::io::Interest;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_local;

use super::dns::Dns;
use super::judge::{Judge, Route};
use super::readiness;
use crate::network::Refusal;
use crate::network::proxy::Proxy;
use crate::os::interception::{Call, Reply};

/// Of how many of the latest sockets the gate keeps a copy. It cannot see one being closed unconnected.
const MAX_COPIES: usize = 128;

/// How many it remembers. One whose copy has gone is made anew when it is connected, without its options.
const MAX_UNCONNECTED: usize = 16_384;

/// How many connections the gate waits for, or serves itself, at once. Each holds its descriptors.
const MAX_HELD: usize = 512;

/// How long a proxy may take to open a tunnel. The program's own timeout cannot end that call.
const TUNNEL_TIME: Duration = Duration::from_secs(30);

/// The C library asks these of users and hosts before it reads the files, so their refusal is no news.
const SYSTEM_SERVICES: [&str; 5] = [
    "/run/nscd",
    "/run/systemd",
    "/run/dbus",
    "/run/avahi-daemon",
    "/var/lib/sss",
];

pub(super) struct Streams {
    judge: Rc<Judge>,
    dns: Rc<Dns>,
    /// The latest first.
    unconnected: RefCell<VecDeque<Unconnected>>,
    held: Arc<Semaphore>,
}

struct Unconnected {
    inode: u64,
    family: AddressFamily,
    r#type: SocketType,
    copy: Option<OwnedFd>,
}

impl Streams {
    pub fn new(judge: Rc<Judge>, dns: Rc<Dns>) -> Self {
        Self {
            judge,
            dns,
            unconnected: RefCell::default(),
            held: Semaphore::new(MAX_HELD).into(),
        }
    }

    pub fn create(
        &self,
        family: AddressFamily,
        r#type: SocketType,
        flags: SocketFlags,
    ) -> io::Result<OwnedFd> {
        let socket = net::socket_with(family, r#type, flags | SocketFlags::CLOEXEC, None)?;
        self.keep(socket.try_clone()?, family, r#type)?;
        Ok(socket)
    }

    /// Only a Unix socket with a path may listen. On a port or an abstract name, the program could pose as
    /// one of the host's services.
    pub fn listen(&self, call: &Call) -> io::Result<Reply> {
        if let Some(socket) = self.take(call)? {
            let address = SocketAddrUnix::try_from(net::getsockname(&socket)?);
            if !address.is_ok_and(|address| address.path().is_some()) {
                return Err(Errno::ACCESS.into());
            }
            net::listen(socket, call.arguments[1] as i32)?;
        }
        Ok(Reply::Return(0))
    }

    /// Connects to the socket at `path`, if it is below one of `allowed`.
    pub fn connect_to_path<'a>(
        &self,
        call: &Call,
        path: &Path,
        mut allowed: impl Iterator<Item = &'a PathBuf>,
    ) -> io::Result<Reply> {
        // The file is held from here on, so that its path cannot come to lead elsewhere.
        let file = rustix::fs::open(
            call.entry("cwd").join(path),
            OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        let held = format!("/proc/self/fd/{}", file.as_raw_fd());
        let real = fs::read_link(&held)?;
        if !allowed.any(|dir| real.starts_with(dir)) {
            // The real path could tell of the gate's own files.
            if !SYSTEM_SERVICES.iter().any(|dir| real.starts_with(dir)) {
                self.judge
                    .refuse(Refusal::UnixSocket(path.to_string_lossy().into_owned()));
            }
            return Err(Errno::ACCESS.into());
        }

        let address = SocketAddrUnix::new(held)?;
        let socket = self.take(call)?.ok_or(Errno::ISCONN)?;
        if let Err(cause) = begin_connecting(&socket, &address) {
            // The program may try again, as when the server's queue is full.
            let r#type = sockopt::socket_type(&socket)?;
            self.keep(socket, AddressFamily::UNIX, r#type)?;
            return Err(cause.into());
        }
        Ok(Reply::Return(0))
    }

    /// Answers a `connect` to an address of the internet, at once or when that has been made.
    pub fn connect(&self, call: Call, address: SocketAddr, is_itself: bool) {
        let Ok(permit) = self.held.clone().try_acquire_owned() else {
            return call.answer(Err(Errno::AGAIN.into()));
        };
        let socket = match self.take(&call) {
            Ok(Some(socket)) => socket,
            // Some programs ask again to learn how a connection has fared.
            taken => return call.answer(taken.and(Err(Errno::ISCONN.into()))),
        };
        if self.dns.is_server(address) {
            let served = self
                .serve_dns(address, is_itself, permit)
                .and_then(|end| replace(&call, end));
            return call.answer(served);
        }
        let Some(route) = self.judge.route(address, is_itself) else {
            return call.answer(Err(Errno::ACCESS.into()));
        };

        spawn_local(async move {
            let tunnel = match route {
                Route::Proxied(proxy, authorities) => tunnel(&proxy, &authorities, address).await,
                Route::Direct => Ok(None),
            };
            let reply = match tunnel {
                Ok(Some(tunnel)) => replace(&call, tunnel),
                Ok(None) => connect_directly(socket, address).await,
                Err(cause) => Err(cause),
            };
            call.answer(reply);
            drop(permit);
        });
    }

    /// Returns the program's end of a stream on which the gate answers for `server`.
    fn serve_dns(
        &self,
        server: SocketAddr,
        is_itself: bool,
        permit: OwnedSemaphorePermit,
    ) -> io::Result<OwnedFd> {
        let (theirs, ours) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let (dns, ours) = (self.dns.clone(), tokio::net::UnixStream::from_std(ours)?);
        spawn_local(async move {
            let _ = dns.serve(ours, server, is_itself).await;
            drop(permit);
        });
        Ok(theirs.into())
    }

    fn keep(&self, copy: OwnedFd, family: AddressFamily, r#type: SocketType) -> io::Result<()> {
        let mut unconnected = self.unconnected.borrow_mut();
        unconnected.push_front(Unconnected {
            inode: fstat(&copy)?.st_ino,
            family,
            r#type,
            copy: Some(copy),
        });
        if let Some(older) = unconnected.get_mut(MAX_COPIES) {
            older.copy = None;
        }
        unconnected.truncate(MAX_UNCONNECTED);
        Ok(())
    }

    /// Gives up the copy of the socket that is the first argument of `call`.
    fn take(&self, call: &Call) -> io::Result<Option<OwnedFd>> {
        let inode = call.inode_of_first()?;
        let mut unconnected = self.unconnected.borrow_mut();
        let index = unconnected.iter().position(|known| known.inode == inode);
        let Some(known) = index.and_then(|index| unconnected.remove(index)) else {
            return Ok(None);
        };
        if known.copy.is_some() {
            return Ok(known.copy);
        }
        let socket = net::socket_with(known.family, known.r#type, SocketFlags::CLOEXEC, None)?;
        replace(call, socket.try_clone()?)?;
        Ok(Some(socket))
    }
}

/// `None` if the destination is not the proxy's business: most refuse all but the ports of the web.
async fn tunnel(
    proxy: &Proxy,
    authorities: &[String],
    address: SocketAddr,
) -> io::Result<Option<OwnedFd>> {
    for authority in authorities {
        let opened = tokio::time::timeout(TUNNEL_TIME, proxy.tunnel(authority)).await;
        let refused = |cause: io::Error| {
            io::Error::from_raw_os_error(cause.raw_os_error().unwrap_or(libc::ECONNREFUSED))
        };
        if let Some(stream) = opened.map_err(|_| Errno::TIMEDOUT)?.map_err(refused)? {
            return Ok(Some(stream.into_std()?.into()));
        }
    }
    let has_address = authorities
        .first()
        .is_some_and(|first| first.parse::<SocketAddr>().is_ok());
    if matches!(address.port(), 80 | 443) || !has_address {
        return Err(Errno::CONNREFUSED.into());
    }
    Ok(None)
}

/// Waits for the outcome only if the program would.
async fn connect_directly(socket: OwnedFd, address: SocketAddr) -> io::Result<Reply> {
    match begin_connecting(&socket, &address) {
        Err(Errno::INPROGRESS) if !fcntl_getfl(&socket)?.contains(OFlags::NONBLOCK) => {
            let socket = readiness::watch(socket, Interest::WRITABLE)?;
            drop(socket.writable().await?);
            sockopt::socket_error(&socket)??;
        }
        begun => begun?,
    }
    Ok(Reply::Return(0))
}

/// Connects without waiting, and leaves the socket's flags as the program has set them.
fn begin_connecting(socket: &OwnedFd, address: &impl SocketAddrArg) -> Result<(), Errno> {
    let flags = fcntl_getfl(socket)?;
    fcntl_setfl(socket, flags | OFlags::NONBLOCK)?;
    let begun = net::connect(socket, address);
    fcntl_setfl(socket, flags).and(begun)
}

/// Puts `socket` under the number of the call's own.
fn replace(call: &Call, socket: OwnedFd) -> io::Result<Reply> {
    let number = call.arguments[0] as RawFd;
    let flags = call.flags_of(number)?;
    fcntl_setfl(&socket, flags & OFlags::NONBLOCK)?;
    call.give(socket, Some(number), flags)
        .map(|_| Reply::Return(0))
}
