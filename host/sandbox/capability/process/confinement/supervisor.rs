//! The thread that answers a confined program's intercepted calls, and holds it to its limits.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::answers::{Answers, Ending};
use super::network;
use super::scratch_space::ScratchSpace;
use crate::network::Gate;
use crate::os::interception::{Call, Listener};
use crate::os::restriction;
use crate::os::session::{self, Session, Watchdog};
use crate::sandbox::Limits;
use crate::sandbox::limits::Exceeded;

/// How often memory and the bytes in the scratch space are measured.
const PERIOD: Duration = Duration::from_millis(25);

/// Dropping it kills all of the program's processes.
pub(super) struct Supervisor {
    /// Both ends are held, so that a write cannot raise `SIGPIPE`.
    stop: (Arc<PipeReader>, PipeWriter),
    thread: Option<JoinHandle<()>>,
}

impl Supervisor {
    /// If it ends the program, the reason is in `ending` by the time that it has been dropped.
    pub fn start(
        listener: Listener,
        session: Session,
        space: Arc<ScratchSpace>,
        gate: Option<Gate>,
        limits: Limits,
        ending: Arc<OnceLock<Ending>>,
    ) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let stop = (Arc::new(reader), writer);
        let stopped = stop.0.clone();
        let mut watch = Watch {
            session,
            answers: Answers::new(session, space.clone()),
            space,
            gate,
            limits,
            was_over_memory: false,
        };

        let watchdog = Watchdog::start(session)?;
        let supervise = move || {
            let served = watch.serve(&listener, &stopped);
            // With nobody to answer, no process can start another.
            session.kill();
            drop(watchdog);
            if let Err(reason) = served.and_then(|()| watch.check_bytes()) {
                let _ = ending.set(reason);
            }
        };
        let thread = thread::Builder::new().name("tfbox-program".into());
        Ok(Self {
            stop,
            thread: Some(thread.spawn(supervise)?),
        })
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let _ = self.stop.1.write_all(&[0]);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

struct Watch {
    session: Session,
    answers: Answers,
    space: Arc<ScratchSpace>,
    gate: Option<Gate>,
    limits: Limits,
    was_over_memory: bool,
}

impl Watch {
    fn serve(&mut self, listener: &Listener, stopped: &PipeReader) -> Result<(), Ending> {
        // This thread acts for the program, so it has no more rights.
        restriction::drop_capabilities()?;

        let mut due = Instant::now() + PERIOD;
        loop {
            let mut events = [
                PollFd::new(listener, PollFlags::IN),
                PollFd::new(stopped, PollFlags::IN),
            ];
            let wait = Timespec::try_from(due.saturating_duration_since(Instant::now()));
            match poll(&mut events, Some(&wait.unwrap_or_default())) {
                Err(Errno::INTR) => continue,
                polled => polled.map_err(io::Error::from)?,
            };

            let [calls, stop] = events.map(|event| event.revents());
            if !stop.is_empty() || calls.contains(PollFlags::HUP) {
                return Ok(());
            }
            if calls.contains(PollFlags::IN)
                && let Some(call) = listener.receive()?
            {
                self.answer(call)?;
            }
            if Instant::now() >= due {
                self.check_bytes()?;
                self.check_memory()?;
                due = Instant::now() + PERIOD;
            }
        }
    }

    fn answer(&mut self, call: Call) -> Result<(), Ending> {
        if let Some(gate) = self.gate.as_ref().filter(|_| network::is_for_gate(&call)) {
            gate.answer(call);
            return Ok(());
        }
        let reply = self.answers.reply_to(&call)?;
        self.space.check_entries(self.limits)?;
        call.answer(reply);
        Ok(())
    }

    fn check_bytes(&self) -> Result<(), Ending> {
        if self.space.bytes()? > self.limits.file_bytes {
            return Err(Exceeded::FileBytes(self.limits.file_bytes).into());
        }
        Ok(())
    }

    /// A child of `vfork` shows its parent's memory for a moment, so one measure is not enough.
    fn check_memory(&mut self) -> Result<(), Ending> {
        let is_over = session::hold_more_than(&self.session.processes()?, self.limits.memory);
        if std::mem::replace(&mut self.was_over_memory, is_over) && is_over {
            return Err(Exceeded::Memory(self.limits.memory).into());
        }
        Ok(())
    }
}
