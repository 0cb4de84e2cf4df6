//! Bounds a confined program's processes and threads, and keeps their signals among them.

use std::io;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process, test_kill_process_group};

use crate::os::interception::Reply;
use crate::os::session::{self, Session};
use crate::sandbox::limits::Exceeded;

const MAX_PROCESSES: usize = 256;
const MAX_THREADS: usize = 2048;

/// At most how many there are. The host hears of each start and of no end, so it counts afresh when
/// a limit seems to be reached. `RLIMIT_NPROC` is no use: it counts all of a user's, and spares root.
pub(super) struct Tasks {
    session: Session,
    processes: usize,
    threads: usize,
}

impl Tasks {
    pub fn new(session: Session) -> Self {
        Self {
            session,
            processes: 1,
            threads: 1,
        }
    }

    /// Counts a process or a thread that is about to start.
    pub fn admit(&mut self, is_thread: bool) -> Result<(), Exceeded> {
        if self.check_room(is_thread).is_err()
            && let Ok(processes) = self.session.processes()
        {
            self.processes = processes.len();
            self.threads = processes.into_iter().flat_map(session::threads).count();
        }
        self.check_room(is_thread)?;
        self.processes += usize::from(!is_thread);
        self.threads += 1;
        Ok(())
    }

    fn check_room(&self, is_thread: bool) -> Result<(), Exceeded> {
        if !is_thread && self.processes >= MAX_PROCESSES {
            Err(Exceeded::Fixed(MAX_PROCESSES, "processes"))
        } else if self.threads >= MAX_THREADS {
            Err(Exceeded::Fixed(MAX_THREADS, "threads"))
        } else {
            Ok(())
        }
    }
}

/// Judges a signal by its `target`, as `kill` takes it. Landlock can do so only from Linux 6.12.
pub(super) fn signal(session: Session, target: i32) -> io::Result<Reply> {
    let Some(id) = Pid::from_raw(target.saturating_abs()) else {
        // The caller's own group.
        return Ok(Reply::Continue);
    };
    let is_inside = match target {
        -1 => false,
        // A group lies within one session.
        ..0 => session.has_group(id)?,
        _ => session.has(id),
    };
    if is_inside {
        return Ok(Reply::Continue);
    }

    let exists = match target {
        ..0 => test_kill_process_group(id),
        _ => test_kill_process(id),
    };
    Err(exists.err().unwrap_or(Errno::PERM).into())
}
