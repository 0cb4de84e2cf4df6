//! A run that someone else's controller drives, call by call.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use super::apply::command;
use super::{Draft, Journal, start};
use crate::control::Reporter;
use crate::report::Result;
use crate::step::through_steps;
use crate::terraform::SharedFlags;
use crate::{Error, Outputs, PlanOptions, Review, Run, RunOptions, Runtime, Stack, StepKind};

impl Runtime {
    /// As [`start`](Self::start), with the secrets that `reporter` knows already. A controller does
    /// not say beforehand what a run is for, but it is always for something that is announced.
    pub(crate) async fn start_reporting(
        &self,
        stack: &Stack,
        options: &RunOptions,
        reporter: &Reporter,
    ) -> Result<Run> {
        let options = &options.with_run_id(&self.host, &reporter.control);
        let started = reporter.clean(start(self, stack, options, None, reporter).await);
        if let Err(error) = &started {
            self.announce_unstarted(stack, options, reporter, Some(error))
                .await;
        }
        started
    }
}

impl Run {
    pub(crate) async fn select_workspace(&self, name: &str) -> Result<()> {
        self.cli.select_workspace(name).await
    }

    /// As [`unlock`](Self::unlock), and the run goes on.
    pub(crate) async fn force_unlock(&self, lock_id: &str) -> Result<()> {
        self.cli.unlock(lock_id).await
    }

    /// What `show -json` prints, with every secret in the clear.
    pub(crate) async fn show_state(&self) -> Result<Vec<u8>> {
        self.cli.show_state().await
    }

    /// What `output -json` prints, with every secret in the clear.
    pub(crate) async fn output_json(&self) -> Result<Vec<u8>> {
        self.cli.output_json().await
    }

    /// Learns the secrets that only the state shows to be in outputs which are not marked.
    pub(crate) async fn learn_secrets_in_outputs(&self) -> Result<()> {
        self.cli.outputs().await.map(drop)
    }

    /// The run's variables as a variables file, with every secret in the clear.
    pub(crate) fn variables_text(&self) -> Result<Vec<u8>> {
        self.cli.variables.text()
    }

    pub(crate) fn journal_path(&self) -> PathBuf {
        Journal::path_in(&self.cli.work_dir.records)
    }

    pub(crate) fn set_shared_flags(
        &mut self,
        lock_timeout: Option<Duration>,
        parallelism: Option<NonZeroU32>,
    ) {
        self.cli.shared_flags = SharedFlags {
            lock_timeout,
            parallelism,
            ..self.cli.shared_flags
        };
    }

    /// Whether the backend is a service that may run the CLI itself.
    pub(crate) fn is_remote(&self) -> bool {
        self.is_remote
    }

    /// Has such a service plan without saving, and returns whether there are changes.
    pub(crate) async fn plan_remotely(&self, options: &PlanOptions) -> Result<bool> {
        let has_changes = self.cli.plan_remotely(options).await?;
        self.note(|notice| notice.has_unseen_changes = has_changes);
        Ok(has_changes)
    }

    /// Makes `draft` the plan that `notify` steps hear of.
    pub(crate) fn note_plan(&self, draft: &Draft) {
        self.note(|notice| {
            let plan = notice.plan.insert(self.summarize(draft));
            // To a controller, drift is whatever an apply would change.
            plan.in_sync = !plan.has_changes;
        });
    }

    /// Fails if a review denies the plan. An apply reviews it again.
    pub(crate) async fn check(&self, draft: Draft) -> Result<Review> {
        Ok(self.approve(draft).await?.review().clone())
    }

    pub(crate) async fn review_and_apply(&self, draft: Draft) -> Result<()> {
        self.apply_approved(self.approve(draft).await?)
            .await
            .map(drop)
    }

    /// A service that runs the CLI may have no plan to hand over. So it is left to plan by itself
    /// if no step would review, and otherwise a failure to save the plan stands.
    pub(crate) fn applies_remotely(&self) -> bool {
        self.is_remote && self.nothing_to_review().is_some()
    }

    /// Plans and applies in one call, for a run that [applies remotely](Self::applies_remotely).
    pub(crate) async fn apply_remotely(&self, options: &PlanOptions) -> Result<()> {
        let unreviewed = self
            .nothing_to_review()
            .ok_or_else(|| Error::invalid("a step must review the plan first"))?;
        command::apply_remotely(&self.cli, unreviewed, options).await?;
        self.note(|notice| notice.is_applied = true);
        Ok(())
    }

    /// The plan as `show` prints it, less the run's secrets and what the plan marks anywhere.
    pub(crate) async fn plan_text(&self, draft: &Draft) -> Result<String> {
        let printed = self.cli.show_text(&draft.sealed).await?;
        let secrets = &self.cli.reporter.secrets;
        Ok(secrets
            .with_texts_of(&draft.raw.marked(secrets))
            .mask(&String::from_utf8_lossy(&printed)))
    }

    /// What the `outputs` steps leave; `None` if there are none.
    pub(crate) async fn reshaped_outputs(&mut self) -> Result<Option<Outputs>> {
        if self.steps.of_kind(StepKind::Outputs).is_empty() {
            return Ok(None);
        }
        let Some(from_state) = self.cli.outputs().await? else {
            return Ok(None);
        };
        through_steps(from_state, &mut self.steps, Some(&mut self.generated))
            .await
            .map(Some)
    }
}
