//! The apply stage, for every front.

mod again;
pub(super) mod command;
mod dependants;
mod ending;
mod journal;
mod shared_state;

pub(crate) use dependants::{DestroyCheck, DestroyedStack};
use ending::Ending;
pub(crate) use journal::Journal;

use super::prepare::inputs;
use super::review::Approved;
use super::{Draft, intent};
use crate::os::disk;
use crate::report::Result;
use crate::terraform::StateOutputs;
use crate::{
    Action, Error, ErrorKind, Event, Operation, Outputs, Plan, ReviewedRun, Run, StepKind,
};

/// How many resources are given their marks one by one, where they cannot be together.
const MAX_SINGLY_MARKED: usize = 10;

impl ReviewedRun {
    /// Fails if [`apply`](Self::apply) would refuse the plan, as it does while a live stack has inputs
    /// from one that is to be destroyed. Call it before you ask a person.
    #[tracing::instrument(skip_all, parent = &self.run.span)]
    pub async fn check(&mut self) -> Result<()> {
        let checked = Box::pin(self.check_applicable()).await;
        self.run.unless_failed(checked).await?;
        self.facts.is_checked = true;
        Ok(())
    }

    /// Applies the plan, and returns what the `outputs` steps leave. After a destroy of everything
    /// they are not called, and the files that they wrote are removed.
    pub async fn apply(self) -> Result<Outputs> {
        Ok(self.apply_telling_plan().await?.0)
    }

    /// As [`apply`](Self::apply). Also returns the plan that was applied, which may have taken a stale one's place.
    #[tracing::instrument(name = "apply", skip_all, parent = &self.run.span)]
    pub(crate) async fn apply_telling_plan(mut self) -> Result<(Outputs, Plan)> {
        self.run.go_on_to(Operation::applying(self.facts.destroy));
        if !self.facts.is_checked {
            self.check().await?;
        }
        let Self {
            mut run,
            approved,
            mut facts,
        } = self;
        let loses_marks = approved.draft().raw.loses_marks();

        let printed = run
            .unless_failed(Box::pin(run.apply_to_end(approved, &mut facts)).await)
            .await?;

        let outputs = async {
            if let Some(id) = &facts.id {
                disk::remove(&crate::plan::saved_plans_dir(&run.dirs).join(id))?;
            }
            if facts.destroy && !facts.targeted {
                run.generated.remove_unclaimed(StepKind::Outputs)?;
                return Ok(Outputs::new());
            }
            // Where marks may have been lost, only the state can tell which outputs hold secrets.
            run.outputs_after_apply(printed.filter(|_| !facts.targeted && !loses_marks))
                .await
        };
        let outputs = Box::pin(outputs).await.map_err(|error| {
            error.reword(ErrorKind::OutputsAfterApply, |cause| {
                format!("the plan was applied, but {cause}")
            })
        });
        Ok((run.conclude_with(outputs).await?, facts.plan))
    }

    async fn check_applicable(&mut self) -> Result<()> {
        let Self {
            run,
            approved,
            facts,
        } = self;
        run.require_none_stored().await?;
        run.journal_for(approved.draft())?;
        if let Some(bound) = facts.bound.as_ref().filter(|_| run.replans) {
            again::require_within(bound, &approved.draft().raw, &facts.plan)?;
        }

        // The plain CLI, too, applies a saved plan as it is.
        if facts.id.is_none() {
            intent::check_apply_flags(&run.runtime.host, facts.destroy)?;
        }

        // A run of many stacks has checked them together.
        if run.options.is_one_of_many() {
            return Ok(());
        }
        let mut actions = facts.plan.changes.iter().map(|change| change.action);
        if actions.any(|action| matches!(action, Action::Delete | Action::Replace | Action::Forget))
        {
            run.require_own_state().await?;
        }
        if facts.destroy && facts.plan.has_changes {
            run.require_unneeded().await?;
        }
        Ok(())
    }
}

impl Run {
    /// Fails if `draft` must not be applied. Returns the journal as it should stand during the apply.
    pub(crate) fn journal_for(&self, draft: &Draft) -> Result<Journal> {
        inputs::require_real(&self.missing_inputs, "nothing was applied")?;
        if self.loses_state {
            return Err(
                Error::invalid("the state would be lost with the archive's directory")
                    .with_help("give the stack a backend, or a `state_dir`"),
            );
        }
        self.cli.work_dir.require_no_rescued_state()?;
        let mut journal = Journal::read(&self.cli.work_dir)?;
        journal.begin(self.workspace(), &draft.raw)?;
        Ok(journal)
    }

    /// Returns the new outputs if the CLI printed all of them.
    pub(in crate::run) async fn apply_approved(
        &self,
        approved: Approved,
    ) -> Result<Option<StateOutputs>> {
        let marks_owed = approved.draft().marks_owed.clone();
        let Ending {
            mut outputs,
            diagnostics,
            ..
        } = self.apply_journaled(approved).await?;

        // A mark can reach an output through a value that the plan did not know.
        let failed_on_marks = outputs.is_err()
            && !self.unmarked_variables.is_empty()
            && diagnostics.are_only_of_unmarked_outputs();
        if failed_on_marks && self.apply_marks(&[]).await {
            outputs = Ok(None);
        } else {
            diagnostics.report(&self.cli.reporter);
        }
        let mut outputs = outputs?;

        if !marks_owed.is_empty() {
            outputs = None;
            // Marks that are left over are owed again by the next plan.
            if !self.apply_marks(&marks_owed).await && marks_owed.len() > 1 {
                for target in marks_owed.chunks(1).take(MAX_SINGLY_MARKED) {
                    self.apply_marks(target).await;
                }
            }
        }
        self.cli.reporter.emit(Event::Applied);
        self.note(|notice| notice.is_applied = true);
        Ok(outputs)
    }

    /// Changes no resource, and returns whether it has brought the marks into the state.
    async fn apply_marks(&self, targets: &[String]) -> bool {
        let applying = async {
            let Some(draft) = self.draft_of_marks(targets).await? else {
                return Ok(false);
            };
            self.apply_journaled(self.approve(draft).await?)
                .await?
                .outputs
                .map(|_| true)
        };
        applying.await.unwrap_or(false)
    }

    /// Runs the CLI's `apply`, and writes the journal before and after it.
    async fn apply_journaled(&self, approved: Approved) -> Result<Ending> {
        self.require_none_stored().await?;
        let mut journal = self.journal_for(approved.draft())?;
        let raw = &approved.draft().raw;
        journal.save()?;
        self.dirs.records.leave_pointer();

        let reserved = self.reserve_state_files(raw.has_marks()).await;
        let ending = command::apply(&self.cli, &approved, journal.path_while_applying()).await;
        drop(reserved);

        journal.end(
            self.workspace(),
            raw.keeps_a_resource(),
            ending.as_ref().ok(),
        );
        // If this save fails, the journal that stays on the disk only says that more may exist.
        let _ = journal.save();
        self.guard_state_files().await;
        let mut ending = ending?;
        ending.outputs = self.storing_rescued(ending.outputs).await;
        Ok(ending)
    }
}
