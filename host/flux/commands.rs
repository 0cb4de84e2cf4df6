//! The calls that plan and apply. Every change goes through [`Session::carry_out`].

use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::instance::{HeldPlan, Instance, PLAN_FILE};
use super::runner::{Runner, Session};
use super::source::Source;
use super::status::{self, Reply, unknown, within};
use super::{journal, rescue, wire};
use crate::config::policy_denied;
use crate::report::Result;
use crate::run::Draft;
use crate::{BackendChange, Error, ErrorKind, Operation, PlanOptions, Run, RunOptions};

impl Runner {
    pub async fn init(&mut self, request: wire::Init) -> Reply<wire::Text> {
        let mut session = self.session(&request.instance)?;
        // A forced copy would put a state file in the source over the real state, which no review
        // sees.
        let copies = request.force_copy && !session.policy.binds_module();
        let backend_change = if copies {
            BackendChange::ForceCopy
        } else {
            BackendChange::Refuse
        };

        session.instance.init = Some(RunOptions {
            upgrade: request.upgrade,
            backend_change,
            ..RunOptions::default()
        });
        session.start().await.map(|()| wire::Text::ok())
    }

    pub async fn select_workspace(&mut self, request: wire::Text) -> Reply<wire::Text> {
        let Session { instance, .. } = self.session(&request.text)?;
        let name = instance.resource.workspace().to_owned();
        if name != "default" {
            let selected = instance.initialised()?.select_workspace(&name).await;
            selected.map_err(|error| {
                within(&format!("failed to select workspace {name}"), &error.into())
            })?;
            instance.has_workspace = true;
        }
        Ok(wire::Text::ok())
    }

    pub async fn plan(&mut self, request: wire::Plan) -> Reply<wire::Planned> {
        let wire::Plan {
            instance,
            out,
            refresh,
            destroy,
            targets,
            lock_timeout,
            source_root,
        } = request;

        let session = self.session(&instance)?;
        session.check_var_files(&source_root)?;
        let Session {
            source, instance, ..
        } = session;
        if out.contains('/') || out.starts_with(['-', '.']) {
            return Err(unknown(format!(
                "`{out}` is not a plain name for a plan's file"
            )));
        }

        let timeout = if lock_timeout.is_empty() {
            None
        } else {
            let parsed = humantime::parse_duration(&lock_timeout);
            Some(parsed.map_err(|_| unknown(format!("`{lock_timeout}` is not a duration")))?)
        };
        let plan_spec = instance.resource.spec.plan.as_ref();
        let lock = Some(plan_spec.and_then(|spec| spec.lock).unwrap_or(true));
        let options = PlanOptions {
            destroy,
            targets,
            no_refresh: !refresh,
            lock,
            ..PlanOptions::default()
        };
        instance.plan(source, out, &options, timeout).await
    }

    pub async fn show_plan_text(&mut self, request: wire::ShowPlan) -> Reply<wire::Text> {
        self.session(&request.instance)?
            .plan_text(&request.filename)
            .await
            .map(wire::Text::new)
    }

    pub async fn show_plan_json(&mut self, request: wire::ShowPlan) -> Reply<wire::Data> {
        Ok(wire::Data {
            data: self
                .session(&request.instance)?
                .plan_json(&request.filename)
                .await?,
        })
    }

    pub async fn apply(&mut self, request: wire::Apply) -> Reply<wire::Text> {
        let wire::Apply {
            instance,
            plan,
            targets,
            parallelism,
        } = request;

        let log = self.logs_plans.then(|| self.log.clone());
        let mut session = self.session(&instance)?;
        if let Some(log) = log {
            let text = session
                .plan_text(if plan.is_empty() { PLAN_FILE } else { &plan })
                .await?;
            log(json!({ "type": "plan", "text": text }));
        }

        let parallelism = u32::try_from(parallelism).ok().and_then(NonZeroU32::new);
        session.instance.run()?.set_shared_flags(None, parallelism);
        let mut options = PlanOptions {
            targets,
            ..PlanOptions::default()
        };
        let mut held = None;
        if !plan.is_empty() {
            session.instance.draft(&plan).await?;
            held = session.instance.plans.remove(&plan);
            options.destroy = session.instance.resource.is_being_destroyed();
        }

        session.carry_out("Apply", held, &options).await
    }

    pub async fn destroy(
        &mut self,
        wire::Destroy { instance, targets }: wire::Destroy,
    ) -> Reply<wire::Text> {
        let mut session = self.session(&instance)?;
        session.instance.run()?.set_shared_flags(None, None);
        let options = PlanOptions {
            destroy: true,
            targets,
            ..PlanOptions::default()
        };
        session.carry_out("Destroy", None, &options).await
    }

    pub async fn force_unlock(
        &mut self,
        wire::Text { text: id }: wire::Text,
    ) -> Reply<wire::Flagged> {
        self.current()?.instance.run()?.force_unlock(&id).await?;
        Ok(wire::Flagged::new(
            format!("Successfully unlocked state with lock identifier: {id}"),
            true,
        ))
    }
}

impl Instance {
    /// Plans, and holds the plan under the file name `out` unless that is empty.
    async fn plan(
        &mut self,
        source: &mut Source,
        out: String,
        options: &PlanOptions,
        lock_timeout: Option<Duration>,
    ) -> Reply<wire::Planned> {
        let version = self.version;
        let failed = |error| status::command_failure("Plan", version, error);
        let planned = |drifted, plan_created| wire::Planned {
            drifted,
            plan_created,
            message: "ok".to_owned(),
            lock_id: String::new(),
        };

        self.plans.remove(&out);
        let run = self.run()?;
        run.set_shared_flags(lock_timeout, None);
        // With no file, `planCreated` must be false: the controller would go on to a plain apply
        // even when it means to destroy.
        if out.is_empty() {
            run.begin(Operation::Plan);
            let has_changes = run.conclude_with(run.has_changes(options).await).await;
            return Ok(planned(has_changes.map_err(failed)?, false));
        }

        // A plan that would be denied is not offered for approval. A drift check only looks.
        let is_for_approval = out == PLAN_FILE;
        run.begin(if is_for_approval {
            Operation::Plan
        } else {
            Operation::Drift
        });
        let drafting = async {
            let draft = run.draft(options).await?;
            run.note_plan(&draft);
            if is_for_approval {
                run.check(draft).await
            } else {
                Ok(draft)
            }
        };
        let draft = run.conclude_with(drafting.await).await.map_err(failed)?;

        let reply = planned(draft.has_changes(), has_content(&draft.json));
        let bytes = draft.sealed.bytes()?;
        source.write_plan(&out, &bytes)?;
        self.plans.insert(
            out,
            HeldPlan {
                bytes,
                draft: Some(draft),
                is_own: true,
            },
        );
        Ok(reply)
    }
}

impl Session<'_> {
    /// Reviews and applies `held`, or else a new plan. `options` say how either is made.
    async fn carry_out(
        &mut self,
        rpc: &str,
        held: Option<HeldPlan>,
        options: &PlanOptions,
    ) -> Reply<wire::Text> {
        let version = self.instance.version;
        let binds_module = self.policy.binds_module();
        let run = self.instance.run()?;
        run.begin(Operation::applying(options.destroy));
        run.unless_failed(rescue::require_none(self.cluster, self.source).await)
            .await?;

        let draft = match held {
            Some(HeldPlan {
                draft: Some(draft),
                is_own,
                ..
            }) if is_own || !binds_module => Ok(Some(draft)),
            Some(HeldPlan {
                draft: Some(loaded),
                ..
            }) => plan_anew(run, &loaded, options).await.map(Some),
            Some(HeldPlan { draft: None, .. }) => Err(Error::invalid("the plan has not been read")),
            None if run.applies_remotely() => Ok(None),
            None => run.draft(options).await.map(Some),
        };

        let mut applied = match draft {
            Ok(Some(draft)) => {
                run.note_plan(&draft);
                journal::apply(self.cluster, self.source, run, draft).await
            }
            Ok(None) => run.apply_remotely(options).await,
            Err(error) => Err(error),
        };
        if let Err(ErrorKind::StateNotSaved { rescued }) = applied.as_ref().map_err(Error::kind) {
            applied = Err(rescue::keep(self.cluster, self.source, rescued).await);
        }

        match run.conclude_with(applied).await {
            Ok(()) => Ok(wire::Text::ok()),
            Err(error) => Err(status::command_failure(rpc, version, error)),
        }
    }

    fn check_var_files(&self, root: &str) -> Reply<()> {
        if !root.is_empty() && Path::new(root) != self.source.root() {
            return Err(unknown(format!(
                "`{root}` is not the directory that UploadAndExtract gave"
            )));
        }

        match self.var_files()?.iter().find(|path| !path.is_file()) {
            Some(path) if path.is_dir() => Err(unknown(format!(
                "error running Plan: tfvars file's path is a directory: {}",
                path.display()
            ))),
            Some(path) => Err(unknown(format!(
                "error running plan: tfvars file's path does not exist: {}",
                path.display()
            ))),
            None => Ok(()),
        }
    }
}

/// A plan from a Secret carries code, variables and a backend that the policy has not seen. So the
/// checked source is planned again, and that plan is applied if it does just the same.
async fn plan_anew(run: &Run, loaded: &Draft, options: &PlanOptions) -> Result<Draft> {
    let fresh = run.draft(options).await?;
    if !fresh.does_the_same_as(loaded) {
        return Err(
            policy_denied("a stored plan that the source no longer gives").with_help("plan again"),
        );
    }
    Ok(fresh)
}

/// Whether the plan has anything at all. A plan that destroys an empty state has nothing.
fn has_content(json: &[u8]) -> bool {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Part {
        planned_values: Option<Box<Part>>,
        root_module: Option<Box<Part>>,
        outputs: Option<IgnoredAny>,
        resources: Option<IgnoredAny>,
        resource_changes: Option<IgnoredAny>,
        output_changes: Option<IgnoredAny>,
        prior_state: Option<IgnoredAny>,
    }

    let plan: Part = serde_json::from_slice(json).unwrap_or_default();
    let values = plan.planned_values.unwrap_or_default();
    let resources = values.root_module.and_then(|module| module.resources);
    [
        values.outputs,
        resources,
        plan.resource_changes,
        plan.output_changes,
        plan.prior_state,
    ]
    .iter()
    .any(Option::is_some)
}
