//! Where, and with what, a stack's providers run.

use std::path::Path;

use tokio::sync::watch;

use crate::Stack;
use crate::control::Reporter;
use crate::terraform::{AllowedPaths, ChildEnvironment};

#[derive(Clone)]
pub(crate) struct Launch {
    /// Relative paths start from its directory, and its policy binds.
    pub stack: Stack,
    pub environment: ChildEnvironment,
    pub reporter: Reporter,
    /// Keeps the runtime from being idle.
    pub activity: watch::Receiver<()>,
}

impl Launch {
    /// `None` leaves the program unconfined.
    pub(super) fn allowed_paths(&self, scratch: &Path, cli: Option<&Path>) -> Option<AllowedPaths> {
        self.stack
            .trust
            .module_policy()?
            .allowed_paths(scratch, cli)
    }

    /// A tenant's program gets `scratch` for its home too.
    pub(super) fn environment_in(&self, scratch: &Path) -> ChildEnvironment {
        let mut environment = self.environment.clone();
        let names = ["TMPDIR"]
            .into_iter()
            .chain(self.stack.trust.module_policy().map(|_| "HOME"));
        environment
            .changes
            .extend(names.map(|name| (name.to_owned(), Some(scratch.into()))));
        environment
    }
}
