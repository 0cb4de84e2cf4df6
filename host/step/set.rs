//! A run's steps: loading them, and reporting on each call.

use std::sync::Arc;

use super::recorder::Recorder;
use crate::case::Trial;
use crate::config::{StepSource, StepSpec};
use crate::control::Reporter;
use crate::os::disk;
use crate::report::Result;
use crate::sandbox::{Audit, Done, Outcome, RecordMode, Refusal, Sandbox, Scope, Step};
use crate::{Error, Event, LogLevel, Stack, StepKind};

#[derive(Clone)]
pub(crate) struct ReadyStep {
    pub step: Arc<Step>,
    pub spec: Arc<StepSpec>,
}

pub(crate) struct Steps {
    pub sandbox: Arc<Sandbox>,
    pub scope: Arc<Scope>,
    pub reporter: Reporter,
    pub loaded: Vec<ReadyStep>,
    pub recorder: Option<Recorder>,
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
        policy
            .iter()
            .try_for_each(|policy| policy.check_source(spec))?;
        let bytes = spec.source.fetch(&name, &stack.dir, reporter).await?;
        let excesses = policy
            .map(|policy| policy.excesses(spec))
            .unwrap_or_default();
        if let Some(first) = excesses.first() {
            let sha256 = disk::digest(&bytes);
            for excess in &excesses {
                reporter.emit(refused(&name, &sha256, excess.grant, &excess.target));
            }
            return Err(first.error.clone());
        }
        let is_builtin = matches!(spec.source, StepSource::Builtin(..));
        let untrusted = policy
            .filter(|_| !is_builtin)
            .map(|policy| policy.compile_limits);
        let component = sandbox.load(&name, &bytes, untrusted, reporter).await?;
        // The host writes a shorthand's config, and nobody wrote its step.
        let is_listed = spec.implied_by.is_none();
        let record_mode = if is_listed && is_recording {
            RecordMode::Record
        } else {
            RecordMode::Off
        };
        let step = Step {
            name,
            is_shorthand: !is_listed,
            component,
            config,
            grants,
            limits,
            record_mode,
            audit: Audit::default(),
        };
        if is_listed {
            step.check_config()?;
        }
        Ok(Self {
            step: step.into(),
            spec: spec.clone().into(),
        })
    }

    pub async fn load_all(
        sandbox: &Sandbox,
        stack: &Stack,
        specs: &[StepSpec],
        is_recording: bool,
        reporter: &Reporter,
    ) -> Result<Vec<Self>> {
        let mut loaded = Vec::new();
        for spec in specs {
            loaded.push(Self::load(sandbox, stack, spec, is_recording, reporter).await?);
        }
        Ok(loaded)
    }

    /// Whether it stands for `var_files`, `[vars]`, `[backend]` or a flag.
    pub fn is_implied(&self) -> bool {
        self.spec.implied_by.is_some()
    }

    /// What its values are said to be set by.
    pub fn origin(&self) -> String {
        self.spec
            .implied_by
            .clone()
            .unwrap_or_else(|| format!("step `{}`", self.step.name))
    }

    /// Whoever wrote a shorthand wrote no step, and has no `allow` or `limits` to change.
    fn explain(&self, error: Error) -> Error {
        match error.help() {
            Some(help) if self.is_implied() => {
                let help = format!("write it as a `[[step]]`; then, {help}");
                error.with_help(help)
            }
            _ => error,
        }
    }
}

impl Steps {
    pub fn of(&self, kind: StepKind) -> Vec<ReadyStep> {
        self.loaded
            .iter()
            .filter(|it| it.step.component.exports(kind))
            .cloned()
            .collect()
    }

    pub fn scope_mut(&mut self) -> &mut Scope {
        Arc::make_mut(&mut self.scope)
    }

    /// Drives one call. `learn` makes the secrets in its result known before its log is shown.
    #[tracing::instrument(name = "step", skip_all, fields(name = loaded.step.name, %kind, sha256 = loaded.step.component.digest))]
    pub async fn settle<T>(
        &self,
        loaded: &ReadyStep,
        kind: StepKind,
        call: impl Future<Output = Result<Outcome<T>>>,
        learn: impl FnOnce(&T) -> Result<()>,
    ) -> Result<Done<T>> {
        let (reporter, step) = (&self.reporter, &loaded.step.name);
        reporter.emit(Event::StepStarted {
            step: step.clone(),
            kind,
        });
        let _audited = Audited {
            step: &loaded.step,
            reporter,
        };
        let mut outcome = reporter.control.unless_stopped(call).await??;
        let trial = outcome
            .transcript
            .is_some()
            .then(|| Trial::of(step, &mut outcome));
        let Outcome {
            mut result,
            log,
            refusals,
            ..
        } = outcome;
        if let Ok(done) = &mut result {
            learn(&done.value)?;
            for file in &mut done.files {
                file.has_secret |= reporter.secrets.are_in_bytes(&file.content);
            }
        }
        if let (Some(recorder), Some(trial)) = (&self.recorder, trial) {
            recorder.hold(loaded, kind, trial);
        }
        report_end(reporter, step, log, refusals);
        result.map_err(|error| loaded.explain(error))
    }
}

/// Reports a call's audit when it is dropped: after the call's secrets are known, or when it is cancelled.
struct Audited<'a> {
    step: &'a Step,
    reporter: &'a Reporter,
}

impl Drop for Audited<'_> {
    fn drop(&mut self) {
        self.step
            .take_audit()
            .into_iter()
            .for_each(|event| self.reporter.emit(event));
    }
}

/// For a refusal that comes before or after the step's call.
pub(crate) fn refused(step: &str, sha256: &str, grant: &str, target: &str) -> Event {
    let [step, sha256, grant, target] = [step, sha256, grant, target].map(str::to_owned);
    Event::Audit {
        step,
        sha256,
        grant,
        target,
        allowed: false,
        count: 1,
    }
}

/// Shows what a call logged, and the refusals that it went on from.
pub(crate) fn report_end(
    reporter: &Reporter,
    step: &str,
    log: Vec<(LogLevel, String)>,
    refusals: Vec<Refusal>,
) {
    for (level, message) in log {
        reporter.emit(Event::StepLog {
            step: step.to_owned(),
            level,
            message,
        });
    }
    for refusal in refusals {
        reporter.warn(format!("step `{step}` {}", refusal.message), refusal.help);
    }
}
