//! How one resource fares in an apply.

use std::time::Duration;

use serde::Serialize;
use tokio::sync::watch;

/// How often `Applying` is repeated.
const PULSE: Duration = Duration::from_secs(1);

/// One event of a [`Watch`]. Any status other than `Applying` is the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Its provider has begun. This comes again each second.
    Applying,
    /// It is as planned, and is saved.
    Succeeded,
    /// The resource failed, and the apply's error says why.
    Failed,
    /// The apply ended before it had finished with the resource.
    Skipped,
}

/// The events of one resource, from [`ReviewedResources::watch`](super::ReviewedResources::watch).
#[derive(Debug)]
pub struct Watch(Option<watch::Receiver<Option<Status>>>);

impl Watch {
    pub(super) fn subscribe(status: &watch::Sender<Option<Status>>) -> Self {
        Self(Some(status.subscribe()))
    }

    /// Waits for the next event, and returns `None` after the last. A caller that is slow to ask
    /// misses only `Applying` events.
    pub async fn next(&mut self) -> Option<Status> {
        let receiver = self.0.as_mut()?;
        let pulse = if receiver.borrow().is_some() {
            PULSE
        } else {
            Duration::MAX
        };

        let status = match tokio::time::timeout(pulse, receiver.changed()).await {
            Ok(Err(_)) => Status::Skipped,
            _ => receiver.borrow_and_update().unwrap_or(Status::Skipped),
        };
        if status != Status::Applying {
            self.0 = None;
        }
        Some(status)
    }
}
