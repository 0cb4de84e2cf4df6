//! What a platform needs to store events: when each came, in which run, and in which order.

use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use serde::{Serialize, Serializer};

use crate::Event;
use crate::os::random_hex;

/// An event with its place in a run. Its JSON is the event's, with three more members.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Stamped<T = Event> {
    /// What has happened.
    #[serde(flatten)]
    pub event: T,
    /// When it was reported. In JSON this is RFC 3339, in UTC and with milliseconds.
    #[serde(serialize_with = "as_rfc3339")]
    pub time: SystemTime,
    /// The run's id.
    pub run_id: String,
    /// Its number in the run, from 1 and with no gaps.
    pub seq: u64,
}

/// Numbers the events of one run. [`Control::stamped`](crate::Control::stamped) has one of its own; use
/// this to put lines of yours into the same sequence.
#[derive(Debug)]
pub struct Stamper {
    run_id: String,
    count: Mutex<u64>,
}

impl Stamper {
    /// With no `run_id`, it makes a random one.
    pub fn new(run_id: Option<String>) -> Self {
        Self {
            run_id: run_id.unwrap_or_else(|| random_hex().unwrap_or_default()),
            count: Mutex::default(),
        }
    }

    /// The id that each stamp has.
    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    /// Stamps `event`, and hands it to `deliver` before any later one can be.
    pub fn stamp<T>(&self, event: T, deliver: impl FnOnce(Stamped<T>)) {
        let mut count = self.count.lock().unwrap_or_else(PoisonError::into_inner);
        *count += 1;
        deliver(Stamped {
            event,
            time: SystemTime::now(),
            run_id: self.run_id.clone(),
            seq: *count,
        });
    }
}

fn as_rfc3339<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_rfc3339_millis(*time))
}
