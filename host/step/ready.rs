//! One step of a stack, fetched, held against the policy and compiled.

use std::sync::Arc;

use crate::config::steps::StepSpec;
use crate::config::{BoundPolicy, StepSource};
use crate::control::Reporter;
use crate::os::disk;
use crate::report::Result;
use crate::runtime::fetch_component;
use crate::sandbox::{Audit, RecordMode, Sandbox, Step};
use crate::{Error, Event, Stack};

/// A step that can be called, with the configuration that it came from.
#[derive(Clone)]
pub(crate) struct ReadyStep {
    pub step: Arc<Step>,
    pub spec: Arc<StepSpec>,
}

impl ReadyStep {
    pub async fn load(
        sandbox: &Sandbox,
        stack: &Stack,
        spec: &StepSpec,
        is_recording: bool,
        reporter: &Reporter,
    ) -> Result<Self> {
        let StepSpec {
            name,
            config,
            grants,
            limits,
            ..
        } = spec.clone();
        let policy = stack.trust.policy().filter(|_| spec.is_request);

        if let Some(policy) = policy {
            policy.check_source(spec)?;
        }
        let bytes =
            fetch_component(&sandbox.host, &spec.source, &name, &stack.dir, reporter).await?;
        if let Some(policy) = policy {
            check_grants(policy, spec, &bytes, reporter)?;
        }

        let is_builtin = matches!(spec.source, StepSource::Builtin(..));
        let tenants_limits = policy
            .filter(|_| !is_builtin)
            .map(|policy| policy.compile_limits);
        let component = sandbox
            .load(&name, &bytes, tenants_limits, reporter)
            .await?;

        // The host writes a shorthand's config, so there is nothing to check or to record.
        let is_shorthand = spec.implied_by.is_some();
        let record_mode = if is_recording && !is_shorthand {
            RecordMode::Record
        } else {
            RecordMode::Off
        };
        let step = Step {
            name,
            is_shorthand,
            component,
            config,
            grants,
            limits,
            record_mode,
            audit: Audit::default(),
        };
        if !is_shorthand {
            step.check_config()?;
        }
        Ok(Self {
            step: step.into(),
            spec: spec.clone().into(),
        })
    }

    /// How messages name this step as the origin of a value.
    pub fn origin(&self) -> String {
        match &self.spec.implied_by {
            Some(shorthand) => shorthand.clone(),
            None => format!("step `{}`", self.step.name),
        }
    }

    /// Adapts an error's help to a shorthand, whose author wrote no step and so has no `allow` or
    /// `limits` to change.
    pub(super) fn explain(&self, error: Error) -> Error {
        match error.help() {
            Some(help) if self.step.is_shorthand => {
                let help = format!("write it as a `[[step]]`; then, {help}");
                error.with_help(help)
            }
            _ => error,
        }
    }
}

/// Audits each grant that is above the policy's ceiling, and fails with the first.
fn check_grants(
    policy: &BoundPolicy,
    spec: &StepSpec,
    component: &[u8],
    reporter: &Reporter,
) -> Result<()> {
    let excesses = policy.excesses(spec);
    let Some(first) = excesses.first() else {
        return Ok(());
    };

    let sha256 = disk::digest(component);
    for excess in &excesses {
        reporter.emit(audit_of_refusal(
            &spec.name,
            &sha256,
            excess.grant,
            &excess.target,
        ));
    }
    Err(first.error.clone())
}

/// The audit event for a refusal that comes before or after the step's call.
pub(crate) fn audit_of_refusal(step: &str, sha256: &str, grant: &str, target: &str) -> Event {
    Event::Audit {
        step: step.to_owned(),
        sha256: sha256.to_owned(),
        grant: grant.to_owned(),
        target: target.to_owned(),
        allowed: false,
        count: 1,
    }
}
