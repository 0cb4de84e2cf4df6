//! The apply of an approved plan, for every front.

mod dependants;
mod journal;

pub(crate) use dependants::{Destroy, Going};
pub(crate) use journal::Journal;

use super::plan::{Approved, Draft};
use super::prepare::inputs;
use crate::report::Result;
use crate::run::Run;
use crate::terraform::{ApplyOptions, Ending, StateOutputs};
use crate::{Error, Event};

/// How many resources are given their marks one by one, where they cannot be together.
const MAX_SINGLY_MARKED: usize = 10;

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
        } = self.carry_out(approved).await?;

        // A mark can reach an output through a value that the plan did not know.
        let is_ours = outputs.is_err()
            && !self.unmarked_variables.is_empty()
            && diagnostics.are_only_of_unmarked_outputs();
        if is_ours && self.apply_marks(&[]).await {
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
        Ok(outputs)
    }

    /// Changes no resource, and returns whether it has brought the marks into the state.
    async fn apply_marks(&self, targets: &[String]) -> bool {
        let applying = async {
            let Some(draft) = self.draft_of_marks(targets).await? else {
                return Ok(false);
            };
            self.carry_out(self.approve(draft).await?)
                .await?
                .outputs
                .map(|_| true)
        };
        applying.await.unwrap_or(false)
    }

    async fn carry_out(&self, approved: Approved) -> Result<Ending> {
        let mut journal = self.journal_for(approved.draft())?;
        let Draft { sealed, raw, .. } = approved.into_draft();
        journal.save()?;
        self.stack.records.leave_pointer();

        let placeholders = self.reserve_state_files(raw.has_marks()).await;
        let options = ApplyOptions {
            unshown: &raw.remarked,
            journal: journal.path_while_applying(),
        };
        let ending = self.cli.apply(sealed, options).await;
        drop(placeholders);

        journal.end(
            self.workspace(),
            raw.keeps_a_resource(),
            ending.as_ref().ok(),
        );
        // The one that stays on the disk if this fails only says that more may exist.
        let _ = journal.save();
        self.guard_state_files().await;
        ending
    }
}
