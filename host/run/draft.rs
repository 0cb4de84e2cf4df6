//! Planning, reviewing and applying, for every front. Only a review makes an [`Approved`], and no
//! other plan is applied.

use super::{Run, inputs, review};
use crate::error::Result;
use crate::plan::RawPlan;
use crate::terraform::{SealedPlan, StateOutputs};
use crate::{Error, Event, PlanOptions, Review};

/// A plan, with what the CLI says of it.
pub(crate) struct Draft {
    pub sealed: SealedPlan,
    /// It holds every secret in the clear.
    pub json: Vec<u8>,
    pub(super) raw: RawPlan,
}

/// A plan that the review steps in force have let through.
pub(super) struct Approved {
    draft: Draft,
    review: Review,
}

impl Draft {
    pub fn does_the_same_as(&self, other: &Self) -> bool {
        self.raw.does_the_same_as(&other.raw)
    }
}

impl Approved {
    pub(super) fn draft(&self) -> &Draft {
        &self.draft
    }

    pub(super) fn review(&self) -> &Review {
        &self.review
    }

    /// Applying it will need a new review.
    pub(super) fn into_draft(self) -> Draft {
        self.draft
    }
}

impl Run {
    pub(crate) async fn draft(&self, options: &PlanOptions) -> Result<Draft> {
        self.describe(self.cli.plan(options).await?).await
    }

    pub(crate) async fn read_plan(&self, binary: &[u8]) -> Result<Draft> {
        self.describe(SealedPlan::holding(binary)?).await
    }

    async fn describe(&self, sealed: SealedPlan) -> Result<Draft> {
        let json = self.cli.show(&sealed).await?;
        Ok(Draft { raw: RawPlan::from_cli(&json)?, sealed, json })
    }

    pub(super) async fn approve(&self, draft: Draft) -> Result<Approved> {
        let review = review::judge(&self.steps, &draft.raw).await?.into_approval()?;
        Ok(Approved { draft, review })
    }

    /// Returns the new outputs if the CLI printed all of them.
    pub(super) async fn apply_approved(&self, approved: Approved) -> Result<Option<StateOutputs>> {
        inputs::require_real(&self.assumed, "nothing was applied")?;
        if self.loses_state {
            return Err(Error::invalid("the state would be lost with the archive's directory")
                .with_hint("give the stack a backend, or a `state_dir`"));
        }
        let printed = self.cli.apply(approved.draft.sealed).await?;
        self.cli.reporter.emit(Event::Applied);
        Ok(printed)
    }
}
