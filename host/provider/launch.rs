//! Where, and with what, a stack's providers run.

use std::path::Path;

use tokio::sync::watch;

use crate::Stack;
use crate::control::Reporter;
use crate::terraform::{Environment, Reach};

#[derive(Clone)]
pub(crate) struct Launch {
    /// Relative paths start from its directory, and its policy binds.
    pub stack: Stack,
    pub environment: Environment,
    pub reporter: Reporter,
    /// Keeps the runtime from being idle.
    pub activity: watch::Receiver<()>,
}

impl Launch {
    /// `None` leaves the program unconfined.
    pub(super) fn reach(&self, scratch: &Path, cli: Option<&Path>) -> Option<Reach> {
        self.stack.module_fence()?.reach(scratch, cli)
    }

    /// A tenant's program gets `scratch` for its home too.
    pub(super) fn environment_in(&self, scratch: &Path) -> Environment {
        let mut environment = self.environment.clone();
        let names = ["TMPDIR"]
            .into_iter()
            .chain(self.stack.module_fence().map(|_| "HOME"));
        environment
            .changes
            .extend(names.map(|name| (name.to_owned(), Some(scratch.into()))));
        environment
    }
}
