//! A stack that is run alone must not delete what another stack keeps in the same state.

use crate::config::discovery::{self, Discovered};
use crate::os::disk;
use crate::report::Result;
use crate::run::prepare::outline;
use crate::terraform::{self, ExtraFlag};
use crate::{ErrorKind, Run, RunOptions};

impl Run {
    /// Fails if another stack of the repository has this run's state. It calls no other stack's steps.
    pub(super) async fn require_own_state(&self) -> Result<()> {
        let Some(location) = &self.location else {
            return Ok(());
        };
        if self.is_located_by_environment() {
            return Ok(());
        }
        let control = &self.cli.reporter.control;

        let mut others = match self.neighbours().await {
            Ok(discovered) => discovered.stacks,
            Err(error) if *error.kind() == ErrorKind::Stopped => return Err(error),
            // A repository that is too large to search must not keep its stacks from running alone.
            Err(_) => Vec::new(),
        };
        others.retain(|other| other.dir != self.stack.dir && !outline::needs_steps(other));
        let options = RunOptions {
            workspace: self.options.workspace.clone(),
            ..RunOptions::default()
        };
        let located = outline::locate_all(&self.runtime, &others, &options, control).await;

        let own_dir = self.stack.dir.as_path();
        let located = located.iter().map(|(dir, location)| (*dir, location));
        let mut shared =
            outline::shared_states(located.chain([(own_dir, location)]), own_dir, |dir| {
                dir == own_dir
            });
        match shared.remove(own_dir) {
            Some(error) => Err(error.at("nothing was applied")),
            None => Ok(()),
        }
    }

    /// Whether this process's environment says where the state is. The other stacks are then run
    /// with environments of their own, so equal files tell nothing.
    fn is_located_by_environment(&self) -> bool {
        let flags = ExtraFlag::all_for(&self.runtime.host.environment, "init");
        let backend = terraform::initialised_backend(&self.cli.work_dir.data_dir);
        flags.iter().any(|flag| flag.name == "backend-config")
            || backend.is_ok_and(|backend| backend.lacks_address())
    }

    /// The stacks that share a repository with this one, which is among them.
    pub(super) async fn neighbours(&self) -> Result<Discovered> {
        let stack = self.stack.clone();
        let discovering = disk::off_executor(move || discovery::neighbours_of(&stack));
        self.cli
            .reporter
            .control
            .unless_stopped(discovering)
            .await??
    }
}
