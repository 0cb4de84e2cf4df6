//! A run's steps: loading them, and reporting on each call.

use std::path::Path;
use std::sync::Arc;

use super::recorder::Recorder;
use crate::case::Trial;
use crate::config::StepSpec;
use crate::control::Reporter;
use crate::error::Result;
use crate::sandbox::{Done, Outcome, Refusal, Sandbox, Scope, Step, Taping};
use crate::{Error, ErrorKind, Event, LogLevel, StepKind};

#[derive(Clone)]
pub(super) struct Loaded {
    pub step: Arc<Step>,
    pub spec: Arc<StepSpec>,
}

pub(super) struct Steps {
    pub sandbox: Arc<Sandbox>,
    pub scope: Arc<Scope>,
    pub reporter: Reporter,
    pub loaded: Vec<Loaded>,
    pub recorder: Option<Recorder>,
}

impl Loaded {
    pub async fn load(
        sandbox: &Sandbox,
        dir: &Path,
        spec: &StepSpec,
        is_recording: bool,
        reporter: &Reporter,
    ) -> Result<Self> {
        let StepSpec { name, config, grants, limits, .. } = spec.clone();
        let component =
            sandbox.load(&name, &spec.source.fetch(&name, dir, reporter).await?, reporter).await?;
        // The host writes a shorthand's config, and nobody wrote its step.
        let is_listed = spec.implied_by.is_none();
        let taping = if is_listed && is_recording { Taping::Record } else { Taping::Off };
        let step = Step { name, component, config, grants, limits, taping };
        if is_listed {
            step.check_config()?;
        }
        Ok(Self { step: step.into(), spec: spec.clone().into() })
    }

    pub async fn load_all(
        sandbox: &Sandbox,
        dir: &Path,
        specs: &[StepSpec],
        is_recording: bool,
        reporter: &Reporter,
    ) -> Result<Vec<Self>> {
        let mut loaded = Vec::new();
        for spec in specs {
            loaded.push(Self::load(sandbox, dir, spec, is_recording, reporter).await?);
        }
        Ok(loaded)
    }

    /// Whether it stands for `var_files`, `[vars]`, `[backend]` or a flag.
    pub fn is_implied(&self) -> bool {
        self.spec.implied_by.is_some()
    }

    /// What its values are said to be set by.
    pub fn origin(&self) -> String {
        self.spec.implied_by.clone().unwrap_or_else(|| format!("step `{}`", self.step.name))
    }

    /// Whoever wrote a shorthand wrote no step, and has no `allow` or `limits` to change.
    fn explain(&self, error: Error) -> Error {
        if !self.is_implied() {
            return error;
        }
        let name = &self.step.name;
        let help = error.help().map(|help| format!("write it as a `[[step]]`; then, {help}"));
        let reworded = error.reword(ErrorKind::Invalid, |message| {
            let problem = message.strip_prefix(&format!("step `{name}` ")).unwrap_or(message);
            match problem.strip_prefix("failed: ") {
                Some(cause) => format!("in {name}: {cause}"),
                None => format!("{name} {problem}"),
            }
        });
        reworded.with_help(help)
    }
}

impl Steps {
    pub fn of(&self, kind: StepKind) -> Vec<Loaded> {
        self.loaded.iter().filter(|it| it.step.component.exports(kind)).cloned().collect()
    }

    pub fn scope_mut(&mut self) -> &mut Scope {
        Arc::make_mut(&mut self.scope)
    }

    /// Drives one call. `learn` makes the secrets in its result known before its log is shown.
    pub async fn settle<T>(
        &self,
        loaded: &Loaded,
        kind: StepKind,
        call: impl Future<Output = Result<Outcome<T>>>,
        learn: impl FnOnce(&T) -> Result<()>,
    ) -> Result<Done<T>> {
        let (reporter, step) = (&self.reporter, &loaded.step.name);
        reporter.emit(Event::StepStarted { step: step.clone(), kind });
        let mut outcome = reporter.control.unless_stopped(call).await??;
        let trial = outcome.transcript.is_some().then(|| Trial::of(step, &mut outcome));
        let Outcome { mut result, log, refusals, .. } = outcome;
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

/// Shows what a call logged, and the refusals that it went on from.
pub(crate) fn report_end(
    reporter: &Reporter,
    step: &str,
    log: Vec<(LogLevel, String)>,
    refusals: Vec<Refusal>,
) {
    for (level, message) in log {
        reporter.emit(Event::StepLog { step: step.to_owned(), level, message });
    }
    for refusal in refusals {
        reporter.warn(format!("step `{step}` {}", refusal.message), refusal.help);
    }
}
