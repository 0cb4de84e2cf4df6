//! The review stage. Only this file can make an [`Approved`], and nothing else can be saved or applied.

use tracing::instrument;

use super::Draft;
use super::plan::PlanFacts;
use crate::report::Result;
use crate::step::{dead_rules, review};
use crate::{Error, Plan, PlannedRun, Review, Run, Stack, StepKind};

/// A plan that the review steps in force have let through. Nothing else can be applied:
///
/// ```compile_fail,E0599
/// async fn skip_review(planned: tfbox::PlannedRun) {
///     planned.apply().await;
/// }
/// ```
pub struct ReviewedRun {
    pub(in crate::run) run: Run,
    pub(in crate::run) approved: Approved,
    pub(in crate::run) facts: PlanFacts,
}

/// A plan that the review steps in force have let through.
pub(super) struct Approved {
    draft: Draft,
    review: Review,
}

/// Stands in for an [`Approved`] where a service keeps the plan to itself: the run has no review step.
#[cfg(feature = "flux")]
pub(super) struct NothingToReview(());

impl PlannedRun {
    /// Runs the `review` steps. Fails with [`ErrorKind::Denied`] if one denies the plan, or fails.
    #[instrument(skip_all, parent = &self.run.span)]
    pub async fn review(self) -> Result<ReviewedRun> {
        let Self { run, draft, facts } = self;
        let approved = run
            .unless_failed(Box::pin(run.approve(draft)).await)
            .await?;
        run.rest();
        Ok(ReviewedRun {
            run,
            approved,
            facts,
        })
    }
}

impl ReviewedRun {
    /// What [`apply`](Self::apply) would do.
    pub fn plan(&self) -> &Plan {
        &self.facts.plan
    }

    /// The warnings and notes.
    pub fn review(&self) -> &Review {
        self.approved.review()
    }

    /// The stack, with its source laid out.
    pub(crate) fn stack(&self) -> &Stack {
        &self.run.stack
    }

    /// Ends a run whose plan is not applied here, and waits for its `notify` steps. They hear that it
    /// is `planned` or `unchanged`, or with an `error` or after a stop, that it has `failed`.
    ///
    /// Dropping the run does the same as `finish(None)`, in a task of its own.
    #[instrument(skip_all, parent = &self.run.span)]
    pub async fn finish(self, error: Option<&Error>) {
        let masked =
            error.and_then(|error| self.run.cli.reporter.clean::<()>(Err(error.clone())).err());
        let is_stopped = self.run.cli.reporter.control.is_stopped();
        let masked = masked.or_else(|| is_stopped.then(Error::stopped));
        self.run.announce(masked.as_ref()).await;
    }
}

impl Run {
    /// Runs the `review` steps, and fails unless they all let `draft` through.
    pub(super) async fn approve(&self, draft: Draft) -> Result<Approved> {
        dead_rules::warn(&self.stack, || draft.raw.addresses(), &self.cli.reporter);
        let review = review::judge(&self.steps, &draft.raw)
            .await?
            .into_approval()?;
        // A later review, of a plan that only marks, is not the one that people mean.
        self.note(|notice| _ = notice.review.get_or_insert_with(|| review.clone()));
        Ok(Approved { draft, review })
    }

    #[cfg(feature = "flux")]
    pub(super) fn nothing_to_review(&self) -> Option<NothingToReview> {
        self.steps
            .of_kind(StepKind::Review)
            .is_empty()
            .then_some(NothingToReview(()))
    }
}

impl Approved {
    pub fn draft(&self) -> &Draft {
        &self.draft
    }

    pub fn review(&self) -> &Review {
        &self.review
    }
}
