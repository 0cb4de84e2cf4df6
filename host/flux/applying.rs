//! The calls that apply. Every change goes through [`Session::carry_out`].

use std::num::NonZeroU32;

use serde_json::json;

use super::instance::PLAN_FILE;
use super::runner::{Runner, Session};
use super::status::{self, Reply};
use super::{journal, rescue, wire};
use crate::config::policy_denied;
use crate::report::Result;
use crate::run::Draft;
use crate::{ErrorKind, Operation, PlanOptions};

impl Runner {
    pub async fn apply(&mut self, request: wire::Apply) -> Reply<wire::Text> {
        let mut session = self.session(&request.instance)?;
        let parallelism = u32::try_from(request.parallelism).ok();
        let run = session.instance.run_mut()?;
        run.set_shared_flags(None, parallelism.and_then(NonZeroU32::new));

        // For a deletion with no plan file, the controller sends this call and not `Destroy`.
        let options = PlanOptions {
            destroy: session.instance.resource.is_being_destroyed(),
            targets: request.targets,
            ..PlanOptions::default()
        };
        let file = Some(&*request.plan).filter(|name| !name.is_empty());
        if let Some(name) = file {
            session.instance.draft(name).await?;
        }
        session.carry_out("Apply", file, &options).await
    }

    pub async fn destroy(&mut self, request: wire::Destroy) -> Reply<wire::Text> {
        let mut session = self.session(&request.instance)?;
        session.instance.run_mut()?.set_shared_flags(None, None);
        let options = PlanOptions {
            destroy: true,
            targets: request.targets,
            ..PlanOptions::default()
        };
        session.carry_out("Destroy", None, &options).await
    }
}

impl Session<'_> {
    /// Reviews and applies the plan in `file`, or else one that is made as `options` say.
    async fn carry_out(
        &mut self,
        rpc: &str,
        file: Option<&str>,
        options: &PlanOptions,
    ) -> Reply<wire::Text> {
        let run = self.instance.run_mut()?;
        run.begin(Operation::applying(options.destroy));
        self.require_no_rescued_state().await?;

        // The controller deletes such a pod once it has its answers, and the CLI would die with it.
        let (unsaved, mut hold) = (self.unsaved, None);
        if self.instance.resource.spec.always_cleanup_runner_pod {
            hold = Some(unsaved.lock().await);
        }

        let draft = match file {
            Some(name) => self.plan_in(name, options).await.map(Some),
            None => self.plan_for(options).await,
        };
        let mut applied = match draft {
            Ok(Some(draft)) => self.apply_draft(draft).await,
            Ok(None) => self.instance.run()?.apply_remotely(options).await,
            Err(error) => Err(error),
        };
        if let Err(error) = &applied
            && let ErrorKind::StateNotSaved { rescued } = error.kind()
        {
            if hold.is_none() {
                hold = Some(unsaved.lock().await);
            }
            applied = Err(rescue::keep(self.cluster, self.source, rescued, error).await);
        }
        drop(hold);

        match self.instance.run()?.conclude_with(applied).await {
            Ok(()) => Ok(wire::Text::ok()),
            Err(error) => Err(status::command_failure(rpc, self.instance.version, error)),
        }
    }

    /// Takes the plan in the file `name`. One from a Secret carries code, variables and a backend that
    /// a policy has not seen, so under one the checked source is planned again, and must do just the same.
    async fn plan_in(&mut self, name: &str, options: &PlanOptions) -> Result<Draft> {
        let draft = self.instance.draft(name).await?;
        let held = self.instance.plans.remove(name);
        if held.is_some_and(|held| held.made_with.is_some()) || !self.policy.binds_module() {
            return Ok(draft);
        }

        let fresh = self.instance.run()?.draft(options).await?;
        if !fresh.does_the_same_as(&draft) {
            let denial = policy_denied("a stored plan that the source no longer gives");
            return Err(denial.with_help("plan again"));
        }
        Ok(fresh)
    }

    /// Takes the plan that this reconciliation has made without a file, or makes one. `None` leaves the
    /// planning to the service that runs the CLI.
    async fn plan_for(&mut self, options: &PlanOptions) -> Result<Option<Draft>> {
        let is_same =
            |made: &PlanOptions| made.destroy == options.destroy && made.targets == options.targets;
        let held = self.instance.plans.remove(PLAN_FILE);
        let own = held.filter(|held| held.made_with.as_ref().is_some_and(is_same));

        let run = self.instance.run()?;
        let draft = match own.and_then(|held| held.draft) {
            Some(draft) => draft,
            None if self.instance.needs_no_saved_plan()? => return Ok(None),
            None => run.draft(options).await?,
        };
        if let Some(id) = self.instance.pending_id.clone() {
            self.require_approved(&id, &draft, true).await?;
        }
        Ok(Some(draft))
    }

    async fn apply_draft(&self, draft: Draft) -> Result<()> {
        let run = self.instance.run()?;
        run.note_plan(&draft);
        if self.logs_plans {
            (self.log)(json!({ "type": "plan", "text": run.plan_text(&draft).await? }));
        }
        match journal::apply(self.cluster, self.source, run, draft.clone()).await {
            Ok(()) => Ok(()),
            Err(error) => Err(self.show_if_denied(&draft, error).await),
        }
    }
}
