//! The last stage: `notify` steps hear once how an operation ended, however it did.

use tokio::runtime::Handle;

use super::owed::Debt;
use crate::config::StepSpec;
use crate::control::Reporter;
use crate::report::Result;
use crate::runtime::fetch_component;
use crate::sandbox::kinds_of;
use crate::step::{Ledger, Notice, Steps, context, protected_paths};
use crate::{Error, Event, Operation, Run, RunOptions, Runtime, Stack, StepKind};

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

    /// Says that the run goes on to `operation`. A notice that was sent is not owed again.
    pub(super) fn go_on_to(&mut self, operation: Operation) {
        self.steps.scope_mut().context.operation = Some(operation);
        if let Some(debt) = &mut *self.owed.lock() {
            debt.is_at_rest = false;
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
    pub(crate) fn rest(&self) {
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

impl Runtime {
    /// Tells the `notify` steps of a stack whose operation has ended before it had a [`Run`]. They are
    /// loaded alone, since what has failed may be another step. `error` must be masked. With none,
    /// there was nothing to do.
    pub(crate) async fn announce_unstarted(
        &self,
        stack: &Stack,
        options: &RunOptions,
        reporter: &Reporter,
        error: Option<&Error>,
    ) {
        let announcing = async {
            // What a step or its secret fails on here may be the run's own error, which is reported already.
            let reported = error.map(Error::to_string);
            let mut reporter = reporter.clone();
            reporter.control = reporter.control.without(move |event| {
                matches!(event, Event::Diagnostic(it) if Some(&it.summary) == reported.as_ref())
            });

            // A grant that the policy refuses has been audited already.
            let mut loading = reporter.unstoppable();
            loading.control = loading
                .control
                .without(|event| matches!(event, Event::Audit { .. }));
            let Some(mut steps) = self.load_listeners(stack, options, &loading).await else {
                return;
            };
            steps.reporter = reporter;
            steps
                .offer_sendable_secrets(stack, &[StepKind::Notify])
                .await;

            let notice = Notice {
                error: error.cloned(),
                ..Notice::default()
            };
            steps.notify(&notice).await;
        };
        Box::pin(announcing).await;
    }

    /// Loads the stack's `notify` steps, if it has any.
    async fn load_listeners(
        &self,
        stack: &Stack,
        options: &RunOptions,
        reporter: &Reporter,
    ) -> Option<Steps> {
        let host = &self.host;
        let specs = self.notify_specs(stack, reporter).await;
        if specs.is_empty() {
            return None;
        }

        let ledger = stack.dirs(host).and_then(|dirs| Ledger::read(stack, &dirs));
        let has_ledger = ledger.is_ok();
        let ledger = ledger.unwrap_or_else(|_| Ledger::empty());
        let mut protected = protected_paths::for_run(host, stack, &[], &ledger);
        options.overrides.protect(&mut protected);
        let mut steps = Steps::new(self, stack, protected, reporter);
        steps.scope_mut().workspace = options.workspace_of(host, stack);
        steps.scope_mut().context =
            context::complete(&host.environment, stack, &options.context).await;
        let hides_recordings = options
            .record
            .as_ref()
            .is_none_or(|dir| steps.record_in(&stack.dir, dir).is_ok());
        steps.recorder = None;

        for mut spec in specs {
            // The run has not learnt its secrets, so it cannot tell which files hold one.
            let reads = &mut spec.grants.read;
            reads.retain(|glob| has_ledger && hides_recordings && !glob.has_wildcard());

            if let Err(failure) = steps.add(stack, &[spec]).await {
                reporter.warn(failure.to_string(), failure.help().map(str::to_owned));
            }
        }
        Some(steps)
    }

    /// Only its component tells a step's kinds. It need not be compiled for that.
    async fn notify_specs(&self, stack: &Stack, reporter: &Reporter) -> Vec<StepSpec> {
        let mut specs = Vec::new();
        for spec in stack.steps.iter().filter(|spec| spec.implied_by.is_none()) {
            let policy = stack.trust.policy().filter(|_| spec.is_request);
            if policy.is_some_and(|policy| policy.check_source(spec).is_err()) {
                continue;
            }
            let component =
                fetch_component(&self.host, &spec.source, &spec.name, &stack.dir, reporter);
            if component
                .await
                .is_ok_and(|bytes| kinds_of(&bytes).contains(&StepKind::Notify))
            {
                specs.push(spec.clone());
            }
        }
        specs
    }
}
