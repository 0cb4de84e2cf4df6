//! The calls that make a plan and show it, and the review of one that is to be offered.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::instance::{HeldPlan, PLAN_FILE};
use super::runner::{Runner, Session};
use super::status::{self, Reply, unknown};
use super::{rescue, wire};
use crate::report::Result;
use crate::run::Draft;
use crate::{Operation, PlanOptions};

impl Runner {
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

        let mut session = self.session(&instance)?;
        session.check_var_files(&source_root)?;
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
        let plan_spec = session.instance.resource.spec.plan.as_ref();
        let lock = Some(plan_spec.and_then(|spec| spec.lock).unwrap_or(true));
        let options = PlanOptions {
            destroy,
            targets,
            no_refresh: !refresh,
            lock,
            ..PlanOptions::default()
        };

        let run = session.instance.run_mut()?;
        run.set_shared_flags(timeout, None);
        let is_drift_check = !out.is_empty() && out != PLAN_FILE;
        run.begin(if is_drift_check {
            Operation::Drift
        } else {
            Operation::Plan
        });
        let name = if out.is_empty() { PLAN_FILE } else { &out };
        session.instance.plans.remove(name);
        session.require_no_rescued_state().await?;

        let planned = if out.is_empty() {
            session.plan_without_file(&options).await
        } else {
            session.plan_to(&out, &options).await
        };
        let run = session.instance.run()?;
        let planned = if session.instance.undeclared_plan.is_some() {
            planned
        } else {
            run.conclude_with(planned).await
        };
        planned.map_err(|error| status::command_failure("Plan", session.instance.version, error))
    }

    pub async fn show_plan_text(&mut self, request: wire::ShowPlan) -> Reply<wire::Text> {
        let Session { instance, .. } = self.session(&request.instance)?;
        let draft = instance.draft(&request.filename).await?;
        Ok(wire::Text::new(instance.run()?.plan_text(&draft).await?))
    }

    /// The plan's JSON holds every secret that the plan does.
    pub async fn show_plan_json(&mut self, request: wire::ShowPlan) -> Reply<wire::Data> {
        let Session { instance, .. } = self.session(&request.instance)?;
        let data = instance.draft(&request.filename).await?.json.to_vec();
        Ok(wire::Data { data })
    }

    /// Announces a plan that the controller has passed over without saving it. That was a drift check,
    /// or had nothing to destroy.
    pub async fn conclude_unsaved_plan(&mut self) {
        if let Ok(Session { instance, .. }) = self.current()
            && let Some(options) = instance.undeclared_plan.take()
            && let Ok(run) = instance.run_mut()
        {
            if !options.destroy {
                run.begin(Operation::Drift);
            }
            run.announce(None).await;
        }
    }
}

impl Session<'_> {
    /// Fails, and announces that, if a rescued state waits. The backend's state then lacks objects, so
    /// even a plan with no changes would be untrue.
    pub async fn require_no_rescued_state(&self) -> Result<()> {
        let waiting = rescue::waiting(self.cluster, &self.source.namespace, &self.source.name);
        let checked = waiting
            .await
            .and_then(|waiting| waiting.map_or(Ok(()), Err));
        self.instance.run()?.unless_failed(checked).await
    }

    /// A plan that would be denied is not offered for approval. A drift check only looks.
    async fn plan_to(&mut self, file: &str, options: &PlanOptions) -> Result<wire::Planned> {
        let draft = self.draft_as(file, options).await?;
        if file == PLAN_FILE {
            self.review().await?;
        }

        self.source
            .write_plan(file, &self.instance.plans[file].bytes)?;
        Ok(planned(draft.has_changes(), has_content(&draft.json)))
    }

    /// Plans for a resource whose backend is disabled or `cloud`. The review waits for `SaveTFPlan`,
    /// since this may be a drift check.
    async fn plan_without_file(&mut self, options: &PlanOptions) -> Result<wire::Planned> {
        let run = self.instance.run()?;
        let has_changes = if run.is_remote() {
            run.plan_remotely(options).await?
        } else {
            self.draft_as(PLAN_FILE, options).await?.has_changes()
        };
        self.instance.run()?.rest();
        self.instance.undeclared_plan = Some(options.clone());

        // The controller destroys only after `planCreated`. For a deletion it then sends a plain
        // `Apply`, which must destroy all the same.
        Ok(planned(has_changes, options.destroy && has_changes))
    }

    /// Reviews the plan without a file, now that the controller means to offer it. A service that
    /// runs the CLI must save a plan only if someone is to read that.
    pub async fn review_declared(&mut self, options: &PlanOptions) -> Result<()> {
        if self.instance.needs_no_saved_plan()? {
            return Ok(());
        }
        if self.instance.run()?.is_remote() {
            self.draft_as(PLAN_FILE, options).await?;
        }
        self.review().await
    }

    /// Does beforehand all that could fail a `Destroy`. The controller panics on that call's failure,
    /// and so neither reports it nor plans again.
    pub async fn prepare_destroy(&mut self) -> Result<()> {
        self.require_no_rescued_state().await?;
        if self.instance.plans.contains_key(PLAN_FILE) {
            return Ok(());
        }
        let options = PlanOptions {
            destroy: true,
            targets: self.instance.resource.spec.targets.clone(),
            ..PlanOptions::default()
        };
        if !self.instance.run()?.is_remote() {
            self.draft_as(PLAN_FILE, &options).await?;
        }
        self.review_declared(&options).await
    }

    async fn draft_as(&mut self, name: &str, options: &PlanOptions) -> Result<Draft> {
        let run = self.instance.run()?;
        let draft = run.draft(options).await?;
        run.note_plan(&draft);
        let held = HeldPlan::own(draft.clone(), options)?;
        self.instance.plans.insert(name.to_owned(), held);
        Ok(draft)
    }

    /// Reviews the plan for approval, and holds it only if it passes.
    async fn review(&mut self) -> Result<()> {
        let draft = self.instance.draft(PLAN_FILE).await?;
        let held = self.instance.plans.remove(PLAN_FILE);
        let review = match self.instance.run()?.check(draft.clone()).await {
            Ok(review) => review,
            Err(error) => return Err(self.show_if_denied(&draft, error).await),
        };

        if !review.steps.is_empty() {
            (self.log)(
                json!({ "type": "review", "steps": review.steps, "findings": review.findings }),
            );
        }
        let reviewed = held.map(|held| (PLAN_FILE.to_owned(), HeldPlan { review, ..held }));
        self.instance.plans.extend(reviewed);
        Ok(())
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

fn planned(drifted: bool, plan_created: bool) -> wire::Planned {
    wire::Planned {
        drifted,
        plan_created,
        message: "ok".to_owned(),
        lock_id: String::new(),
    }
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
