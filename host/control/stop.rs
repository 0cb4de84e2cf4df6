//! The caller's hold on a run: events out, a stop in.

use std::fmt;
use std::sync::Arc;

use tokio::sync::watch;

use crate::report::Result;
use crate::{Error, Event};

/// Receives a run's events, and can stop it. Clones share the stop.
#[derive(Clone)]
pub struct Control {
    pub(super) observer: Arc<dyn Fn(Event) + Send + Sync>,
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
