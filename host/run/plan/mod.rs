//! From a plan to an apply. Only a [`ReviewedRun`] can be saved or applied, and only a review that
//! denies nothing makes one.

mod draft;
mod marking;

use std::collections::BTreeSet;

pub(crate) use draft::{Approved, Draft};
use tracing::instrument;

use super::apply::Journal;
use super::prepare::inputs;
use crate::config::StepSource;
use crate::os::disk;
use crate::report::Result;
use crate::run::{Run, intent};
use crate::{ErrorKind, Outputs, Plan, Review, StepKind};

/// A run with a plan, which is the only thing that it can go on to apply.
pub struct PlannedRun {
    pub(in crate::run) run: Run,
    pub(in crate::run) draft: Draft,
    pub(in crate::run) about: About,
}

pub(in crate::run) struct About {
    pub destroy: bool,
    pub targeted: bool,
    /// The id that it was saved under, if it was.
    pub id: Option<String>,
    /// Whether [`ReviewedRun::check`] has passed.
    is_checked: bool,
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
    pub(in crate::run) run: Run,
    pub(in crate::run) approved: Approved,
    pub(in crate::run) about: About,
}

impl PlannedRun {
    pub(in crate::run) fn of(run: Run, draft: Draft, destroy: bool, targeted: bool) -> Self {
        let mut plan = draft.raw.summary(&run.cli.reporter.secrets);
        plan.assumed_inputs = inputs::assumed(&run.missing_inputs);
        plan.has_changes = draft.has_changes();
        // A rescued state has them, and the run has said what to do with that.
        let journal = Journal::read(&run.cli.work_dir)
            .ok()
            .filter(|_| run.cli.work_dir.rescued_states().is_empty());
        if let Some(doubt) =
            journal.and_then(|mut journal| journal.doubt(run.workspace(), &draft.raw))
        {
            run.cli
                .reporter
                .warn(doubt.to_string(), doubt.help().map(str::to_owned));
        }
        Self {
            run,
            draft,
            about: About {
                destroy,
                targeted,
                id: None,
                is_checked: false,
                plan,
            },
        }
    }

    /// The outputs that an apply would change; `None` if a step may make any of them from those.
    pub(crate) fn changed_outputs(&self) -> Option<BTreeSet<String>> {
        let changed = self.draft.raw.changed_outputs();
        let mut steps = self.run.steps.of(StepKind::Outputs).into_iter();
        let is_reshaped =
            steps.any(|loaded| !matches!(loaded.spec.source, StepSource::Builtin("export", _)));
        (changed.is_empty() || !is_reshaped).then_some(changed)
    }

    pub(crate) fn reads_remote_state(&self) -> bool {
        self.draft.raw.reads_remote_state()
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
        Ok(ReviewedRun {
            run,
            approved,
            about,
        })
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

    /// Fails if [`apply`](Self::apply) would refuse the plan, as it does while a live stack has inputs
    /// from one that is to be destroyed. Call it before you ask a person.
    #[instrument(skip_all, parent = &self.run.span)]
    pub async fn check(&mut self) -> Result<()> {
        let Self {
            run,
            approved,
            about,
        } = self;
        let reporter = run.cli.reporter.clone();
        let checking = async {
            run.journal_for(approved.draft())?;
            // The plain CLI, too, applies a saved plan as it is.
            if about.id.is_none() {
                intent::check_apply_flags(about.destroy)?;
            }
            // A run of many stacks has checked them together.
            if about.destroy && about.plan.has_changes && run.options.output_cache.is_none() {
                run.require_unneeded().await?;
            }
            Ok(())
        };
        reporter.clean(checking.await)?;
        about.is_checked = true;
        Ok(())
    }

    /// Applies the plan, and returns what the `outputs` steps leave. After a destroy of everything
    /// they are not called, and the files that they wrote are removed.
    #[instrument(skip_all, parent = &self.run.span)]
    pub async fn apply(mut self) -> Result<Outputs> {
        if !self.about.is_checked {
            self.check().await?;
        }
        let Self {
            mut run,
            approved,
            about:
                About {
                    destroy,
                    targeted,
                    id,
                    ..
                },
        } = self;
        let (reporter, loses_marks) =
            (run.cli.reporter.clone(), approved.draft().raw.loses_marks());
        let printed = reporter.clean(run.apply_approved(approved).await)?;
        let outputs = async {
            id.iter()
                .try_for_each(|id| disk::remove(&crate::plan::kept_in(&run.stack).join(id)))?;
            if destroy && !targeted {
                return run
                    .generated
                    .remove_unclaimed(StepKind::Outputs)
                    .map(|()| Outputs::new());
            }
            // Where marks may have been lost, only the state can tell which outputs hold secrets.
            run.outputs_after_apply(printed.filter(|_| !targeted && !loses_marks))
                .await
        };
        reporter.clean(outputs.await.map_err(|error| {
            error.reword(ErrorKind::OutputsAfterApply, |cause| {
                format!("the plan was applied, but {cause}")
            })
        }))
    }
}
