//! The record of each grant that a call used or was refused.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Event;

/// Past either limit the step is ended, so that nothing that it does goes unrecorded.
const MAX_ENTRIES: usize = 100_000;
const MAX_BYTES: usize = 16 << 20;

/// Clones share the record, so that it outlasts a call that is cancelled.
#[derive(Clone, Default)]
pub(crate) struct Audit(Arc<Mutex<Tally>>);

#[derive(Default)]
struct Tally {
    uses: HashMap<AuditEntry, Uses>,
    /// The length of all distinct targets.
    bytes: usize,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct AuditEntry {
    /// The grant's key under `allow`.
    pub grant: &'static str,
    pub target: String,
    pub allowed: bool,
}

struct Uses {
    /// How many entries there were before this one.
    first: usize,
    count: u64,
}

/// The error that ends a step whose audit is too large.
#[derive(Debug)]
pub(super) struct AuditFull;

impl Audit {
    pub(super) fn add(&self, entry: AuditEntry) {
        let Tally { uses, bytes } = &mut *self.lock();
        let first = uses.len();
        let length = entry.target.len();
        let first_use = || {
            *bytes += length;
            Uses { first, count: 0 }
        };

        uses.entry(entry).or_insert_with(first_use).count += 1;
    }

    pub(super) fn check_size(&self) -> Result<(), AuditFull> {
        let tally = self.lock();
        if tally.uses.len() > MAX_ENTRIES || tally.bytes > MAX_BYTES {
            return Err(AuditFull);
        }
        Ok(())
    }

    /// Empties the record. The events are in the order of first use, and not redacted yet.
    pub(super) fn take_events(&self, step: &str, sha256: &str) -> Vec<Event> {
        let uses = std::mem::take(&mut *self.lock()).uses;
        let mut entries: Vec<_> = uses.into_iter().collect();
        entries.sort_by_key(|(_, uses)| uses.first);

        let event = |(entry, uses): (AuditEntry, Uses)| Event::Audit {
            step: step.to_owned(),
            sha256: sha256.to_owned(),
            grant: entry.grant.to_owned(),
            target: entry.target,
            allowed: entry.allowed,
            count: uses.count,
        };
        entries.into_iter().map(event).collect()
    }

    fn lock(&self) -> MutexGuard<'_, Tally> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for AuditFull {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "asked for more than the audit holds: 100,000 different things, or 16 MiB of names",
        )
    }
}

impl std::error::Error for AuditFull {}
