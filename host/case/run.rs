//! Runs a case in the real sandbox.

use std::sync::Arc;

use super::model::{Case, plain_notice};
use super::trial::Trial;
use crate::control::{Control, Reporter};
use crate::plan::{RawPlan, Viewer};
use crate::report::Result;
use crate::sandbox::{
    Audit, Component, Offered, ProtectedPaths, RecordMode, Sandbox, Scope, Sections, Step,
};
use crate::secret::Secrets;
use crate::value::type_of;
use crate::{Error, Json, StepKind};

/// What the host fills in for every placeholder. Results show labels instead.
const STAND_IN: &str = "a-secret";

const EMPTY_PLAN: &[u8] =
    br#"{"format_version":"1.2","terraform_version":"1.5.0","planned_values":{}}"#;

impl Case {
    /// Calls the step as the case describes. A step that fails is a result like any other, and
    /// nothing that it writes reaches the disk.
    pub async fn run(
        &self,
        sandbox: &Sandbox,
        component: &Component,
        name: &str,
        reporter: &Reporter,
    ) -> Result<Trial> {
        let kind = self.kind_for(component)?;
        let name = self.step.as_deref().unwrap_or(name);
        let step = self.step(component, name);

        if let Err(error) = step.check_config() {
            return Ok(Trial {
                step: name.to_owned(),
                error: Some(error),
                log: Vec::new(),
                refusals: Vec::new(),
                transcript: None,
            });
        }

        let trial = reporter
            .control
            .unless_stopped(self.call(sandbox, &step, kind))
            .await??;
        match trial.error {
            Some(error)
                if trial
                    .transcript
                    .as_ref()
                    .is_some_and(|transcript| transcript.has_strayed) =>
            {
                Err(error.with_help("add one with the answer, or record the run again"))
            }
            _ => Ok(trial),
        }
    }

    /// The step, with all that the case says about it.
    pub fn step(&self, component: &Component, name: &str) -> Arc<Step> {
        Arc::new(Step {
            name: name.to_owned(),
            is_shorthand: false,
            component: component.clone(),
            config: self.config.clone(),
            grants: self.grants.clone(),
            limits: self.limits,
            record_mode: RecordMode::Play(self.script.clone()),
            audit: Audit::default(),
        })
    }

    async fn call(&self, sandbox: &Sandbox, step: &Arc<Step>, kind: StepKind) -> Result<Trial> {
        let name = &step.name;
        let stand_in = Json::string(STAND_IN);
        let scope = &Arc::new(self.scope(sandbox));
        let offered = self.given.values.iter().map(|(name, value)| Offered {
            name,
            value: value.as_ref().unwrap_or(&stand_in),
            sensitive: value.is_none(),
        });
        let offered: Vec<_> = offered.collect();

        Ok(match kind {
            StepKind::Vars => {
                Trial::from_outcome(name, &mut sandbox.vars(step, scope, &offered).await?)
            }
            StepKind::Files => {
                Trial::from_outcome(name, &mut sandbox.files(step, scope, &offered).await?)
            }
            StepKind::Backend => Trial::from_outcome(
                name,
                &mut sandbox
                    .backend(step, scope, self.given.backend.as_deref(), &offered)
                    .await?,
            ),
            StepKind::Review => {
                let (view, sections) = self.view()?;
                Trial::from_outcome(
                    name,
                    &mut sandbox
                        .review(
                            step,
                            scope,
                            &view,
                            sections,
                            &Reporter::new(&Control::default()),
                        )
                        .await?,
                )
            }
            StepKind::Outputs => {
                let typed: Vec<_> = offered
                    .into_iter()
                    .map(|output| (output, self.output_type(&output)))
                    .collect();
                Trial::from_outcome(name, &mut sandbox.outputs(step, scope, &typed).await?)
            }
            StepKind::Notify => {
                let notice = match &*self.given.view {
                    "" => plain_notice().to_string(),
                    given => given.to_owned(),
                };
                Trial::from_outcome(name, &mut sandbox.notify(step, scope, &notice).await?)
            }
        })
    }

    /// The scope of the call, in which every granted secret has the value [`STAND_IN`].
    pub fn scope(&self, sandbox: &Sandbox) -> Scope {
        Scope {
            host: sandbox.host.clone(),
            protected_paths: ProtectedPaths {
                root: self.root.clone(),
                hidden: sandbox.host.hidden_dirs(),
                ..ProtectedPaths::default()
            },
            stack: self.stack.clone(),
            workspace: self.workspace.clone(),
            context: self.context.clone(),
            known_secrets: Default::default(),
            network: Default::default(),
            secrets: self
                .grants
                .secrets
                .iter()
                .map(|name| (name.clone(), Json::string(STAND_IN)))
                .collect(),
        }
    }

    /// The type that the case gives an output, or else the type of its value.
    fn output_type(&self, output: &Offered<'_>) -> Json {
        match self.given.types.get(output.name) {
            Some(r#type) => r#type.clone(),
            None => type_of(output.value.node()),
        }
    }

    /// The masked plan that a `review` step is shown, and the sections that it can ask for. A
    /// recording has those among its calls.
    fn view(&self) -> Result<(String, Option<Sections>)> {
        let plan = match &self.plan {
            Some(plan) => plan.clone(),
            None if self.given.view.is_empty() => RawPlan::from_cli(EMPTY_PLAN.into())?.into(),
            None => return Ok((self.given.view.clone(), None)),
        };

        let viewer = Arc::new(Viewer::new(&plan, &Secrets::default()));
        let view = viewer.view(self.grants.plan_values);
        let view =
            view.ok_or_else(|| Error::invalid("the plan has too many sensitive values to mask"))?;
        Ok((view, Some(viewer.into_sections())))
    }

    /// Chooses the kind to call, which the component must export and the input must suit.
    fn kind_for(&self, component: &Component) -> Result<StepKind> {
        let kinds = &component.outline.kinds;
        let listed = || {
            kinds
                .iter()
                .map(StepKind::to_string)
                .collect::<Vec<_>>()
                .join("`, `")
        };

        let kind = match (self.kind, &kinds[..]) {
            (Some(kind), _) if kinds.contains(&kind) => kind,
            (None, &[only]) => only,
            (Some(kind), _) => {
                return Err(Error::invalid(format!(
                    "the case is for a `{kind}` step, and this one exports `{}`",
                    listed()
                )));
            }
            (None, _) => {
                return Err(
                    Error::invalid(format!("the step has several kinds: `{}`", listed()))
                        .with_help("choose one in the case, as in `kind = \"vars\"`"),
                );
            }
        };

        match self
            .kind_keys
            .iter()
            .find(|(_, suited)| !suited.contains(&kind))
        {
            Some((key, _)) => Err(Error::invalid(format!(
                "a `{kind}` step is not given `input.{key}`"
            ))),
            None => Ok(kind),
        }
    }
}
