//! The loaded steps of one run. In a run, every call of a step goes through a method of [`Steps`].

use std::collections::BTreeMap;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use super::notice::Notice;
use super::ready::ReadyStep;
use super::recorder::Recorder;
use crate::case::Trial;
use crate::config::steps::StepSpec;
use crate::control::Reporter;
use crate::report::Result;
use crate::runtime::fetch_secret;
use crate::sandbox::{
    Assigned, BackendChoice, Done, Network, Offered, Outcome, OutputChanges, PendingFile,
    ProtectedPaths, Refusal, Sandbox, Scope, SecretValues, Sections, SendableSecret, Step,
};
use crate::secret::Secrets;
use crate::{
    Control, ErrorKind, Event, Finding, Json, LogLevel, RunContext, Runtime, Stack, StepKind,
};

const NOTICE_TIME_AFTER_STOP: Duration = Duration::from_secs(5);

pub(crate) struct Steps {
    sandbox: Arc<Sandbox>,
    /// What the steps' calls share. Change it through [`scope_mut`](Self::scope_mut).
    pub scope: Arc<Scope>,
    pub reporter: Reporter,
    loaded: Vec<ReadyStep>,
    pub recorder: Option<Recorder>,
}

impl Steps {
    /// Makes a set with no steps and no secrets, in the default workspace.
    pub fn new(
        runtime: &Runtime,
        stack: &Stack,
        protected_paths: ProtectedPaths,
        reporter: &Reporter,
    ) -> Self {
        let sendable = stack.secrets.iter().map(|secret| {
            let sendable = SendableSecret {
                to: secret.to_http.clone(),
                is_for_module: secret.to_var.is_some(),
                value: None,
            };
            (secret.name.clone(), sendable)
        });
        let scope = Scope {
            host: runtime.host.clone(),
            protected_paths,
            stack: stack.name.clone(),
            workspace: "default".to_owned(),
            context: RunContext::default(),
            secrets: BTreeMap::new(),
            known_secrets: reporter.secrets.clone(),
            network: Network {
                is_bounded: !stack.trust.is_full(),
                secrets: sendable.collect(),
                values: SecretValues::Real,
                services: runtime.services.clone(),
                tenant: stack.opener.tenant.clone(),
            },
        };
        Self {
            sandbox: runtime.sandbox.clone(),
            scope: scope.into(),
            reporter: reporter.clone(),
            loaded: Vec::new(),
            recorder: None,
        }
    }

    /// Records the calls of the steps that are loaded from now on. `dir` is a path from `stack_dir`.
    pub fn record_in(&mut self, stack_dir: &Path, dir: &Path) -> Result<()> {
        let recorder = Recorder::new(stack_dir, dir)?;
        let hidden = (
            recorder.dir.clone(),
            "recordings hold what other steps were given",
        );
        self.scope_mut().protected_paths.hidden.push(hidden);
        self.recorder = Some(recorder);
        Ok(())
    }

    /// Gives the shorthand `name` another config.
    pub fn reconfigure(&mut self, name: &str, config: Json) {
        for ready in self
            .loaded
            .iter_mut()
            .filter(|ready| ready.step.name == name)
        {
            ready.step = Arc::new(ready.step.with_config(config.clone()));
        }
    }

    /// Loads a step, and leaves it to the caller to keep.
    pub async fn load(&self, stack: &Stack, spec: &StepSpec) -> Result<ReadyStep> {
        ReadyStep::load(
            &self.sandbox,
            stack,
            spec,
            self.recorder.is_some(),
            &self.reporter,
        )
        .await
    }

    /// Loads steps, and keeps them for [`of_kind`](Self::of_kind).
    pub async fn add(&mut self, stack: &Stack, specs: &[StepSpec]) -> Result<()> {
        for spec in specs {
            let step = self.load(stack, spec).await?;
            self.loaded.push(step);
        }
        Ok(())
    }

    /// Makes a set of `step` alone, for one call. The secrets that the call learns, and its audit,
    /// stay apart from those of every other call.
    pub(super) fn isolating(&self, step: &ReadyStep, control: &Control) -> (Self, ReadyStep) {
        let secrets = self.reporter.secrets.with_texts_of(&Secrets::default());
        let step = ReadyStep {
            step: step.step.for_concurrent_call().into(),
            spec: step.spec.clone(),
        };
        let steps = Self {
            sandbox: self.sandbox.clone(),
            scope: Scope {
                known_secrets: secrets.clone(),
                ..Scope::clone(&self.scope)
            }
            .into(),
            reporter: Reporter {
                control: control.clone(),
                secrets,
                memo: Default::default(),
            },
            loaded: vec![step.clone()],
            recorder: None,
        };
        (steps, step)
    }

    /// The steps that export `kind`, in the order in which they are called.
    pub fn of_kind(&self, kind: StepKind) -> Vec<ReadyStep> {
        self.loaded
            .iter()
            .filter(|ready| ready.step.component.exports(kind))
            .cloned()
            .collect()
    }

    pub fn scope_mut(&mut self) -> &mut Scope {
        Arc::make_mut(&mut self.scope)
    }

    /// Lets steps have placeholders for the stack's declared secrets, and send them.
    pub fn offer_secrets(&mut self, secrets: &BTreeMap<String, String>) {
        for (name, text) in secrets {
            self.offer_secret(name, text);
        }
    }

    /// Fetches and offers the secrets that the loaded steps of `kinds` may send in requests, for
    /// work that otherwise uses none. One that cannot be fetched gets a warning.
    pub async fn offer_sendable_secrets(&mut self, stack: &Stack, kinds: &[StepKind]) {
        let senders: Vec<_> = kinds.iter().flat_map(|&kind| self.of_kind(kind)).collect();
        let reporter = self.reporter.clone();
        for secret in &stack.secrets {
            let is_granted = |ready: &ReadyStep| ready.step.grants.secrets.contains(&secret.name);
            if secret.to_http.origins.is_empty() || !senders.iter().any(is_granted) {
                continue;
            }
            match fetch_secret(&self.scope.host, stack, secret, &reporter).await {
                Ok(text) => self.offer_secret(&secret.name, &text),
                Err(error) if *error.kind() == ErrorKind::Stopped => {}
                Err(error) => reporter.warn(error.to_string(), "no step can send it".to_owned()),
            }
        }
    }

    fn offer_secret(&mut self, name: &str, text: &str) {
        let scope = self.scope_mut();
        let value = Json::string(text);
        if let Some(sendable) = scope.network.secrets.get_mut(name) {
            sendable.value = Some(value.clone());
        }
        scope.secrets.insert(name.to_owned(), value);
    }

    /// Has placeholders stand for these texts, everywhere but in a request.
    pub fn offer_stand_ins(&mut self, secrets: &BTreeMap<String, String>) {
        let values = secrets
            .iter()
            .map(|(name, text)| (name.clone(), Json::string(text)));
        let scope = self.scope_mut();
        scope.secrets = values.collect();
        scope.network.values = SecretValues::StandIns;
    }

    /// Calls a `vars` step. `learn` makes the secrets among the new variables known, before the
    /// step's log is shown.
    pub async fn vars(
        &self,
        ready: &ReadyStep,
        so_far: &[Offered<'_>],
        learn: impl FnOnce(&[Assigned]) -> Result<()>,
    ) -> Result<Vec<Assigned>> {
        let call = Box::pin(self.sandbox.vars(&ready.step, &self.scope, so_far));
        Ok(self
            .drive(ready, StepKind::Vars, call, |assigned| learn(assigned))
            .await?
            .value)
    }

    /// Calls a `backend` step. Returns `None` if the step leaves the backend as it is.
    pub async fn backend(
        &self,
        ready: &ReadyStep,
        r#type: Option<&str>,
        settings: &[Offered<'_>],
    ) -> Result<Option<BackendChoice>> {
        let call = Box::pin(
            self.sandbox
                .backend(&ready.step, &self.scope, r#type, settings),
        );
        Ok(self
            .drive(ready, StepKind::Backend, call, |_| Ok(()))
            .await?
            .value)
    }

    /// Calls a `files` step, and returns what it has written. Nothing is on the disk yet.
    pub async fn files(
        &self,
        ready: &ReadyStep,
        variables: &[Offered<'_>],
    ) -> Result<Vec<PendingFile>> {
        let call = Box::pin(self.sandbox.files(&ready.step, &self.scope, variables));
        Ok(self
            .drive(ready, StepKind::Files, call, |()| Ok(()))
            .await?
            .files)
    }

    /// Calls a `review` step. `view` is the masked plan. The findings are not redacted yet.
    pub async fn review(
        &self,
        ready: &ReadyStep,
        view: &str,
        sections: Sections,
    ) -> Result<Vec<Finding>> {
        let call = Box::pin(self.sandbox.review(
            &ready.step,
            &self.scope,
            view,
            Some(sections),
            &self.reporter,
        ));
        Ok(self
            .drive(ready, StepKind::Review, call, |_| Ok(()))
            .await?
            .value)
    }

    /// Calls an `outputs` step. Each output in `so_far` comes with its type.
    pub async fn outputs(
        &self,
        ready: &ReadyStep,
        so_far: &[(Offered<'_>, Json)],
    ) -> Result<Done<OutputChanges>> {
        let call = Box::pin(self.sandbox.outputs(&ready.step, &self.scope, so_far));
        self.drive(ready, StepKind::Outputs, call, |_| Ok(())).await
    }

    /// Copies the `notify` steps.
    pub fn for_notice(&self) -> Self {
        Self {
            sandbox: self.sandbox.clone(),
            scope: self.scope.clone(),
            reporter: self.reporter.clone(),
            loaded: self.of_kind(StepKind::Notify),
            recorder: self.recorder.as_ref().map(Recorder::with_no_calls),
        }
    }

    /// Calls each `notify` step, the policy's first. A failure is only reported. A stop is news too,
    /// so it leaves them a short while.
    pub async fn notify(mut self, notice: &Notice) {
        let control = self.reporter.control.clone();
        self.reporter = self.reporter.unstoppable();
        let mut listeners = self.of_kind(StepKind::Notify);
        listeners.sort_by_key(|ready| !ready.spec.is_from_policy);

        let Scope { stack, context, .. } = &*self.scope;
        let telling = async {
            for ready in &listeners {
                let told = notice.to_json(stack, context.operation, ready.step.grants.plan_values);
                let call = Box::pin(self.sandbox.notify(&ready.step, &self.scope, &told));
                if let Err(error) = self.drive(ready, StepKind::Notify, call, |()| Ok(())).await {
                    self.reporter
                        .warn(error.to_string(), error.help().map(str::to_owned));
                }
            }
        };
        let giving_up = async {
            control.stopped().await;
            tokio::time::sleep(NOTICE_TIME_AFTER_STOP).await;
        };
        tokio::select! {
            () = telling => {}
            () = giving_up => self.reporter.warn("the run was stopped before every `notify` step had ended", None),
        }
        self.write_recordings().await;
    }

    /// Brings the recordings up to date, if the run makes any.
    pub async fn write_recordings(&self) {
        if let Some(recorder) = &self.recorder {
            recorder
                .write_all(&self.sandbox, &self.scope, &self.reporter)
                .await;
        }
    }

    /// Runs one call and reports on it. Its log and its audit are shown only after `learn`.
    #[tracing::instrument(name = "step", skip_all, fields(name = ready.step.name, %kind, sha256 = ready.step.component.digest))]
    /// `call` is boxed, so that the futures of all the stages above stay small.
    async fn drive<T>(
        &self,
        ready: &ReadyStep,
        kind: StepKind,
        call: Pin<Box<impl Future<Output = Result<Outcome<T>>>>>,
        learn: impl FnOnce(&T) -> Result<()>,
    ) -> Result<Done<T>> {
        let reporter = &self.reporter;
        let name = &ready.step.name;
        reporter.emit(Event::StepStarted {
            step: name.clone(),
            kind,
        });
        let _audit_guard = AuditGuard {
            step: &ready.step,
            reporter,
        };

        let mut outcome = reporter.control.unless_stopped(call).await??;
        let trial = outcome
            .transcript
            .is_some()
            .then(|| Trial::from_outcome(name, &mut outcome));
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
            recorder.hold(ready, kind, trial);
        }
        report_end(reporter, name, log, refusals);
        result.map_err(|error| ready.explain(error))
    }
}

/// Reports a call's audit when it is dropped: after the call's secrets are known, or when it is cancelled.
struct AuditGuard<'a> {
    step: &'a Step,
    reporter: &'a Reporter,
}

impl Drop for AuditGuard<'_> {
    fn drop(&mut self) {
        for event in self.step.take_audit() {
            self.reporter.emit(event);
        }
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
