//! `plan`, and `show` for reading what it made.

use std::sync::Arc;

use super::memfile::MemFile;
use super::running::Invocation;
use super::{Cli, Diagnostics};
use crate::report::Result;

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
    /// Whether to lock the state, where a controller decides that.
    pub(crate) lock: Option<bool>,
}

/// A binary plan, which nothing can change once it is made.
pub(crate) struct SealedPlan {
    pub(super) file: Arc<MemFile>,
    /// Whether `plan` said so.
    pub has_changes: bool,
}

impl SealedPlan {
    pub fn holding(bytes: &[u8]) -> Result<Self> {
        Ok(Self {
            file: MemFile::holding(bytes)?,
            has_changes: false,
        })
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.file.read()
    }
}

impl PlanOptions {
    pub(super) fn flags(&self) -> Vec<String> {
        let mut args = Vec::from_iter(self.lock.map(|lock| format!("-lock={lock}")));
        args.extend(self.destroy.then(|| "-destroy".to_owned()));
        args.extend(self.no_refresh.then(|| "-refresh=false".to_owned()));
        args.extend(
            self.targets
                .iter()
                .map(|address| format!("-target={address}")),
        );
        args.extend(
            self.replace
                .iter()
                .map(|address| format!("-replace={address}")),
        );
        args
    }
}

impl Cli {
    pub(super) fn lock_timeout_flag(&self) -> Option<String> {
        self.lock_timeout
            .map(|timeout| format!("-lock-timeout={}ms", timeout.as_millis()))
    }

    /// The flags that `plan` and `apply` share.
    pub(super) fn shared_flags(&self) -> Vec<String> {
        let parallelism = self
            .parallelism
            .map(|count| format!("-parallelism={count}"));
        parallelism
            .into_iter()
            .chain(self.lock_timeout_flag())
            .collect()
    }

    /// Also returns the CLI's diagnostics, which the caller reports unless it tries again.
    pub async fn plan(&self, options: &PlanOptions) -> (Result<SealedPlan>, Diagnostics) {
        let mut diagnostics = Diagnostics::default();
        (
            self.plan_noting(options, &mut diagnostics).await,
            diagnostics,
        )
    }

    async fn plan_noting(
        &self,
        options: &PlanOptions,
        diagnostics: &mut Diagnostics,
    ) -> Result<SealedPlan> {
        const UNCHANGED: i32 = 0;
        const CHANGED: i32 = 2;
        let file = MemFile::empty()?;
        let mut invocation =
            Invocation::new(["plan", "-json", "-input=false", "-detailed-exitcode"]);
        invocation
            .args
            .extend([options.flags(), self.shared_flags()].concat());
        self.add_variables(&mut invocation).await?;
        invocation.file("-out=", &file);

        let mut running = self.start(invocation)?;
        *diagnostics = self
            .follow(&mut running, &Default::default())
            .await?
            .diagnostics;
        // A panic in the CLI can exit with 2 as well, but then leaves no plan to show.
        let has_changes = running.finish_without_errors(&[UNCHANGED, CHANGED]).await? == CHANGED;
        file.seal()?;
        Ok(SealedPlan { file, has_changes })
    }

    /// Returns the plan as JSON, with every secret in the clear.
    pub async fn show(&self, plan: &SealedPlan) -> Result<Vec<u8>> {
        let mut invocation = Invocation::new(["show", "-json", "-no-color"]);
        invocation.only_reads = true;
        self.add_variables(&mut invocation).await?;
        invocation.file("", &plan.file);
        self.capture(invocation).await
    }
}
