//! What one call of the CLI may use under a policy, with its providers and all that they start.

use std::time::Duration;

use bytesize::ByteSize;
use rustix::process::Pid;

use crate::{Error, ErrorKind};

#[derive(Debug, Clone, Copy)]
pub(crate) struct CliLimits {
    pub memory: u64,
    pub time: Duration,
    /// The bytes on its two outputs.
    pub printed: u64,
    pub processes: usize,
}

impl Default for CliLimits {
    /// A plan of thousands of resources in a dozen regions takes a few gigabytes, and a database's
    /// restore some hours.
    fn default() -> Self {
        Self {
            memory: 16 << 30,
            time: Duration::from_secs(12 * 60 * 60),
            printed: 256 << 20,
            processes: 512,
        }
    }
}

/// The limit that has been passed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Exceeded {
    Memory,
    Time,
    Printed,
    Processes,
}

impl CliLimits {
    /// `who` has passed the limit.
    pub fn error(&self, exceeded: Exceeded, who: &str) -> Error {
        let size = |bytes| ByteSize(bytes).to_string().replace(".0 ", " ");
        let (key, what) = match exceeded {
            Exceeded::Memory => (
                "memory",
                format!("used more than {} of memory", size(self.memory)),
            ),
            Exceeded::Time => (
                "time",
                format!("took longer than {}", humantime::format_duration(self.time)),
            ),
            Exceeded::Printed => (
                "printed",
                format!("printed more than {}", size(self.printed)),
            ),
            Exceeded::Processes => (
                "processes",
                format!(
                    "had more than {} processes, or too many threads",
                    self.processes
                ),
            ),
        };
        Error::new(
            ErrorKind::Policy,
            format!("{who} {what}, which is the policy's `cli.{key}`, and was stopped"),
        )
        .with_help(format!(
            "to allow more, raise `{key}` under `[cli]` in the policy"
        ))
    }

    /// Watches the sessions of these `leaders` until it is dropped, and tells `on_excess` when they pass a
    /// limit. They may go a quarter beyond it, to save their state. From there on, the greediest is killed.
    #[cfg(linux)]
    pub async fn watch(
        self,
        leaders: &[Pid],
        on_excess: impl Fn(Exceeded),
    ) -> std::convert::Infallible {
        use rustix::process::{Signal, kill_process, kill_process_group};

        use crate::os::session::{self, Session};

        /// About how fast a process can take memory. The next measure comes before the rest could be gone.
        const BYTES_A_MILLISECOND: u64 = 2 << 20;

        let ceiling = self.memory.saturating_add(self.memory / 4);
        let mut used = 0;
        loop {
            let pause = (self.memory.saturating_sub(used) / BYTES_A_MILLISECOND).clamp(20, 500);
            tokio::time::sleep(Duration::from_millis(pause)).await;

            let sessions = leaders.iter().map(|&leader| Session(leader));
            let processes: Vec<_> = sessions
                .flat_map(|session| session.processes().unwrap_or_default())
                .collect();
            let sizes: Vec<_> = processes
                .iter()
                .map(|&process| (session::memory_of(process), process))
                .collect();
            used = sizes.iter().map(|(bytes, _)| bytes).sum();
            if used > self.memory && session::hold_more_than(&processes, self.memory) {
                on_excess(Exceeded::Memory);
                if used > ceiling
                    && let Some(&(_, greediest)) = sizes.iter().max_by_key(|(bytes, _)| bytes)
                {
                    let _ = kill_process(greediest, Signal::KILL);
                }
            }

            let load = session::load(&processes);
            if load > self.processes {
                on_excess(Exceeded::Processes);
            }
            if load / 2 > self.processes {
                leaders.iter().for_each(|&leader| {
                    let _ = kill_process_group(leader, Signal::KILL);
                });
            }
        }
    }

    /// Only Linux tells what a session uses.
    #[cfg(not(linux))]
    pub async fn watch(self, _: &[Pid], _: impl Fn(Exceeded)) -> std::convert::Infallible {
        std::future::pending().await
    }
}
