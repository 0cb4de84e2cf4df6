//! One step by itself, with no Terraform.

use std::collections::BTreeMap;
use std::fmt;

use super::ledger::Ledger;
use super::outputs::{Output, Outputs};
use super::protected_paths;
use super::ready::ReadyStep;
use super::review::{self, learn_planned_secrets};
use super::set::Steps;
use crate::control::Reporter;
use crate::plan::{Content, unfit};
use crate::report::{Result, suggest};
use crate::runtime::fetch_secrets;
use crate::sandbox::{Assigned, Done, PendingFile};
use crate::{Control, Error, PlanFile, Review, Runtime, Stack, StepKind};

/// One of a stack's steps, loaded and ready for any number of calls, also at once. Each call has a
/// fresh store, and the step's own config, grants and limits.
pub struct LoadedStep {
    stack: Stack,
    step: ReadyStep,
    /// Each call gets a copy that is isolated from the others.
    steps: Steps,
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
        let listed = || stack.steps.iter().filter(|spec| spec.implied_by.is_none());
        let loading = async {
            let dirs = stack.dirs(&self.host)?;
            let spec = listed().find(|spec| spec.name == name).ok_or_else(|| {
                Error::invalid(format!("the stack has no step `{name}`")).with_help(
                    suggest::did_you_mean(name, listed().map(|spec| &*spec.name)),
                )
            })?;

            let protected_paths =
                protected_paths::for_run(&self.host, stack, &[], &Ledger::read(stack, &dirs)?);
            let mut steps = Steps::new(self, stack, protected_paths, &reporter);
            let step = steps.load(stack, spec).await?;
            steps.offer_secrets(&fetch_secrets(&self.host, stack, |_| false, &reporter).await?);
            Ok(LoadedStep {
                stack: stack.clone(),
                step,
                steps,
            })
        };
        reporter.clean(loading.await)
    }
}

impl LoadedStep {
    /// The interfaces that the step exports.
    pub fn kinds(&self) -> &[StepKind] {
        &self.step.step.component.outline.kinds
    }

    /// Calls the step with the variables, backend settings or outputs so far. A sensitive value is
    /// withheld, or is a placeholder, as in a run. For [`StepKind::Review`], use
    /// [`review`](Self::review).
    pub async fn call(
        &self,
        kind: StepKind,
        given: &Outputs,
        control: &Control,
    ) -> Result<StepResult> {
        let (steps, step) = self.steps.isolating(&self.step, control);
        let calling = async {
            self.require(kind)?;
            call(&steps, &step, kind, given).await
        };
        steps.reporter.clean(calling.await)
    }

    /// Has the step judge a plan that tfbox saved, or a plan in JSON. A denial is in the result, and
    /// is no error.
    pub async fn review(&self, plan: &PlanFile, control: &Control) -> Result<Review> {
        let (steps, _) = self.steps.isolating(&self.step, control);
        let judging = async {
            self.require(StepKind::Review)?;
            let raw = match &plan.content {
                Content::Saved(saved, raw) => saved
                    .header
                    .add_secrets_to(&steps.reporter.secrets)
                    .map(|()| raw),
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

    fn require(&self, kind: StepKind) -> Result<()> {
        if self.kinds().contains(&kind) {
            return Ok(());
        }
        Err(Error::step(
            &self.step.step.name,
            format!("is not a `{kind}` step"),
        ))
    }
}

async fn call(
    steps: &Steps,
    step: &ReadyStep,
    kind: StepKind,
    given: &Outputs,
) -> Result<StepResult> {
    let secrets = &steps.reporter.secrets;
    for output in given.values().filter(|output| output.is_sensitive()) {
        secrets.add(output.reveal().0.node())?;
    }

    let typed: Vec<_> = given
        .iter()
        .map(|(name, output)| output.offer(name, secrets))
        .collect();
    let offered: Vec<_> = typed.iter().map(|(offered, _)| *offered).collect();

    let result = |set: Vec<Assigned>, files: Vec<PendingFile>| StepResult {
        values: set
            .into_iter()
            .map(|assigned| Output::assigned(assigned, secrets))
            .collect(),
        files: files
            .into_iter()
            .map(|file| (file.path, file.content))
            .collect(),
        ..StepResult::default()
    };
    Ok(match kind {
        StepKind::Vars => result(steps.vars(step, &offered, |_| Ok(())).await?, Vec::new()),
        StepKind::Backend => match steps.backend(step, None, &offered).await? {
            Some(choice) => StepResult {
                backend: Some(choice.r#type),
                ..result(choice.settings, Vec::new())
            },
            None => StepResult::default(),
        },
        StepKind::Files => result(Vec::new(), steps.files(step, &offered).await?),
        StepKind::Outputs => {
            let Done { value, files } = steps.outputs(step, &typed).await?;
            StepResult {
                removed: value.remove,
                ..result(value.set, files)
            }
        }
        StepKind::Review => return Err(Error::invalid("a review needs a plan; call `review`")),
        StepKind::Notify => {
            return Err(Error::invalid(
                "a `notify` step is called only at the end of a run",
            ));
        }
    })
}

/// Leaves out the content of the files, which may hold secrets.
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
