//! A stack's `review` steps alone, for a plan that no CLI made.

use std::collections::BTreeMap;

use super::ledger::Ledger;
use super::steps::{Loaded, Steps};
use super::{Runtime, boundary, review};
use crate::control::Reporter;
use crate::error::Result;
use crate::plan::RawPlan;
use crate::sandbox::Scope;
use crate::{Review, Stack};

pub(crate) struct Reviewers(Steps);

impl Reviewers {
    /// Loads every listed step, since only its component tells its kinds.
    pub async fn load(runtime: &Runtime, stack: &Stack, reporter: &Reporter) -> Result<Self> {
        let listed: Vec<_> =
            stack.steps.iter().filter(|it| it.implied_by.is_none()).cloned().collect();
        let loaded = Loaded::load_all(&runtime.sandbox, stack, &listed, false, reporter).await?;
        let scope = Scope {
            boundary: boundary::of(stack, &[], &Ledger::read(stack)?),
            stack: stack.name.clone(),
            workspace: "default".to_owned(),
            secrets: BTreeMap::new(),
        };
        Ok(Self(Steps {
            sandbox: runtime.sandbox.clone(),
            scope: scope.into(),
            reporter: reporter.clone(),
            loaded,
            recorder: None,
        }))
    }

    pub async fn judge(&self, plan: &RawPlan) -> Result<Review> {
        review::judge(&self.0, plan).await
    }
}
