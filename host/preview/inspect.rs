//! Shows and reviews a plan file without applying it.

use std::sync::Arc;

use crate::config::StackDirs;
use crate::control::Reporter;
use crate::os::HostSettings;
use crate::plan::{Content, RawPlan};
use crate::report::Result;
use crate::run::{Preparation, start, working_copy};
use crate::runtime::{check_secret, fetch_secret};
use crate::step::Ledger;
use crate::step::review::{self, learn_planned_secrets};
use crate::{
    Control, Diagnostic, ErrorKind, Operation, Plan, PlanFile, Review, RunOptions, Runtime, Stack,
    StepKind,
};

/// A plan file, with all that is needed to mask it.
pub struct Inspection {
    runtime: Runtime,
    stack: Stack,
    dirs: StackDirs,
    options: RunOptions,
    raw: Arc<RawPlan>,
    /// The CLI's warnings, which only a plan that tfbox saved has.
    warnings: Vec<Diagnostic>,
    knows_secrets: bool,
    reporter: Reporter,
}

impl Runtime {
    /// Opens a plan file to show or review it. Only the CLI's binary plans need a CLI, for which
    /// the stack is prepared and initialised.
    pub async fn inspect(
        &self,
        stack: &Stack,
        file: &PlanFile,
        options: &RunOptions,
        control: &Control,
    ) -> Result<Inspection> {
        let reporter = Reporter::new(control);
        let mut options = options.for_operation(Operation::Review);
        let dirs = reporter.clean(stack.dirs(&self.host))?;

        let mut warnings = Vec::new();
        let mut knows_secrets = false;
        let raw = async {
            match &file.content {
                Content::Saved(saved, raw) => {
                    options.workspace = Some(saved.header.origin.workspace.clone());
                    saved.header.add_secrets_to(&reporter.secrets)?;
                    warnings = saved.header.warnings.clone();
                    knows_secrets = stack
                        .secrets
                        .iter()
                        .all(|secret| check_secret(&self.host, stack, secret).is_ok());
                    Ok(raw.clone())
                }
                Content::Described(raw) => learn_secrets(&self.host, stack, raw, &reporter)
                    .await
                    .map(|()| raw.clone()),
                Content::Binary(bytes) => {
                    let run = start(self, stack, &options, None, &reporter).await?;
                    let raw = run.read_plan(bytes, None).await?.raw;
                    learn_planned_secrets(stack, &raw, &reporter).map(|()| raw)
                }
            }
        };

        let raw = reporter.clean(raw.await)?;
        Ok(Inspection {
            runtime: self.clone(),
            stack: stack.clone(),
            dirs,
            options,
            raw,
            warnings,
            knows_secrets,
            reporter,
        })
    }
}

/// A job that only reviews often has no credentials, so a secret that it lacks is no error.
async fn learn_secrets(
    host: &HostSettings,
    stack: &Stack,
    raw: &RawPlan,
    reporter: &Reporter,
) -> Result<()> {
    learn_planned_secrets(stack, raw, reporter)?;
    for spec in stack.secrets.iter().filter(|secret| {
        secret
            .to_var
            .as_ref()
            .is_none_or(|name| raw.variable(name).is_none())
    }) {
        if let Err(error) = fetch_secret(host, stack, spec, reporter).await {
            if *error.kind() == ErrorKind::Stopped {
                return Err(error);
            }
            reporter.warn(
                error.to_string(),
                "it is masked only where the plan marks it".to_owned(),
            );
        }
    }
    Ok(())
}

impl Inspection {
    /// What the plan would do, also if planning has [failed](Plan::errored).
    pub fn plan(&self) -> Plan {
        Plan {
            knows_secrets: self.knows_secrets,
            ..self.raw.summary(&self.reporter.secrets, &self.warnings)
        }
    }

    /// Fails if the plan is one that planning did not finish.
    pub fn require_success(&self) -> Result<()> {
        self.raw.require_success()
    }

    /// Runs the stack's `review` steps. A denial is in the result, and is no error.
    pub async fn review(&self) -> Result<Review> {
        let Self {
            runtime,
            stack,
            dirs,
            options,
            raw,
            reporter,
            ..
        } = self;
        let review = async {
            let stack = &working_copy::for_reading(runtime, stack, options, None, reporter).await?;
            let flavor = stack.syntax();
            let ledger = Ledger::read(stack, dirs)?;
            let mut prepared =
                Preparation::begin(runtime, stack, options, flavor, &ledger, reporter).await?;

            prepared.learn_secrets().await;
            prepared
                .steps
                .offer_sendable_secrets(stack, &[StepKind::Review])
                .await;
            prepared.add_found_variables()?;
            for value in raw.sensitive_variables() {
                reporter.secrets.add(value.node())?;
            }

            prepared.brief_recorder(false);
            review::judge(&prepared.steps, raw).await
        };
        reporter.clean(review.await)
    }
}
