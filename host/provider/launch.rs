//! Where, and with what, a stack's providers run.

use std::path::Path;

use tokio::sync::watch;

use crate::Stack;
use crate::control::Reporter;
use crate::os::HostSettings;
use crate::terraform::{Allowance, ChildEnvironment};

#[derive(Clone)]
pub(crate) struct Launch {
    /// Relative paths start from the stack's directory, and the stack's policy binds the provider.
    pub stack: Stack,
    pub host: HostSettings,
    pub environment: ChildEnvironment,
    pub reporter: Reporter,
    /// Keeps the runtime from being idle.
    pub activity: watch::Receiver<()>,
}

impl Launch {
    /// What a tenant's program is confined to. `None` leaves the program unconfined.
    pub(super) fn allowance(&self, scratch: &Path, cli: Option<&Path>) -> Option<Allowance> {
        self.stack
            .trust
            .module_policy()?
            .allowance(&self.host, scratch, cli)
    }

    /// The environment with `scratch` as the temporary directory. A tenant's program gets `scratch`
    /// for its home too.
    pub(super) fn environment_in(&self, scratch: &Path) -> ChildEnvironment {
        let mut environment = self.environment.clone();
        environment
            .changes
            .push(("TMPDIR".to_owned(), Some(scratch.into())));
        if self.stack.trust.module_policy().is_some() {
            environment
                .changes
                .push(("HOME".to_owned(), Some(scratch.into())));
        }
        environment
    }
}
