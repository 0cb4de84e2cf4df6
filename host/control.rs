//! The caller's hold on a run: events out, a stop in.

use std::fmt;
use std::sync::Arc;

use tokio::sync::watch;

use crate::error::Result;
use crate::secret::Secrets;
use crate::{Diagnostic, Error, Event, Severity};

/// Receives a run's events, and can stop it. Clones share the stop.
#[derive(Clone)]
pub struct Control {
    observer: Arc<dyn Fn(Event) + Send + Sync>,
    stop: watch::Sender<bool>,
    /// Stops this one too.
    parent: Option<watch::Sender<bool>>,
}

impl Control {
    /// Calls `observer` with each event, on any of the run's tasks. It should not block.
    pub fn new(observer: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            observer: Arc::new(observer),
            stop: watch::Sender::new(false),
            parent: None,
        }
    }

    /// Stops the run, from any thread. A running CLI gets one interrupt, however often this is
    /// called, and the run returns once the CLI has saved state and unlocked.
    pub fn stop(&self) {
        self.stop.send_replace(true);
    }

    /// Completes once [`stop`](Self::stop) has been called.
    pub async fn stopped(&self) {
        // This cannot fail while `self` holds the sender.
        let wait = async |stop: &watch::Sender<bool>| {
            drop(stop.subscribe().wait_for(|&stopped| stopped).await)
        };
        tokio::select! {
            () = wait(&self.stop) => {}
            () = wait(self.parent.as_ref().unwrap_or(&self.stop)) => {}
        }
    }

    /// One with the same stop.
    pub(crate) fn observed_by(&self, observer: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            observer: Arc::new(observer),
            ..self.clone()
        }
    }

    /// The same, less some events.
    pub(crate) fn without(&self, is_dropped: fn(&Event) -> bool) -> Self {
        let observer = self.observer.clone();
        self.observed_by(move |event| {
            if !is_dropped(&event) {
                observer(event)
            }
        })
    }

    /// One with the same observer, which can also be stopped alone.
    pub(crate) fn child(&self) -> Self {
        Self {
            observer: self.observer.clone(),
            stop: watch::Sender::new(false),
            parent: Some(self.stop.clone()),
        }
    }

    /// For a run that is driven call by call, where a stop ends only the current one.
    pub(crate) fn reset(&self) {
        self.stop.send_replace(false);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.parent
            .iter()
            .chain([&self.stop])
            .any(|it| *it.borrow())
    }

    /// For work that is safe to abandon half way.
    pub(crate) async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.stopped() => Err(Error::stopped()),
            done = work => Ok(done),
        }
    }
}

impl Default for Control {
    /// Drops every event.
    fn default() -> Self {
        Self::new(drop)
    }
}

impl fmt::Debug for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Control")
            .field("stopped", &self.is_stopped())
            .finish()
    }
}

/// The only way from a run to its observer, so that every text passes the run's secrets.
#[derive(Clone)]
pub(crate) struct Reporter {
    pub control: Control,
    pub secrets: Secrets,
}

impl Reporter {
    pub fn new(control: &Control) -> Self {
        Self {
            control: control.clone(),
            secrets: Secrets::default(),
        }
    }

    /// For a stack that is only read. It has its own secrets, and its routine progress is left out.
    pub fn for_other_stack(&self) -> Self {
        let is_routine =
            |event: &Event| matches!(event, Event::CliStarted { .. } | Event::StepStarted { .. });
        Self::new(&self.control.without(is_routine))
    }

    pub fn emit(&self, mut event: Event) {
        for text in event.texts() {
            *text = self.secrets.clean(text);
        }
        self.emit_cleaned(event);
    }

    /// For texts that were cleaned beforehand: each new secret makes the next cleaning slow.
    pub fn emit_cleaned(&self, event: Event) {
        (self.control.observer)(event);
    }

    pub fn warn(&self, summary: impl Into<String>, detail: impl Into<Option<String>>) {
        self.emit(Event::Diagnostic(Diagnostic {
            severity: Severity::Warning,
            summary: summary.into(),
            detail: detail.into(),
            address: None,
            location: None,
            code: None,
        }));
    }

    /// Every public call of a run returns through here.
    pub fn clean<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|mut error| {
            error
                .texts()
                .for_each(|text| *text = self.secrets.clean(text));
            error
        })
    }
}
