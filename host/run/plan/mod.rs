//! The plan stage.

mod draft;
mod marking;

use std::collections::BTreeSet;

pub(crate) use draft::Draft;
use std::sync::Arc;

use tracing::instrument;

use super::prepare::inputs;
use super::{Journal, intent};
use crate::config::StepSource;
use crate::plan::RawPlan;
use crate::report::Result;
use crate::{Operation, Plan, PlanOptions, Run, StepKind, WithoutState};

/// A run with a plan, which is the only thing that it can go on to apply.
pub struct PlannedRun {
    pub(in crate::run) run: Run,
    pub(in crate::run) draft: Draft,
    pub(in crate::run) facts: PlanFacts,
}

/// What is known of a plan besides its content.
pub(in crate::run) struct PlanFacts {
    pub destroy: bool,
    pub targeted: bool,
    /// The id that it was saved under, if it was.
    pub id: Option<String>,
    /// Whether [`ReviewedRun::check`] has passed.
    pub is_checked: bool,
    pub plan: Plan,
    /// How to make it again.
    pub options: PlanOptions,
    /// The plan that was approved, if a new one may stand in for it.
    pub bound: Option<Arc<RawPlan>>,
}

impl Run {
    /// Works out what an apply would change.
    #[instrument(skip_all, parent = &self.span)]
    pub async fn plan(mut self, options: &PlanOptions) -> Result<PlannedRun> {
        if !self.operation().is_some_and(Operation::is_announced) {
            self.begin(Operation::Plan);
        }
        let drafting = async {
            if options.destroy {
                self.cli.require_workspace().await?;
                self.accept_stand_ins_for_destroy();
            }
            intent::check_plan_flags(&self.runtime.host, &self.stack, options)?;
            self.draft(options).await
        };
        let draft = Box::pin(drafting).await;
        let draft = self.unless_failed(draft).await?;
        if self.operation() == Some(Operation::Plan) {
            self.rest();
        }
        Ok(PlannedRun::new(
            self,
            draft,
            options.clone(),
            !options.targets.is_empty(),
        ))
    }

    /// Plans only to look: at [`Plan::drift`], and at what an apply would change.
    pub async fn drift(mut self, options: &PlanOptions) -> Result<Plan> {
        self.begin(Operation::Drift);
        self.unless_failed(self.cli.require_workspace().await)
            .await?;
        let PlannedRun { run, draft, facts } = self.plan(options).await?;

        let mut plan = facts.plan;
        let settled = run.settle_drift(&draft, &mut plan).await;
        run.note(|notice| notice.plan = Some(plan.clone()));
        run.conclude_with(settled).await.map(|()| plan)
    }

    /// Reading the schemas of a large provider takes seconds, so it is done only if they matter.
    async fn settle_drift(&self, draft: &Draft, plan: &mut Plan) -> Result<()> {
        if !plan.has_doubtful_drift {
            return Ok(());
        }
        let schemas = self.cli.schemas().await?;
        draft
            .raw
            .settle_drift(plan, &self.cli.reporter.secrets, &schemas)
    }

    /// The plan as people and `notify` steps read it.
    pub(in crate::run) fn summarize(&self, draft: &Draft) -> Plan {
        let mut plan = draft
            .raw
            .summary(&self.cli.reporter.secrets, &draft.warnings);
        plan.assumed_inputs = inputs::assumed(&self.missing_inputs);
        plan.has_changes = draft.has_changes();
        plan
    }

    /// A destroy creates and updates nothing, so no stand-in can reach a resource.
    pub(in crate::run) fn accept_stand_ins_for_destroy(&mut self) {
        if self.options.without_state == WithoutState::Destroy {
            self.missing_inputs.clear();
        }
    }
}

impl PlannedRun {
    pub(in crate::run) fn new(
        run: Run,
        draft: Draft,
        options: PlanOptions,
        targeted: bool,
    ) -> Self {
        let plan = run.summarize(&draft);
        run.note(|notice| notice.plan = Some(plan.clone()));

        // A rescued state has the resources in doubt, and the run has said what to do with it.
        if let Ok(mut journal) = Journal::read(&run.cli.work_dir)
            && run.cli.work_dir.rescued_states().is_empty()
            && let Some(doubt) = journal.doubt(run.workspace(), &draft.raw)
        {
            run.cli
                .reporter
                .warn(doubt.to_string(), doubt.help().map(str::to_owned));
        }

        Self {
            run,
            draft,
            facts: PlanFacts {
                destroy: options.destroy,
                options,
                bound: None,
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
        let mut steps = self.run.steps.of_kind(StepKind::Outputs).into_iter();
        let is_reshaped =
            steps.any(|loaded| !matches!(loaded.spec.source, StepSource::Builtin("export", _)));
        (changed.is_empty() || !is_reshaped).then_some(changed)
    }

    /// Says which inputs an apply of other stacks is about to change.
    pub(crate) fn await_inputs(&mut self, names: Vec<String>) {
        self.facts.plan.pending_inputs = names;
        self.run
            .note(|notice| notice.plan = Some(self.facts.plan.clone()));
    }

    pub(crate) fn reads_remote_state(&self) -> bool {
        self.draft.raw.reads_remote_state()
    }

    /// What an apply would do.
    pub fn plan(&self) -> &Plan {
        &self.facts.plan
    }
}
