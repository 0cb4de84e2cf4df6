//! The commands that make, read and apply plans.

use anyhow::Result;
use tfbox::{
    ErrorKind, Inspection, Operation, PlanFile, PlanOptions, PlannedRun, Review, ReviewedRun,
    Stack, WithoutState, printable,
};

use crate::exit::Exit;
use crate::flags::{ApplyFlags, InspectFlags, KeyFlag, Layout, PlanFlags, RunFlags, SaveFlags};
use crate::report::{Closing, ReviewJson};
use crate::session::Session;
use crate::view::outputs::as_json;
use crate::{streams, view};

impl Session<'_> {
    /// Plans, reviews and saves the plan. Returns whether there are changes.
    pub async fn plan(
        &self,
        flags: &PlanFlags,
        destroy: bool,
        save: &SaveFlags,
        layout: Layout,
    ) -> Result<bool> {
        let identity_flag = if save.encrypt_to.is_empty() {
            ""
        } else {
            " --identity FILE"
        };
        let save = save.options()?;
        let without_state = if destroy {
            WithoutState::Destroy
        } else {
            WithoutState::Defaults
        };

        let run = self
            .start(Operation::Plan, &flags.run, without_state)
            .await?;
        let planned = self.show_failure(run.plan(&flags.options(destroy)).await, layout)?;
        let reviewed = self.show_and_review(planned, layout).await?;

        let has_changes = reviewed.plan().has_changes;
        if (has_changes && reviewed.plan().assumed_inputs.is_empty()) || save.out.is_some() {
            match reviewed.save(&save).await {
                Ok(saved) => {
                    let name = save
                        .out
                        .as_ref()
                        .map_or(saved.id.clone(), |out| out.display().to_string());
                    let location = &self.location_flags;
                    let workspace = flags
                        .run
                        .options()?
                        .workspace
                        .map(|workspace| format!(" --workspace {workspace}"))
                        .unwrap_or_default();
                    let hint = format!(
                        "Saved. To apply exactly this plan: tfbox{location} apply {name}{workspace}{identity_flag}\n"
                    );
                    self.report
                        .aside(&Closing::Saved(&saved), &printable(&hint));
                }
                // Nobody asked for a file, so the plan has done its job.
                Err(error) if save.out.is_none() && *error.kind() == ErrorKind::Invalid => {
                    self.report.warn(&error.to_string(), error.help())
                }
                Err(error) => {
                    reviewed.finish(Some(&error)).await;
                    return Err(error.into());
                }
            }
        }
        reviewed.finish(None).await;
        Ok(has_changes)
    }

    pub async fn apply(&self, flags: &ApplyFlags, destroy: bool) -> Result<()> {
        self.require_someone(flags.auto_approve)?;
        let mut options = flags.options()?;
        let (operation, without_state) = if destroy {
            (Operation::Destroy, WithoutState::Destroy)
        } else {
            (Operation::Apply, WithoutState::Refuse)
        };
        options.context.operation = Some(operation);
        options.without_state = without_state;

        let run = self
            .runtime()?
            .start(&self.stack()?.open()?, &options, self.control)
            .await?;
        let planned = run.plan(&flags.planning.options(destroy)).await;
        let planned = self.show_failure(planned, flags.format)?;
        let mut reviewed = self.show_and_review(planned, flags.format).await?;
        reviewed.check().await?;

        if !flags.auto_approve {
            let confirming =
                self.confirm(reviewed.plan(), reviewed.review(), destroy, flags.format);
            if let Err(error) = confirming.await {
                reviewed.finish(None).await;
                return Err(error);
            }
        }
        self.apply_reviewed(reviewed, flags.format).await
    }

    pub async fn apply_saved(&self, name: &str, key: &KeyFlag, flags: &ApplyFlags) -> Result<()> {
        let (stack, file) = self.open_plan(name, key)?;
        let planned = self
            .runtime()?
            .resume(&stack, &file, &flags.options()?, self.control)
            .await?;
        if !flags.format.is_markdown() && !self.report.is_json() {
            streams::stderr(&view::plan::warnings(planned.plan()));
        }
        let reviewed = self.show_and_review(planned, flags.format).await?;
        self.apply_reviewed(reviewed, flags.format).await
    }

    pub async fn drift(
        &self,
        targets: Vec<String>,
        flags: &RunFlags,
        layout: Layout,
    ) -> Result<Exit> {
        let mut options = PlanOptions::default();
        options.targets = targets;
        let run = self
            .start(Operation::Drift, flags, WithoutState::Refuse)
            .await?;
        let plan = self.show_failure(run.drift(&options).await, layout)?;

        if layout.is_markdown() {
            self.print_markdown(&plan, &Review::default(), layout);
        } else {
            self.report
                .result(&Closing::Plan { plan: &plan }, || view::plan::drift(&plan));
        }
        Ok(if plan.in_sync {
            Exit::Done
        } else {
            Exit::ChangesFound
        })
    }

    pub async fn show(&self, flags: &InspectFlags) -> Result<()> {
        let inspection = self.inspect(flags).await?;
        let plan = inspection.plan();
        if !flags.format.is_markdown() {
            self.report.result(&plan, || {
                view::plan::warnings(&plan) + &view::plan::describe(&plan)
            });
        } else if plan.errored {
            self.print_markdown(&plan, &Review::default(), flags.format);
        } else {
            self.print_markdown(&plan, &inspection.review().await?, flags.format);
        }
        Ok(inspection.require_success()?)
    }

    pub async fn review(&self, flags: &InspectFlags) -> Result<Exit> {
        let inspection = self.inspect(flags).await?;
        let review = inspection.review().await?;
        if review.steps.is_empty() {
            self.report.warn(
                "the stack has no review step, so nothing judged the plan",
                None,
            );
        }

        if flags.format.is_markdown() {
            self.print_markdown(&inspection.plan(), &review, flags.format);
        } else {
            self.report.result(&ReviewJson::new(&review), || {
                view::review::describe(&review)
                    .trim_start_matches('\n')
                    .to_owned()
            });
        }
        Ok(if review.is_denied() {
            Exit::Denied
        } else {
            Exit::Done
        })
    }

    async fn show_and_review(&self, planned: PlannedRun, layout: Layout) -> Result<ReviewedRun> {
        let kept = self.show_plan(planned.plan(), layout);
        self.show_review(planned.review().await, ReviewedRun::review, kept)
    }

    async fn apply_reviewed(&self, reviewed: ReviewedRun, layout: Layout) -> Result<()> {
        let summary = view::plan::applied(reviewed.plan());
        let outputs = self.show_failure(reviewed.apply().await, layout)?;
        let closing = Closing::Outputs {
            outputs: as_json(&outputs, false),
        };
        self.report
            .result(&closing, || summary + &view::outputs::section(&outputs));
        Ok(())
    }

    async fn inspect(&self, flags: &InspectFlags) -> Result<Inspection> {
        let (stack, file) = self.open_plan(&flags.plan, &flags.key)?;
        Ok(self
            .runtime()?
            .inspect(&stack, &file, &flags.steps.options()?, self.control)
            .await?)
    }

    fn open_plan(&self, name: &str, key: &KeyFlag) -> Result<(Stack, PlanFile)> {
        let stack = self.stack()?.open()?;
        let file = PlanFile::open(&stack, name, key.keys(stack.dir())?.as_deref())?;
        Ok((stack, file))
    }
}
