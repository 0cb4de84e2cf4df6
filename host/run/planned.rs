//! From a plan to an apply. Only a [`ReviewedRun`] can be saved or applied, and only a review that
//! denies nothing makes one.

use tracing::instrument;

use super::draft::Approved;
use super::{Draft, Outputs, Run};
use crate::error::Result;
use crate::{ErrorKind, Plan, Review, StepKind, disk};

/// A run with a plan, which is the only thing that it can go on to apply.
pub struct PlannedRun {
    pub(super) run: Run,
    pub(super) draft: Draft,
    pub(super) about: About,
}

pub(super) struct About {
    pub destroy: bool,
    pub targeted: bool,
    /// The id that it was saved under, if it was.
    pub id: Option<String>,
    plan: Plan,
}

/// A plan that the review steps in force have let through. Nothing else can be applied:
///
/// ```compile_fail,E0599
/// async fn skip_review(planned: tfbox::PlannedRun) {
///     planned.apply().await;
/// }
/// ```
pub struct ReviewedRun {
    pub(super) run: Run,
    pub(super) approved: Approved,
    pub(super) about: About,
}

impl PlannedRun {
    pub(super) fn of(run: Run, draft: Draft, destroy: bool, targeted: bool) -> Self {
        let mut plan = draft.raw.summary(&run.cli.reporter.secrets);
        plan.assumed_inputs.clone_from(&run.assumed);
        plan.has_changes |= draft.sealed.has_changes;
        Self { run, draft, about: About { destroy, targeted, id: None, plan } }
    }

    /// What an apply would do.
    pub fn plan(&self) -> &Plan {
        &self.about.plan
    }

    /// Runs the `review` steps. Fails with [`ErrorKind::Denied`] if one denies the plan, or fails.
    #[instrument(skip_all, parent = &self.run.span)]
    pub async fn review(self) -> Result<ReviewedRun> {
        let Self { run, draft, about } = self;
        let approved = run.cli.reporter.clean(run.approve(draft).await)?;
        Ok(ReviewedRun { run, approved, about })
    }
}

impl ReviewedRun {
    /// What [`apply`](Self::apply) would do.
    pub fn plan(&self) -> &Plan {
        &self.about.plan
    }

    /// The warnings and notes.
    pub fn review(&self) -> &Review {
        self.approved.review()
    }

    /// Applies the plan, and returns what the `outputs` steps leave. After a destroy of everything
    /// they are not called, and the files that they wrote are removed.
    #[instrument(skip_all, parent = &self.run.span)]
    pub async fn apply(self) -> Result<Outputs> {
        let Self { mut run, approved, about: About { destroy, targeted, id, .. } } = self;
        let (reporter, loses_marks) =
            (run.cli.reporter.clone(), approved.draft().raw.loses_marks());
        let printed = reporter.clean(run.apply_approved(approved).await)?;
        let outputs = async {
            id.iter()
                .try_for_each(|id| disk::remove(&crate::plan::kept_in(&run.stack).join(id)))?;
            if destroy && !targeted {
                return run.generated.remove_unclaimed(StepKind::Outputs).map(|()| Outputs::new());
            }
            // Where marks may have been lost, only the state can tell which outputs hold secrets.
            run.outputs_after_apply(printed.filter(|_| !targeted && !loses_marks)).await
        };
        reporter.clean(outputs.await.map_err(|error| {
            error.reword(ErrorKind::OutputsAfterApply, |cause| {
                format!("the plan was applied, but {cause}")
            })
        }))
    }
}
