//! A run's steps: loading them, and reporting on each call.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use crate::config::{StepSource, StepSpec};
use crate::control::Reporter;
use crate::error::Result;
use crate::sandbox::{Done, MAX_COMPONENT_BYTES, Outcome, Sandbox, Scope, Step};
use crate::{Error, ErrorKind, Event, StepKind, disk};

#[derive(Clone)]
pub(super) struct Loaded {
    pub step: Arc<Step>,
    implied_by: Option<String>,
}

pub(super) struct Steps {
    pub sandbox: Arc<Sandbox>,
    pub scope: Arc<Scope>,
    pub reporter: Reporter,
    pub loaded: Vec<Loaded>,
}

impl Loaded {
    pub async fn load(
        sandbox: &Sandbox,
        dir: &Path,
        spec: &StepSpec,
        reporter: &Reporter,
    ) -> Result<Self> {
        let StepSpec { name, implied_by, source, config, grants, limits, .. } = spec.clone();
        let bytes = match source {
            StepSource::Builtin(bytes) => Cow::Borrowed(bytes),
            StepSource::File(path) => disk::read(&dir.join(&path), MAX_COMPONENT_BYTES)
                .map_err(|cause| {
                    Error::step(&name, format!("cannot be loaded from {path}: {cause}"))
                })?
                .into(),
        };
        let component = sandbox.load(&name, &bytes, reporter).await?;
        Ok(Self { step: Arc::new(Step { name, component, config, grants, limits }), implied_by })
    }

    pub async fn load_all(
        sandbox: &Sandbox,
        dir: &Path,
        specs: &[StepSpec],
        reporter: &Reporter,
    ) -> Result<Vec<Self>> {
        let mut loaded = Vec::new();
        for spec in specs {
            loaded.push(Self::load(sandbox, dir, spec, reporter).await?);
        }
        Ok(loaded)
    }

    /// Whether it stands for `var_files`, `[vars]`, `[backend]` or a flag.
    pub fn is_implied(&self) -> bool {
        self.implied_by.is_some()
    }

    /// What its values are said to be set by.
    pub fn origin(&self) -> String {
        self.implied_by.clone().unwrap_or_else(|| format!("step `{}`", self.step.name))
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
        let Outcome { mut result, log, refusals } = reporter.control.unless_stopped(call).await??;
        if let Ok(done) = &mut result {
            learn(&done.value)?;
            for file in &mut done.files {
                file.has_secret |= reporter.secrets.are_in_bytes(&file.content);
            }
        }
        for (level, message) in log {
            reporter.emit(Event::StepLog { step: step.clone(), level, message });
        }
        for refusal in refusals {
            reporter.warn(format!("step `{step}` {}", refusal.message), refusal.help);
        }
        result.map_err(|error| loaded.explain(error))
    }
}
