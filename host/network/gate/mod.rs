//! The thread that answers the calls of gated programs.
//!
//! | File | |
//! |---|---|
//! | `syscalls.rs` | Which calls are handed over. |
//! | `answers.rs` | What becomes of each. |
//! | `judge.rs` | Whether an address is allowed, and by which names it is known. |
//! | `streams.rs` | TCP and Unix sockets. |
//! | `datagrams.rs` | What stands in for UDP. |
//! | `dns.rs` | Queries to the host's name servers. |
//! | `address.rs` | Addresses as they lie in a program's memory. |

mod address;
mod answers;
mod datagrams;
mod dns;
mod judge;
mod readiness;
mod streams;
pub(super) mod syscalls;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::rc::Rc;
use std::sync::OnceLock;

use rustix::process::{Pid, getpid, getsid, set_child_subreaper};
use tokio::io::Interest;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::{JoinSet, LocalSet};

use self::answers::{Answers, Program};
use self::judge::Judge;
use super::{Reach, Refusal, UnixSockets};
use crate::os::interception::{Call, HostEnd, Listener};
use crate::os::restriction;
use crate::os::session::Session;

/// Says why this system cannot gate a program, if it cannot.
pub(crate) fn probe() -> Result<(), String> {
    static FOUND: OnceLock<Result<(), String>> = OnceLock::new();
    FOUND
        .get_or_init(|| {
            syscalls::filter()
                .map_err(|cause| cause.to_string())?
                .probe()
        })
        .clone()
}

/// It must be in a process that the programs descend from, or Yama keeps it from reading their
/// requests. Its thread ends once it is dropped and its programs have ended.
#[derive(Clone)]
pub(crate) struct Gate(UnboundedSender<Work>);

enum Work {
    Serve(Listener, Program),
    Answer(Call),
}

/// The way to the calls of a program that is about to start.
pub(crate) struct Entrance {
    gate: Gate,
    handover: HostEnd,
    sockets: UnixSockets,
}

impl Gate {
    /// `report` hears once of each refusal, up to a limit.
    pub fn start(reach: Reach, report: impl Fn(Refusal) + Send + 'static) -> io::Result<Self> {
        let (sender, queue) = mpsc::unbounded_channel();
        let (starting, started) = std::sync::mpsc::channel();
        std::thread::Builder::new()
            .name("tfbox-gate".into())
            .spawn(move || {
                // This thread acts for the programs, so it has no more rights.
                let runtime = restriction::drop_capabilities().and_then(|()| {
                    tokio::runtime::Builder::new_current_thread()
                        .enable_all()
                        .build()
                });
                match runtime {
                    Ok(runtime) => {
                        let _ = starting.send(Ok(()));
                        let answers = Answers::new(Judge::new(reach, Box::new(report)));
                        LocalSet::new().block_on(&runtime, work_through(queue, answers.into()));
                        runtime.shutdown_background();
                    }
                    Err(cause) => drop(starting.send(Err(cause))),
                }
            })?;
        started
            .recv()
            .map_err(io::Error::other)?
            .map(|()| Self(sender))
    }

    /// Makes `command` hand its calls over. They wait until the entrance is opened.
    #[expect(unsafe_code, reason = "the filter must apply to the child alone")]
    pub fn prepare(&self, command: &mut Command, sockets: UnixSockets) -> io::Result<Entrance> {
        let (child_end, handover) = syscalls::filter()
            .map_err(io::Error::other)?
            .into_handover()?;
        let in_child = move || {
            // An orphan would cease to be a descendant.
            set_child_subreaper(Some(getpid()))?;
            child_end.enter()
        };
        // SAFETY: the closure makes only system calls, and does not allocate.
        unsafe { command.pre_exec(in_child) };
        Ok(Entrance {
            gate: self.clone(),
            handover,
            sockets,
        })
    }

    /// Answers a call that another has intercepted. That one must refuse all that `syscalls.rs` does.
    pub fn answer(&self, call: Call) {
        let _ = self.0.send(Work::Answer(call));
    }
}

impl Entrance {
    /// Begins to answer `child`, which the prepared command has started.
    pub fn open(self, child: &Child) -> io::Result<()> {
        let id = Pid::from_child(child);
        let program = Program {
            id: Some(id),
            // One that has ended already starts nothing.
            session: getsid(Some(id)).ok().map(Session),
            sockets: self.sockets,
        };
        let work = Work::Serve(self.handover.listen()?, program);
        self.gate
            .0
            .send(work)
            .map_err(|_| io::Error::other("the gate has gone"))
    }
}

async fn work_through(mut queue: UnboundedReceiver<Work>, answers: Rc<Answers>) {
    let mut serving = JoinSet::new();
    while let Some(work) = queue.recv().await {
        match work {
            Work::Serve(listener, program) => {
                drop(serving.spawn_local(serve(listener, program, answers.clone())))
            }
            Work::Answer(call) => answers.answer(call, &Program::default()),
        }
    }
    serving.join_all().await;
}

/// Answers a program's calls until all of its processes have ended.
async fn serve(listener: Listener, program: Program, answers: Rc<Answers>) -> io::Result<()> {
    let calls = readiness::watch(listener.as_fd().try_clone_to_owned()?, Interest::READABLE)?;
    loop {
        let mut ready = calls.readable().await?;
        // Receiving blocks unless a call waits.
        if listener.has_call()? {
            if let Some(call) = listener.receive()? {
                answers.answer(call, &program);
            }
            tokio::task::coop::consume_budget().await;
        } else if ready.ready().is_read_closed() {
            return Ok(());
        } else {
            ready.clear_ready();
        }
    }
}
