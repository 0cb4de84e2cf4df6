//! What a run can tell of its state, and do to its lock, with no plan.

use tracing::instrument;

use crate::Run;
use crate::report::Result;
use crate::terraform::Location;

impl Run {
    /// Frees the state's lock, which a run that died has left.
    #[instrument(skip_all, parent = &self.span)]
    pub async fn unlock(self, lock_id: &str) -> Result<()> {
        self.cli.reporter.clean(self.cli.unlock(lock_id).await)
    }

    /// Whether the workspace exists, and its state holds anything.
    pub(crate) async fn has_state(&self) -> Result<bool> {
        let reading =
            async { Ok(self.has_workspace().await? && self.cli.outputs().await?.is_some()) };
        self.cli.reporter.clean(reading.await)
    }

    /// Whether any of the backend's workspaces has a state that holds anything.
    pub(crate) async fn has_any_state(mut self) -> Result<bool> {
        if !self.cli.has_workspaces() {
            return self.has_state().await;
        }

        for name in self.cli.reporter.clean(self.cli.workspaces().await)? {
            self.cli.workspace = Some(name);
            if self.has_state().await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The state's location, or `None` if the backend's settings do not tell.
    pub(crate) fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    pub(crate) async fn has_workspace(&self) -> Result<bool> {
        self.cli.reporter.clean(self.cli.has_workspace().await)
    }
}
