//! Providers' processes that are configured and idle.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::plugin::Process;
use super::{Launch, Source, Value};
use crate::os::disk;

/// Each idle process holds from 20 MiB of memory to some hundreds.
const MAX_IDLE: usize = 16;

/// The idle processes with their keys, most recently used first. A process serves one user at a
/// time, since stopping it hits all of its calls.
#[derive(Default)]
pub(crate) struct Pool(Mutex<VecDeque<(String, Process)>>);

impl Pool {
    /// The key under which a process can be reused: it covers the source, the configuration, the
    /// environment and the directory. `None` if the process must not be kept. A tenant's never is,
    /// since it could go on changing that tenant's files.
    pub(super) fn key(launch: &Launch, source: &Source, config: &Value) -> Option<String> {
        let is_lasting = launch.stack.trust.is_full() && launch.stack.unpacked.is_none();
        if !is_lasting {
            return None;
        }

        let dir = &launch.stack.dir;
        let changes = launch.environment.of_provider(&source.address).changes;
        let identity = format!("{:?}", (source, dir, changes, config.to_state()));
        Some(disk::digest(identity.as_bytes()))
    }

    pub(super) fn take(&self, key: &str) -> Option<Process> {
        let mut idle = self.lock();
        idle.retain(|(_, process)| process.is_alive());
        let index = idle.iter().position(|(idle_key, _)| idle_key == key)?;
        idle.remove(index).map(|(_, process)| process)
    }

    pub(super) fn put(&self, key: String, process: Process) {
        let mut idle = self.lock();
        idle.push_front((key, process));
        idle.truncate(MAX_IDLE);
    }

    /// Asks each idle process to end, and kills those that do not.
    pub async fn close(&self) {
        let idle = std::mem::take(&mut *self.lock());
        tokio::task::JoinSet::from_iter(idle.into_iter().map(|(_, process)| process.shut_down()))
            .join_all()
            .await;
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<(String, Process)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
