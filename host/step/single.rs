//! One step by itself, with no Terraform.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::ledger::Ledger;
use super::outputs::{Output, Outputs};
use super::protected_paths;
use super::review::{self, learn_planned_secrets};
use super::set::{ReadyStep, Steps};
use crate::control::Reporter;
use crate::plan::{Content, unfit};
use crate::report::{Result, suggest};
use crate::runtime::fetch_secrets;
use crate::sandbox::{Assigned, Done, PendingFile, Scope};
use crate::secret::Secrets;
use crate::{Control, Error, Json, PlanFile, Review, Runtime, Stack, StepKind};

/// One of a stack's steps, loaded and ready for any number of calls, also at once. Each call has a
/// fresh store, and the step's own config, grants and limits.
pub struct LoadedStep {
    runtime: Runtime,
    stack: Stack,
    loaded: ReadyStep,
    scope: Arc<Scope>,
    secrets: Secrets,
}

/// What one call of a step returned, with its placeholders filled in.
#[derive(Default)]
#[non_exhaustive]
pub struct StepResult {
    /// The variables, backend settings or outputs that it set.
    pub values: Outputs,
    /// The outputs that it removed.
    pub removed: Vec<String>,
    /// The type of the backend that it chose.
    pub backend: Option<String>,
    /// What it wrote, by the path from the stack's directory. Nothing reaches the disk, and a file
    /// may hold secrets.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Runtime {
    /// Loads the step `name` under the stack's policy, and fetches the stack's secrets. The stack
    /// needs no Terraform files, and no CLI is looked for.
    pub async fn load_step(
        &self,
        stack: &Stack,
        name: &str,
        control: &Control,
    ) -> Result<LoadedStep> {
        let reporter = Reporter::new(control);
        let listed = || stack.steps.iter().filter(|it| it.implied_by.is_none());
        let loading = async {
            let spec = listed().find(|it| it.name == name).ok_or_else(|| {
                Error::invalid(format!("the stack has no step `{name}`"))
                    .with_help(suggest::did_you_mean(name, listed().map(|it| &*it.name)))
            })?;
            let loaded = ReadyStep::load(&self.sandbox, stack, spec, false, &reporter).await?;
            let secrets = fetch_secrets(stack, &reporter).await?.into_iter();
            let scope = Scope {
                protected_paths: protected_paths::of(stack, &[], &Ledger::read(stack)?),
                stack: stack.name.clone(),
                workspace: "default".to_owned(),
                secrets: secrets
                    .map(|(name, value)| (name, Json::string(&value)))
                    .collect(),
                known_secrets: reporter.secrets.clone(),
            };
            Ok((loaded, Arc::new(scope)))
        };
        let (loaded, scope) = reporter.clean(loading.await)?;
        let (runtime, stack) = (self.clone(), stack.clone());
        Ok(LoadedStep {
            runtime,
            stack,
            loaded,
            scope,
            secrets: reporter.secrets,
        })
    }
}

impl LoadedStep {
    /// The interfaces that it exports.
    pub fn kinds(&self) -> &[StepKind] {
        &self.loaded.step.component.outline.kinds
    }

    /// Calls it with the variables, backend settings or outputs so far. A sensitive one is withheld,
    /// or is a placeholder, as in a run. For [`StepKind::Review`], use [`review`](Self::review).
    pub async fn call(
        &self,
        kind: StepKind,
        given: &Outputs,
        control: &Control,
    ) -> Result<StepResult> {
        let steps = self.alone(control);
        steps
            .reporter
            .clean(self.call_in(&steps, kind, given).await)
    }

    /// Has it judge a plan that tfbox saved, or one in JSON. A denial is in the result, and is no error.
    pub async fn review(&self, plan: &PlanFile, control: &Control) -> Result<Review> {
        let steps = self.alone(control);
        let judging = async {
            self.require(StepKind::Review)?;
            let raw = match &plan.content {
                Content::Saved(saved, raw) => {
                    saved.header.teach(&steps.reporter.secrets).map(|()| raw)
                }
                Content::Described(raw) => {
                    learn_planned_secrets(&self.stack, raw, &steps.reporter).map(|()| raw)
                }
                Content::Binary(_) => Err(unfit(&plan.name, "can be read only by the CLI")
                    .with_help("give what `show -json` prints")),
            };
            review::judge(&steps, raw?).await
        };
        steps.reporter.clean(judging.await)
    }

    /// What one call learns, and what it is audited for, stays apart from every other's.
    fn alone(&self, control: &Control) -> Steps {
        let secrets = self.secrets.with_texts_of(&Secrets::default());
        Steps {
            sandbox: self.runtime.sandbox.clone(),
            scope: Scope {
                known_secrets: secrets.clone(),
                ..Scope::clone(&self.scope)
            }
            .into(),
            reporter: Reporter {
                control: control.clone(),
                secrets,
            },
            loaded: vec![ReadyStep {
                step: self.loaded.step.afresh().into(),
                ..self.loaded.clone()
            }],
            recorder: None,
        }
    }

    fn require(&self, kind: StepKind) -> Result<()> {
        if self.kinds().contains(&kind) {
            return Ok(());
        }
        Err(Error::step(
            &self.loaded.step.name,
            format!("is not a `{kind}` step"),
        ))
    }

    async fn call_in(&self, steps: &Steps, kind: StepKind, given: &Outputs) -> Result<StepResult> {
        self.require(kind)?;
        let (
            Steps {
                sandbox,
                scope,
                reporter,
                ..
            },
            loaded,
        ) = (steps, &steps.loaded[0]);
        let (step, secrets) = (&loaded.step, &reporter.secrets);
        let mut sensitive = given.values().filter(|it| it.is_sensitive());
        sensitive.try_for_each(|it| secrets.add(it.reveal().0.node()))?;
        let typed: Vec<_> = given
            .iter()
            .map(|(name, it)| it.offer(name, secrets))
            .collect();
        let offered = || typed.iter().map(|(it, _)| *it).collect::<Vec<_>>();
        let result = |set: Vec<Assigned>, files: Vec<PendingFile>| StepResult {
            values: set
                .into_iter()
                .map(|it| Output::assigned(it, secrets))
                .collect(),
            files: files.into_iter().map(|it| (it.path, it.content)).collect(),
            ..StepResult::default()
        };
        Ok(match kind {
            StepKind::Vars => {
                let offered = offered();
                let done =
                    steps.settle(
                        loaded,
                        kind,
                        sandbox.vars(step, scope, &offered),
                        |_| Ok(()),
                    );
                result(done.await?.value, Vec::new())
            }
            StepKind::Backend => {
                let offered = offered();
                let call = sandbox.backend(step, scope, None, &offered);
                let choice = steps.settle(loaded, kind, call, |_| Ok(())).await?.value;
                let (backend, settings) = choice.map(|it| (it.r#type, it.settings)).unzip();
                StepResult {
                    backend,
                    ..result(settings.unwrap_or_default(), Vec::new())
                }
            }
            StepKind::Files => {
                let offered = offered();
                let done = steps.settle(loaded, kind, sandbox.files(step, scope, &offered), |()| {
                    Ok(())
                });
                result(Vec::new(), done.await?.files)
            }
            StepKind::Outputs => {
                let call = sandbox.outputs(step, scope, &typed);
                let Done { value, files } = steps.settle(loaded, kind, call, |_| Ok(())).await?;
                StepResult {
                    removed: value.remove,
                    ..result(value.set, files)
                }
            }
            StepKind::Review => return Err(Error::invalid("a review needs a plan; call `review`")),
        })
    }
}

/// Leaves out what the files hold.
impl fmt::Debug for StepResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StepResult")
            .field("values", &self.values)
            .field("removed", &self.removed)
            .field("backend", &self.backend)
            .field("files", &self.files.keys())
            .finish()
    }
}
