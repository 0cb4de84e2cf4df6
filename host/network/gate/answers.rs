//! Decides what becomes of each call that a gated program hands over.

#![expect(non_upper_case_globals, reason = "libc names the calls")]

use std::cell::Cell;
use std::io;
use std::path::Path;
use std::rc::Rc;

use libc::*;
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::process::Pid;

use super::address::Address;
use super::datagrams::Datagrams;
use super::dns::Dns;
use super::judge::Judge;
use super::streams::Streams;
use crate::network::{Refusal, UnixSockets};
use crate::os::interception::{Call, Reply};
use crate::os::session::{self, Session};

/// The program that a call comes from, or descends from.
#[derive(Default)]
pub(super) struct Program {
    pub id: Option<Pid>,
    pub session: Option<Session>,
    pub sockets: UnixSockets,
}

pub(super) struct Answers {
    judge: Rc<Judge>,
    streams: Streams,
    datagrams: Rc<Datagrams>,
    /// At most how many there are. The gate hears of each start and of no end, so it counts afresh when
    /// the limit seems to be reached.
    processes: Cell<usize>,
}

impl Answers {
    pub fn new(judge: Judge) -> Self {
        let judge = Rc::new(judge);
        let dns = Rc::new(Dns::new(judge.clone()));
        Self {
            streams: Streams::new(judge.clone(), dns.clone()),
            datagrams: Datagrams::new(judge.clone(), dns).into(),
            processes: Cell::new(1),
            judge,
        }
    }

    pub fn answer(&self, call: Call, program: &Program) {
        if call.number != SYS_connect {
            let reply = self.reply_to(&call, program);
            return call.answer(reply);
        }

        let [_, pointer, length, ..] = call.arguments;
        let address = call
            .memory()
            .and_then(|memory| Address::read(&memory, pointer, length));
        let is_itself = program.is_caller(&call);
        let reply = match (address, self.datagrams.of(&call)) {
            (Err(cause), _) => Err(cause),
            (Ok(address), Some(flow)) => self.datagrams.connect(&flow, address),
            (Ok(Address::Internet(address)), None) => {
                return self.streams.connect(call, address, is_itself);
            }
            (Ok(Address::Path(path)), None) => {
                let own = program.sockets.for_itself.iter().filter(|_| is_itself);
                self.streams.connect_to_path(
                    &call,
                    &path,
                    program.sockets.allowed.iter().chain(own),
                )
            }
            (Ok(Address::Unspecified | Address::Other), None) => Err(Errno::ACCESS.into()),
        };
        call.answer(reply);
    }

    /// Each call that continues is harmless with any socket that the program can hold.
    fn reply_to(&self, call: &Call, program: &Program) -> io::Result<Reply> {
        let [a, b, c, d, ..] = call.arguments;
        let on_flow = |answer: &dyn Fn(_) -> io::Result<Reply>| {
            self.datagrams.of(call).map_or(Ok(Reply::Continue), answer)
        };
        match call.number {
            SYS_socket => self.create(call, program),
            SYS_socketpair if a as c_int == AF_UNIX && is_stream(b) => Ok(Reply::Continue),
            SYS_socketpair => Err(Errno::ACCESS.into()),
            SYS_listen => self.streams.listen(call),
            // A port is of no use without listening, and holding one could keep a service from starting.
            SYS_bind => match Address::read(&call.memory()?, b, c)? {
                Address::Internet(_) | Address::Unspecified => Ok(Reply::Return(0)),
                _ => Ok(Reply::Continue),
            },
            // Some options of IP route a packet through an address of the program's choice.
            SYS_setsockopt => Ok(Reply::Return(0)),

            SYS_sendto if d as c_int & MSG_FASTOPEN == 0 => {
                on_flow(&|flow| self.datagrams.send_to(&flow, call))
            }
            SYS_sendto | SYS_sendmsg | SYS_sendmmsg => Err(Errno::OPNOTSUPP.into()),
            SYS_recvfrom => on_flow(&|flow| self.datagrams.receive_from(&flow, call)),
            SYS_recvmsg => on_flow(&|flow| self.datagrams.receive_message(&flow, call)),
            SYS_getsockname => on_flow(&|flow| flow.tell_address(call)),

            SYS_clone => self.admit_process(program),
            #[cfg(target_arch = "x86_64")]
            SYS_fork | SYS_vfork => self.admit_process(program),
            SYS_rt_sigaction => Ok(call.restarting_after_children()),
            _ => Err(Errno::NOSYS.into()),
        }
    }

    fn create(&self, call: &Call, program: &Program) -> io::Result<Reply> {
        let [family, r#type, protocol] = [0, 1, 2].map(|index| call.arguments[index] as c_int);
        let flags = SocketFlags::from_bits_retain((r#type & SOCK_NONBLOCK).cast_unsigned());
        let kind = r#type & !(SOCK_NONBLOCK | SOCK_CLOEXEC);
        let address_family = AddressFamily::from_raw(family as _);
        let stream = || {
            self.streams.create(
                address_family,
                SocketType::from_raw(kind.cast_unsigned()),
                flags,
            )
        };

        let socket = match (family, kind, protocol) {
            (AF_NETLINK, _, NETLINK_ROUTE) => return Ok(Reply::Continue),
            (AF_INET | AF_INET6, SOCK_STREAM, 0 | IPPROTO_TCP)
            | (AF_UNIX, SOCK_STREAM | SOCK_SEQPACKET, 0) => stream()?,
            (AF_INET | AF_INET6, SOCK_DGRAM, 0 | IPPROTO_UDP) => {
                self.datagrams
                    .create(address_family, flags, program.is_caller(call))?
            }
            // With this error, programs go on to plain TCP.
            (AF_INET | AF_INET6, SOCK_STREAM, _) => return Err(Errno::PROTONOSUPPORT.into()),
            _ => return Err(Errno::ACCESS.into()),
        };
        let flags = OFlags::from_bits_retain((r#type & SOCK_CLOEXEC).cast_unsigned());
        call.give(socket, None, flags)
            .map(|number| Reply::Return(number.into()))
    }

    fn admit_process(&self, program: &Program) -> io::Result<Reply> {
        let is_full = || self.processes.get() >= self.judge.reach.max_processes;
        if is_full()
            && let Some(session) = program.session
        {
            self.processes.set(session::load(&session.processes()?));
        }
        if is_full() {
            self.judge.refuse(Refusal::Process);
            return Err(Errno::AGAIN.into());
        }
        self.processes.update(|count| count + 1);
        Ok(Reply::Continue)
    }
}

impl Program {
    /// Whether `call` is from the program itself, and not from something that it has started.
    fn is_caller(&self, call: &Call) -> bool {
        self.id
            .is_some_and(|id| Path::new(&format!("/proc/{id}/task/{}", call.thread)).exists())
    }
}

/// Unlike a datagram socket, one of these types sends only to its peer, whatever address it is given.
fn is_stream(r#type: u64) -> bool {
    matches!(
        r#type as c_int & !(SOCK_NONBLOCK | SOCK_CLOEXEC),
        SOCK_STREAM | SOCK_SEQPACKET
    )
}
