//! Providers' processes that are configured and idle.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::plugin::Process;
use super::{Launch, Source, Value};
use crate::os::disk;

/// Each holds from 20 MiB to some hundreds.
const MAX_IDLE: usize = 16;

/// A process serves one user at a time, since stopping it hits all of its calls.
#[derive(Default)]
pub(crate) struct Pool(Mutex<VecDeque<(String, Process)>>);

impl Pool {
    /// A process has one configuration, environment and directory. A tenant's is never kept: it
    /// could go on changing that tenant's files.
    pub(super) fn key(launch: &Launch, source: &Source, config: &Value) -> Option<String> {
        let (dir, changes) = (&launch.stack.dir, &launch.environment.changes);
        let is_lasting = launch.stack.trust.is_full() && launch.stack.unpacked.is_none();
        is_lasting.then(|| {
            disk::digest(format!("{:?}", (source, dir, changes, config.to_state())).as_bytes())
        })
    }

    pub(super) fn take(&self, key: &str) -> Option<Process> {
        let mut idle = self.lock();
        idle.retain(|(_, it)| it.is_alive());
        let index = idle.iter().position(|(it, _)| it == key)?;
        idle.remove(index).map(|(_, process)| process)
    }

    pub(super) fn put(&self, key: String, process: Process) {
        let mut idle = self.lock();
        idle.push_front((key, process));
        idle.truncate(MAX_IDLE);
    }

    /// Asks each to end, and kills those that do not.
    pub async fn close(&self) {
        let idle = std::mem::take(&mut *self.lock());
        tokio::task::JoinSet::from_iter(idle.into_iter().map(|(_, it)| it.shut_down()))
            .join_all()
            .await;
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<(String, Process)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
