//! What a program gets in place of a socket for UDP, which could send anywhere without a `connect`.
//!
//! It is one end of a pair, so all that is sent on it comes to the gate. The calls that tell or take
//! an address are answered as for the real thing, since resolvers check where a reply is from.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::rc::{Rc, Weak};

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl, fstat};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::UdpSocket;
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, spawn_local};

use super::address::{self, Address, canonical};
use super::dns::{self, Dns, MAX_MESSAGE_BYTES, Transport};
use super::judge::Judge;
use super::readiness;
use crate::os::interception::{Call, Memory, Reply};

const MAX_OPEN: usize = 256;
const MAX_QUERIES_AT_ONCE: usize = 128;

/// For how many of the latest sockets the gate keeps the program's end too, to receive on its behalf.
/// It cannot see such a one being closed.
const MAX_SHARED: usize = 32;

pub(super) struct Datagrams {
    judge: Rc<Judge>,
    dns: Rc<Dns>,
    /// By the inode of the program's end.
    open: RefCell<HashMap<u64, Rc<Flow>>>,
    shared: RefCell<VecDeque<(u64, OwnedFd)>>,
    queries: Semaphore,
}

/// One socket, as the gate sees it.
pub(super) struct Flow {
    inode: u64,
    is_itself: bool,
    end: AsyncFd<OwnedFd>,
    /// The addresses that the program takes for its own, its peer's, and that of the latest reply.
    local: Cell<SocketAddr>,
    peer: Cell<Option<SocketAddr>>,
    source: Cell<Option<SocketAddr>>,
    /// The real socket for the latest allowed destination, and the task that takes its replies.
    outside: RefCell<Option<(SocketAddr, Rc<UdpSocket>, AbortHandle)>>,
}

impl Datagrams {
    pub fn new(judge: Rc<Judge>, dns: Rc<Dns>) -> Self {
        Self {
            judge,
            dns,
            open: RefCell::default(),
            shared: RefCell::default(),
            queries: Semaphore::new(MAX_QUERIES_AT_ONCE),
        }
    }

    /// Returns the program's end of a new pair.
    pub fn create(
        self: &Rc<Self>,
        family: AddressFamily,
        flags: SocketFlags,
        is_itself: bool,
    ) -> io::Result<OwnedFd> {
        if self.open.borrow().len() >= MAX_OPEN {
            return Err(Errno::MFILE.into());
        }
        // A pair of datagram sockets could send to any path.
        let flags = flags | SocketFlags::CLOEXEC;
        let (theirs, ours) =
            net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?;
        fcntl_setfl(&ours, OFlags::NONBLOCK)?;
        let local = match family {
            AddressFamily::INET => (Ipv4Addr::UNSPECIFIED, 0).into(),
            _ => (Ipv6Addr::UNSPECIFIED, 0).into(),
        };
        let flow = Rc::new(Flow {
            inode: fstat(&theirs)?.st_ino,
            is_itself,
            end: readiness::watch(ours, Interest::READABLE)?,
            local: Cell::new(local),
            peer: Cell::default(),
            source: Cell::default(),
            outside: RefCell::default(),
        });

        let mut shared = self.shared.borrow_mut();
        shared.push_front((flow.inode, theirs.try_clone()?));
        shared.truncate(MAX_SHARED);
        self.open.borrow_mut().insert(flow.inode, flow.clone());
        spawn_local(self.clone().follow(flow));
        Ok(theirs)
    }

    /// The flow of the socket that is the first argument of `call`, if it has one.
    pub fn of(&self, call: &Call) -> Option<Rc<Flow>> {
        let open = self.open.borrow();
        open.get(
            &Some(call)
                .filter(|_| !open.is_empty())?
                .inode_of_first()
                .ok()?,
        )
        .cloned()
    }

    /// Nothing is judged yet: resolvers connect to each address that they have, only to sort them.
    pub fn connect(&self, flow: &Flow, address: Address) -> io::Result<Reply> {
        let Address::Internet(peer) = address else {
            flow.peer.set(None);
            return Ok(Reply::Return(0));
        };
        // The name server may be out of reach, where the gate leaves names to a proxy.
        match dns::connected_to(peer).and_then(|socket| socket.local_addr()) {
            Ok(local) => flow.local.set(local),
            Err(_) if self.dns.is_server(peer) => {}
            Err(cause) => return Err(cause),
        }
        flow.peer.set(Some(peer));
        Ok(Reply::Return(0))
    }

    pub fn send_to(self: &Rc<Self>, flow: &Rc<Flow>, call: &Call) -> io::Result<Reply> {
        let [_, buffer, length, _, address, address_length] = call.arguments;
        let memory = call.memory()?;
        let Address::Internet(destination) = Address::read(&memory, address, address_length)?
        else {
            return Err(Errno::AFNOSUPPORT.into());
        };
        let mut datagram = vec![0; usize::from(u16::try_from(length).map_err(|_| Errno::MSGSIZE)?)];
        memory.read(buffer, &mut datagram)?;
        self.send(flow, destination, datagram)
            .map(|()| Reply::Return(length.cast_signed()))
    }

    pub fn receive_from(&self, flow: &Flow, call: &Call) -> io::Result<Reply> {
        let [_, buffer, room, flags, address, length_at] = call.arguments;
        let received = self.receive(
            flow,
            &call.memory()?,
            [buffer, room, flags],
            [address, length_at],
        )?;
        Ok(received.map_or(Reply::Continue, |length| {
            Reply::Return(length.min(room).cast_signed())
        }))
    }

    pub fn receive_message(&self, flow: &Flow, call: &Call) -> io::Result<Reply> {
        let [_, header, flags, ..] = call.arguments;
        let memory = call.memory()?;
        // These are the fields of a `msghdr`, and then those of its first `iovec`.
        let field = |index: u64| header.wrapping_add(8 * index);
        let [address, _, vectors, count] = memory.read_words(header)?;
        if address == 0 || count != 1 {
            return Ok(Reply::Continue);
        }
        let [buffer, room] = memory.read_words(vectors)?;
        let Some(length) =
            self.receive(flow, &memory, [buffer, room, flags], [address, field(1)])?
        else {
            return Ok(Reply::Continue);
        };

        memory.write(field(5), &0_u64.to_ne_bytes())?;
        memory.write(
            field(6),
            &(if length > room { libc::MSG_TRUNC } else { 0 }).to_ne_bytes(),
        )?;
        Ok(Reply::Return(length.min(room).cast_signed()))
    }

    /// Takes one datagram for the program, and returns its whole length. `None` leaves the call to the
    /// kernel, which can wait, and tells no address.
    fn receive(
        &self,
        flow: &Flow,
        memory: &Memory,
        [buffer, room, flags]: [u64; 3],
        [address, length_at]: [u64; 2],
    ) -> io::Result<Option<u64>> {
        let shared = self.shared.borrow();
        let Some((_, theirs)) = shared.iter().find(|(inode, _)| *inode == flow.inode) else {
            return Ok(None);
        };
        let flags = RecvFlags::from_bits_truncate(flags as u32);
        let may_wait = !flags.contains(RecvFlags::DONTWAIT)
            && !fcntl_getfl(theirs)?.contains(OFlags::NONBLOCK);

        let mut datagram = vec![0; MAX_MESSAGE_BYTES];
        let length = match net::recv(
            theirs,
            &mut datagram[..],
            flags & RecvFlags::PEEK | RecvFlags::DONTWAIT,
        ) {
            Err(Errno::AGAIN) if may_wait => return Ok(None),
            received => received?.0,
        };
        memory.write(buffer, &datagram[..length.min(room as usize)])?;
        address::write(
            memory,
            flow.source.get().unwrap_or(flow.local.get()),
            address,
            length_at,
        )?;
        Ok(Some(length as u64))
    }

    /// Sends on what the program writes, until it has closed its end.
    async fn follow(self: Rc<Self>, flow: Rc<Flow>) {
        let take = |end: &OwnedFd| {
            let mut datagram = Vec::with_capacity(MAX_MESSAGE_BYTES);
            net::recv(
                end,
                rustix::buffer::spare_capacity(&mut datagram),
                RecvFlags::empty(),
            )?;
            Ok(datagram)
        };
        while let Ok(datagram) = flow.end.async_io(Interest::READABLE, take).await
            && !datagram.is_empty()
        {
            if let Some(peer) = flow.peer.get() {
                // UDP promises no delivery.
                let _ = self.send(&flow, peer, datagram);
            }
        }
        self.open.borrow_mut().remove(&flow.inode);
    }

    fn send(
        self: &Rc<Self>,
        flow: &Rc<Flow>,
        destination: SocketAddr,
        datagram: Vec<u8>,
    ) -> io::Result<()> {
        if self.dns.is_server(destination) {
            let (datagrams, flow) = (self.clone(), flow.clone());
            spawn_local(async move {
                let _turn = datagrams.queries.try_acquire().ok()?;
                let reply = datagrams
                    .dns
                    .answer(&datagram, destination, Transport::Udp, flow.is_itself)
                    .await?;
                flow.deliver(&reply, destination);
                Some(())
            });
            return Ok(());
        }

        self.judge
            .route(destination, flow.is_itself)
            .ok_or(Errno::ACCESS)?;
        let mut outside = flow.outside.borrow_mut();
        if let Some((_, _, replies)) = outside.take_if(|(connected, ..)| *connected != destination)
        {
            replies.abort();
        }
        let (_, socket, _) = match &mut *outside {
            Some(connected) => connected,
            none => {
                let socket = Rc::new(dns::connected_to(canonical(destination))?);
                let replies = spawn_local(deliver_replies(
                    socket.clone(),
                    destination,
                    Rc::downgrade(flow),
                ));
                none.insert((destination, socket, replies.abort_handle()))
            }
        };
        Ok(net::send(&**socket, &datagram, SendFlags::DONTWAIT).map(drop)?)
    }
}

impl Flow {
    /// Answers `getsockname`.
    pub fn tell_address(&self, call: &Call) -> io::Result<Reply> {
        let [_, address, length_at, ..] = call.arguments;
        address::write(&call.memory()?, self.local.get(), address, length_at)
            .map(|()| Reply::Return(0))
    }

    /// A datagram for which the program has no room is dropped.
    fn deliver(&self, datagram: &[u8], source: SocketAddr) {
        self.source.set(Some(source));
        let _ = net::send(
            &self.end,
            datagram,
            SendFlags::DONTWAIT | SendFlags::NOSIGNAL,
        );
    }
}

impl Drop for Flow {
    fn drop(&mut self) {
        if let Some((_, _, replies)) = self.outside.take() {
            replies.abort();
        }
    }
}

async fn deliver_replies(socket: Rc<UdpSocket>, source: SocketAddr, flow: Weak<Flow>) {
    let mut datagram = vec![0; MAX_MESSAGE_BYTES];
    // An error is the network's report on an earlier datagram.
    loop {
        if let (Ok(length), Some(flow)) = (socket.recv(&mut datagram).await, flow.upgrade()) {
            flow.deliver(&datagram[..length], source);
        }
    }
}
