//! Kills a child's descendants along with it.

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Child;

/// Kills a whole process group when it is dropped.
pub(crate) struct ProcessGroup(Option<Pid>);

impl ProcessGroup {
    /// `leader` was started in a group of its own, and has not been waited for.
    pub fn led_by(leader: &Child) -> Self {
        Self(leader.id().and_then(|id| Pid::from_raw(id.cast_signed())))
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
