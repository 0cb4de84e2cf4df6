//! `plan`, and `show` for reading what it made.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use super::Cli;
use super::memfile::MemFile;
use super::running::Invocation;
use crate::error::Result;

/// What to plan.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct PlanOptions {
    /// Plan to delete everything.
    pub destroy: bool,
    /// Limit the plan to these addresses and what they depend on.
    pub targets: Vec<String>,
    /// Replace these resources even if they have not changed.
    pub replace: Vec<String>,
    /// Trust the state instead of reading the real resources.
    pub no_refresh: bool,
    /// How many resources to work on at once, here and when applying.
    pub parallelism: Option<NonZeroU32>,
}

/// A binary plan, which nothing can change once it is made.
pub(crate) struct PlanFile {
    pub(super) file: Arc<MemFile>,
    /// The flags that `plan` and `apply` share.
    pub(super) pace: Vec<String>,
    pub has_changes: bool,
}

pub(super) fn lock_timeout(timeout: Option<Duration>) -> Option<String> {
    timeout.map(|timeout| format!("-lock-timeout={}ms", timeout.as_millis()))
}

impl PlanOptions {
    fn args(&self) -> Vec<String> {
        let mut args =
            ["plan", "-json", "-input=false", "-detailed-exitcode"].map(String::from).to_vec();
        args.extend(self.destroy.then(|| "-destroy".to_owned()));
        args.extend(self.no_refresh.then(|| "-refresh=false".to_owned()));
        args.extend(self.targets.iter().map(|address| format!("-target={address}")));
        args.extend(self.replace.iter().map(|address| format!("-replace={address}")));
        args
    }
}

impl Cli {
    pub async fn plan(
        &self,
        options: &PlanOptions,
        wait_for_lock: Option<Duration>,
    ) -> Result<PlanFile> {
        const UNCHANGED: i32 = 0;
        const CHANGED: i32 = 2;
        let parallelism = options.parallelism.map(|count| format!("-parallelism={count}"));
        let pace: Vec<_> = parallelism.into_iter().chain(lock_timeout(wait_for_lock)).collect();
        let file = MemFile::empty()?;
        let mut invocation = Invocation::new([options.args(), pace.clone()].concat());
        self.add_variables(&mut invocation).await?;
        invocation.file("-out=", &file);

        let mut running = self.start(invocation)?;
        self.follow(&mut running).await?;
        // A panic in the CLI can exit with 2 as well, but then leaves no plan to show.
        let has_changes = running.finish(&[UNCHANGED, CHANGED]).await? == CHANGED;
        file.seal()?;
        Ok(PlanFile { file, pace, has_changes })
    }

    /// Returns the plan as JSON, with every secret in the clear.
    pub async fn show(&self, plan: &PlanFile) -> Result<Vec<u8>> {
        let mut invocation = Invocation::new(["show", "-json", "-no-color"]);
        self.add_variables(&mut invocation).await?;
        invocation.file("", &plan.file);
        self.capture(invocation).await
    }
}
