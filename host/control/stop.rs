//! [`Control`], through which a caller receives a run's events and stops it.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::CancellationToken;

use super::{Memo, Stamped, Stamper};
use crate::report::Result;
use crate::{Error, Event};

/// Receives a run's events, and can stop it. Clones share the stop.
#[derive(Clone)]
pub struct Control {
    pub(super) observer: Arc<dyn Fn(Event) + Send + Sync>,
    /// A token is cancelled for good, so [`reset`](Self::reset) puts another in its place.
    stop: Arc<Mutex<CancellationToken>>,
    /// The memo of the run of many stacks that this one is part of.
    pub(super) shared_memo: Option<Memo>,
    pub(crate) run_id: Option<Arc<str>>,
}

impl Control {
    /// Calls `observer` with each event, on any of the run's tasks. It should not block.
    pub fn new(observer: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            observer: Arc::new(observer),
            stop: Arc::default(),
            shared_memo: None,
            run_id: None,
        }
    }

    /// As [`new`](Self::new), and each event comes with its time, the run's id and its number, one at a
    /// time. With no `run_id`, there is a random one.
    pub fn stamped(
        run_id: Option<String>,
        observer: impl Fn(Stamped) + Send + Sync + 'static,
    ) -> Self {
        let stamper = Stamper::new(run_id);
        let run_id = stamper.run_id().to_owned();
        Self::new(move |event| stamper.stamp(event, &observer)).for_run(&run_id)
    }

    /// Has steps told of `run_id`, unless [`RunOptions::context`](crate::RunOptions::context) has another.
    pub fn for_run(self, run_id: &str) -> Self {
        Self {
            run_id: Some(run_id.into()),
            ..self
        }
    }

    /// Stops the run, from any thread. A running CLI gets one interrupt, however often this is
    /// called, and the run returns once the CLI has saved state and unlocked.
    pub fn stop(&self) {
        self.token().cancel();
    }

    /// Completes once [`stop`](Self::stop) has been called.
    pub async fn stopped(&self) {
        self.token().cancelled_owned().await;
    }

    /// The same control, for runs that share `memo`.
    pub(crate) fn sharing(&self, memo: &Memo) -> Self {
        Self {
            shared_memo: Some(memo.clone()),
            ..self.clone()
        }
    }

    /// A control with the same stop and another observer.
    pub(crate) fn observed_by(&self, observer: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            observer: Arc::new(observer),
            ..self.clone()
        }
    }

    /// A control with the same stop, whose observer does not get the events that `is_dropped` picks.
    pub(crate) fn without(
        &self,
        is_dropped: impl Fn(&Event) -> bool + Send + Sync + 'static,
    ) -> Self {
        let observer = self.observer.clone();
        self.observed_by(move |event| {
            if !is_dropped(&event) {
                observer(event);
            }
        })
    }

    /// A control with the same observer, which stops with this one and can also be stopped alone.
    pub(crate) fn child(&self) -> Self {
        Self {
            stop: Arc::new(Mutex::new(self.token().child_token())),
            ..self.clone()
        }
    }

    /// Undoes a stop, for a run that is driven call by call, where a stop ends only the current call.
    pub(crate) fn reset(&self) {
        let mut token = self.lock();
        if token.is_cancelled() {
            *token = CancellationToken::new();
        }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.lock().is_cancelled()
    }

    /// Runs `work` until it is done or the run is stopped. The work must be safe to abandon.
    pub(crate) async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.stopped() => Err(Error::stopped()),
            done = work => Ok(done),
        }
    }

    fn token(&self) -> CancellationToken {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, CancellationToken> {
        self.stop.lock().unwrap_or_else(PoisonError::into_inner)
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
