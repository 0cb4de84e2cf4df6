//! The last stage: `notify` steps hear once how an operation ended, however it did.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::runtime::Handle;

use crate::config::StepSpec;
use crate::control::Reporter;
use crate::report::Result;
use crate::runtime::{fetch_component, fetch_secret};
use crate::sandbox::kinds_of;
use crate::step::{Ledger, Notice, Steps, context, protected_paths};
use crate::{Error, Operation, Run, RunOptions, Runtime, Stack, StepKind};

/// The notice that a run owes, as far as it is known. Sending it takes it, so it is sent only once.
#[derive(Default)]
pub(super) struct Owed(Mutex<Option<Debt>>);

#[derive(Default)]
struct Debt {
    notice: Notice,
    /// Whether the run rests with a reviewed plan, where its caller may well leave it.
    is_at_rest: bool,
}

impl Owed {
    fn lock(&self) -> MutexGuard<'_, Option<Debt>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Run {
    /// Says what the run is for from now on. If that is announced, it owes a notice, which keeps all
    /// that was noted for one so far.
    pub(crate) fn begin(&mut self, operation: Operation) {
        self.steps.scope_mut().context.operation = Some(operation);
        let mut owed = self.owed.lock();
        if operation.is_announced() && !self.steps.of_kind(StepKind::Notify).is_empty() {
            owed.get_or_insert_default().is_at_rest = false;
        } else {
            *owed = None;
        }
    }

    pub(super) fn operation(&self) -> Option<Operation> {
        self.steps.scope.context.operation
    }

    /// Adds to the notice. `add` is not called if none is owed.
    pub(super) fn note(&self, add: impl FnOnce(&mut Notice)) {
        if let Some(debt) = &mut *self.owed.lock() {
            add(&mut debt.notice);
        }
    }

    /// Says that dropping the run now is no failure.
    pub(super) fn rest(&self) {
        if let Some(debt) = &mut *self.owed.lock() {
            debt.is_at_rest = true;
        }
    }

    /// Sends the notice, if one is still owed. `error` must be masked.
    pub(crate) async fn announce(&self, error: Option<&Error>) {
        let Some(Debt { mut notice, .. }) = self.owed.lock().take() else {
            return;
        };
        notice.error = error.cloned();
        // Every stage can end here, and unboxed, each one's future would grow by a step's call.
        Box::pin(self.steps.for_notice().notify(&notice)).await;
    }

    /// Masks a stage's error, and announces it as the run's end.
    pub(crate) async fn unless_failed<T>(&self, result: Result<T>) -> Result<T> {
        let error = match self.cli.reporter.clean(result) {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        self.announce(Some(&error)).await;
        Err(error)
    }

    /// Announces the last stage's result, whichever it is.
    pub(crate) async fn conclude_with<T>(&self, result: Result<T>) -> Result<T> {
        let result = self.cli.reporter.clean(result);
        self.announce(result.as_ref().err()).await;
        result
    }
}

/// A run that is dropped with its notice unsent leaves that to a task, for which
/// [`Runtime::idle`] waits.
impl Drop for Run {
    fn drop(&mut self) {
        let (Some(mut debt), Ok(executor)) = (self.owed.lock().take(), Handle::try_current())
        else {
            return;
        };
        debt.notice.error = (!debt.is_at_rest).then(Error::stopped);
        let steps = self.steps.for_notice();
        // The stack keeps an archive's files, which a step may read.
        let kept = (self.runtime.activity.subscribe(), self.stack.clone());
        executor.spawn(async move {
            steps.notify(&debt.notice).await;
            drop(kept);
        });
    }
}

/// A stack whose operation has ended before it had a [`Run`].
pub(crate) struct Unstarted<'a> {
    pub runtime: &'a Runtime,
    pub stack: &'a Stack,
    pub options: &'a RunOptions,
    pub reporter: &'a Reporter,
}

impl Unstarted<'_> {
    /// Loads the `notify` steps alone, since what has failed may be another step, and tells them.
    /// `error` must be masked. With none, there was nothing to do.
    pub async fn announce(&self, error: Option<&Error>) {
        Box::pin(self.load_and_notify(error)).await;
    }

    async fn load_and_notify(&self, error: Option<&Error>) {
        let Self {
            runtime,
            stack,
            options,
            ..
        } = *self;
        let host = &runtime.host;
        let reporter = &self.reporter.unstoppable();
        let mut specs = self.notify_steps(reporter).await;
        let ledger = stack.dirs(host).and_then(|dirs| Ledger::read(stack, &dirs));
        let ledger = ledger.unwrap_or_else(|_| {
            // Only the ledger tells which files hold a secret.
            specs.retain(|spec| spec.grants.read.is_empty());
            Ledger::empty()
        });
        if specs.is_empty() {
            return;
        }

        let mut protected = protected_paths::for_run(host, stack, &[], &ledger);
        options.overrides.protect(&mut protected);
        let mut steps = Steps::new(runtime, stack, protected, reporter);
        steps.scope_mut().workspace = options.workspace_of(host, stack);
        steps.scope_mut().context =
            context::complete(&host.environment, stack, &options.context).await;

        for &spec in &specs {
            // The run's own error may be that this step cannot be loaded.
            if let Err(failure) = steps.add(stack, std::slice::from_ref(spec)).await
                && error.is_none_or(|error| error.to_string() != failure.to_string())
            {
                reporter.warn(failure.to_string(), failure.help().map(str::to_owned));
            }
        }
        steps.offer_secrets(&self.secrets_for(&specs, reporter).await);

        let notice = Notice {
            error: error.cloned(),
            ..Notice::default()
        };
        steps.notify(&notice).await;
    }

    /// Only its component tells a step's kinds. It need not be compiled for that.
    async fn notify_steps(&self, reporter: &Reporter) -> Vec<&StepSpec> {
        let stack = self.stack;
        let mut specs = Vec::new();
        for spec in stack.steps.iter().filter(|spec| spec.implied_by.is_none()) {
            let policy = stack.trust.policy().filter(|_| spec.is_request);
            if policy.is_some_and(|policy| policy.check_source(spec).is_err()) {
                continue;
            }
            let component = fetch_component(
                &self.runtime.host,
                &spec.source,
                &spec.name,
                &stack.dir,
                reporter,
            );
            if component
                .await
                .is_ok_and(|bytes| kinds_of(&bytes).contains(&StepKind::Notify))
            {
                specs.push(spec);
            }
        }
        specs
    }

    /// Fetches the secrets that `specs` are granted. A step that reads files by a wildcard could meet
    /// any secret there, so then all are made known.
    async fn secrets_for(
        &self,
        specs: &[&StepSpec],
        reporter: &Reporter,
    ) -> BTreeMap<String, String> {
        let mut globs = specs.iter().flat_map(|spec| &spec.grants.read);
        let needs_all = globs.any(|glob| glob.has_wildcard());

        let mut values = BTreeMap::new();
        for secret in &self.stack.secrets {
            if (needs_all
                || specs
                    .iter()
                    .any(|spec| spec.grants.secrets.contains(&secret.name)))
                && let Ok(value) =
                    fetch_secret(&self.runtime.host, self.stack, secret, &reporter.secrets).await
            {
                values.insert(secret.name.clone(), value);
            }
        }
        values
    }
}
