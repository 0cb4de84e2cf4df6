//! The plan stage.

mod draft;
mod marking;

use std::collections::BTreeSet;

pub(crate) use draft::Draft;
use tracing::instrument;

use super::prepare::inputs;
use super::{Journal, intent};
use crate::config::StepSource;
use crate::report::Result;
use crate::{Plan, PlanOptions, Run, StepKind, WithoutState};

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
}

impl Run {
    /// Works out what an apply would change.
    #[instrument(skip_all, parent = &self.span)]
    pub async fn plan(mut self, options: &PlanOptions) -> Result<PlannedRun> {
        let drafting = async {
            if options.destroy {
                self.cli.require_workspace().await?;
                self.accept_stand_ins_for_destroy();
            }
            intent::check_plan_flags(&self.runtime.host, &self.stack, options)?;
            self.draft(options).await
        };
        let draft = drafting.await;
        let draft = self.cli.reporter.clean(draft)?;
        Ok(PlannedRun::new(
            self,
            draft,
            options.destroy,
            !options.targets.is_empty(),
        ))
    }

    /// Plans only to look: at [`Plan::drift`], and at what an apply would change.
    pub async fn drift(self, options: &PlanOptions) -> Result<Plan> {
        self.cli
            .reporter
            .clean(self.cli.require_workspace().await)?;
        let PlannedRun { run, draft, facts } = self.plan(options).await?;

        // Reading the schemas of a large provider takes seconds, so it is done only if they matter.
        let mut plan = facts.plan;
        if plan.has_doubtful_drift {
            let reporter = &run.cli.reporter;
            let schemas = reporter.clean(run.cli.schemas().await)?;
            draft
                .raw
                .settle_drift(&mut plan, &reporter.secrets, &schemas)?;
        }
        Ok(plan)
    }

    /// A destroy creates and updates nothing, so no stand-in can reach a resource.
    pub(in crate::run) fn accept_stand_ins_for_destroy(&mut self) {
        if self.options.without_state == WithoutState::Destroy {
            self.missing_inputs.clear();
        }
    }
}

impl PlannedRun {
    pub(in crate::run) fn new(run: Run, draft: Draft, destroy: bool, targeted: bool) -> Self {
        let mut plan = draft
            .raw
            .summary(&run.cli.reporter.secrets, &draft.warnings);
        plan.assumed_inputs = inputs::assumed(&run.missing_inputs);
        plan.has_changes = draft.has_changes();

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
        let mut steps = self.run.steps.of_kind(StepKind::Outputs).into_iter();
        let is_reshaped =
            steps.any(|loaded| !matches!(loaded.spec.source, StepSource::Builtin("export", _)));
        (changed.is_empty() || !is_reshaped).then_some(changed)
    }

    pub(crate) fn reads_remote_state(&self) -> bool {
        self.draft.raw.reads_remote_state()
    }

    /// What an apply would do.
    pub fn plan(&self) -> &Plan {
        &self.facts.plan
    }
}
