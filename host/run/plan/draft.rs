//! A plan and its review, for every front. Only a review makes an [`Approved`], and no other plan
//! is applied.

use crate::Review;
use crate::plan::RawPlan;
use crate::report::Result;
use crate::run::Run;
use crate::step::{dead_rules, review};
use crate::terraform::SealedPlan;

/// A plan, with what the CLI says of it.
pub(crate) struct Draft {
    pub sealed: SealedPlan,
    /// It holds every secret in the clear.
    pub json: Vec<u8>,
    pub raw: RawPlan,
    /// The resources that are to get their marks after the apply, since this plan cannot give them.
    pub(in crate::run) marks_owed: Vec<String>,
}

/// A plan that the review steps in force have let through.
pub(crate) struct Approved {
    draft: Draft,
    review: Review,
}

impl Draft {
    pub fn has_changes(&self) -> bool {
        self.raw.has_changes(self.sealed.has_changes)
    }

    pub fn does_the_same_as(&self, other: &Self) -> bool {
        self.raw.does_the_same_as(&other.raw)
    }
}

impl Approved {
    pub(in crate::run) fn draft(&self) -> &Draft {
        &self.draft
    }

    pub(in crate::run) fn review(&self) -> &Review {
        &self.review
    }

    /// Applying it will need a new review.
    pub(in crate::run) fn into_draft(self) -> Draft {
        self.draft
    }
}

impl Run {
    pub(crate) async fn read_plan(&self, binary: &[u8]) -> Result<Draft> {
        self.describe(SealedPlan::holding(binary)?).await
    }

    pub(in crate::run) async fn describe(&self, sealed: SealedPlan) -> Result<Draft> {
        let json = self.cli.show(&sealed).await?;
        Ok(Draft {
            raw: RawPlan::from_cli(&json)?,
            sealed,
            json,
            marks_owed: Vec::new(),
        })
    }

    pub(in crate::run) async fn approve(&self, draft: Draft) -> Result<Approved> {
        dead_rules::warn(&self.stack, || draft.raw.addresses(), &self.cli.reporter);
        let review = review::judge(&self.steps, &draft.raw)
            .await?
            .into_approval()?;
        Ok(Approved { draft, review })
    }
}
