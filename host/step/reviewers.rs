//! A stack's `review` steps alone, for a plan that no CLI made.

use std::sync::Arc;

use super::ledger::Ledger;
use super::set::Steps;
use super::{dead_rules, protected_paths, review};
use crate::control::Reporter;
use crate::plan::RawPlan;
use crate::report::Result;
use crate::{Review, Runtime, Stack, StepKind};

pub(crate) struct Reviewers(Steps);

impl Reviewers {
    /// Loads every listed step, since only its component tells its kinds.
    pub async fn load(runtime: &Runtime, stack: &Stack, reporter: &Reporter) -> Result<Self> {
        let dirs = stack.dirs(&runtime.host)?;
        let listed: Vec<_> = stack
            .steps
            .iter()
            .filter(|spec| spec.implied_by.is_none())
            .cloned()
            .collect();
        let protected_paths =
            protected_paths::for_run(&runtime.host, stack, &[], &Ledger::read(stack, &dirs)?);

        let mut steps = Steps::new(runtime, stack, protected_paths, reporter);
        steps.add(stack, &listed).await?;
        steps
            .offer_sendable_secrets(stack, &[StepKind::Review])
            .await;
        Ok(Self(steps))
    }

    /// `elsewhere` has the addresses of the stack's resources that the plan is not about.
    pub async fn judge(
        &self,
        stack: &Stack,
        plan: &Arc<RawPlan>,
        elsewhere: Vec<String>,
    ) -> Result<Review> {
        dead_rules::warn(
            stack,
            || plan.addresses().into_iter().chain(elsewhere).collect(),
            &self.0.reporter,
        );
        review::judge(&self.0, plan).await
    }
}
