//! From a plan to an apply. Only a [`ReviewedRun`] can be saved or applied, and only a review that
//! denies nothing makes one.

use tracing::instrument;

use super::{Outputs, Run, review};
use crate::error::Result;
use crate::plan::RawPlan;
use crate::terraform::SealedPlan;
use crate::{Error, ErrorKind, Event, Plan, Review, StepKind, disk};

/// A run with a plan, which is the only thing that it can go on to apply.
pub struct PlannedRun {
    pub(super) run: Run,
    pub(super) sealed: SealedPlan,
    /// What the CLI says of `sealed`, as text and as read.
    pub(super) json: Vec<u8>,
    pub(super) raw: RawPlan,
    pub(super) destroy: bool,
    pub(super) targeted: bool,
    /// The id that it was saved under, if it was.
    pub(super) id: Option<String>,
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
    pub(super) planned: PlannedRun,
    review: Review,
}

impl PlannedRun {
    pub(super) async fn of(
        run: Run,
        sealed: SealedPlan,
        destroy: bool,
        targeted: bool,
    ) -> Result<Self> {
        let json = run.cli.show(&sealed).await?;
        let raw = RawPlan::from_cli(&json)?;
        let mut plan = raw.summary(&run.cli.reporter.secrets);
        plan.has_changes |= sealed.has_changes;
        Ok(Self { run, sealed, json, raw, destroy, targeted, id: None, plan })
    }

    /// What an apply would do.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Runs the `review` steps. Fails with [`ErrorKind::Denied`] if one denies the plan, or fails.
    #[instrument(skip_all, parent = &self.run.span)]
    pub async fn review(self) -> Result<ReviewedRun> {
        let review =
            review::judge(&self.run.steps, &self.raw).await.and_then(Review::into_approval);
        Ok(ReviewedRun { review: self.run.cli.reporter.clean(review)?, planned: self })
    }
}

impl ReviewedRun {
    /// What [`apply`](Self::apply) would do.
    pub fn plan(&self) -> &Plan {
        &self.planned.plan
    }

    /// The warnings and notes.
    pub fn review(&self) -> &Review {
        &self.review
    }

    /// Applies the plan, and returns what the `outputs` steps leave. After a destroy of everything
    /// they are not called, and the files that they wrote are removed.
    #[instrument(skip_all, parent = &self.planned.run.span)]
    pub async fn apply(self) -> Result<Outputs> {
        if self.planned.run.loses_state {
            return Err(Error::invalid("the state would be lost with the archive's directory")
                .with_hint("give the stack a backend, or a `state_dir`"));
        }
        let PlannedRun { mut run, sealed, raw, destroy, targeted, id, .. } = self.planned;
        let reporter = run.cli.reporter.clone();
        let printed = reporter.clean(run.cli.apply(sealed).await)?;
        reporter.emit(Event::Applied);
        let outputs = async {
            id.iter()
                .try_for_each(|id| disk::remove(&crate::plan::kept_in(&run.stack).join(id)))?;
            if destroy && !targeted {
                return run.generated.remove_unclaimed(StepKind::Outputs).map(|()| Outputs::new());
            }
            // Where marks may have been lost, only the state can tell which outputs hold secrets.
            run.outputs_after_apply(printed.filter(|_| !targeted && !raw.loses_marks())).await
        };
        reporter.clean(outputs.await.map_err(|error| {
            error.reword(ErrorKind::OutputsAfterApply, |cause| {
                format!("the plan was applied, but {cause}")
            })
        }))
    }
}
