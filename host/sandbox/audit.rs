//! The record of each grant that a call used or was refused.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Step;
use super::call::CallState;
use super::wit::types::Failure;
use crate::Event;

/// Past either, the step is ended, so that nothing that it does goes unrecorded.
const MAX_ENTRIES: usize = 100_000;
const MAX_BYTES: usize = 16 << 20;

/// No name or command that a grant can match is longer.
const MAX_TARGET_BYTES: usize = 64 << 10;

/// It lies outside the call's store, so that it outlasts a call that is cancelled.
#[derive(Default)]
pub(crate) struct Audit(Mutex<Held>);

#[derive(Default)]
struct Held {
    /// When each was first seen, and how often.
    entries: HashMap<Entry, (usize, u64)>,
    bytes: usize,
}

#[derive(PartialEq, Eq, Hash)]
struct Entry {
    grant: &'static str,
    target: String,
    allowed: bool,
}

#[derive(Debug)]
pub(super) struct Full;

impl fmt::Display for Full {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "asked for more than the audit holds: 100,000 different things, or 16 MiB of names",
        )
    }
}

impl std::error::Error for Full {}

impl Audit {
    fn lock(&self) -> MutexGuard<'_, Held> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Step {
    /// Empties the record. The events are in the order of first use, and not redacted yet.
    pub fn take_audit(&self) -> Vec<Event> {
        let mut entries = Vec::from_iter(std::mem::take(&mut *self.audit.lock()).entries);
        entries.sort_by_key(|&(_, (order, _))| order);
        let event = |(
            Entry {
                grant,
                target,
                allowed,
            },
            (_, count),
        )| Event::Audit {
            step: self.name.clone(),
            sha256: self.component.digest.clone(),
            grant: grant.to_owned(),
            target,
            allowed,
            count,
        };
        entries.into_iter().map(event).collect()
    }
}

impl CallState {
    /// `grant` is its key under `allow`.
    pub(super) fn audit(&self, grant: &'static str, target: &str, allowed: bool) {
        // A cut could leave the start of a secret, which redaction would not know.
        let target = if target.len() > MAX_TARGET_BYTES {
            "(too long to show)"
        } else {
            target
        };
        let target = self.placeholders.mask(target.as_bytes());
        let Held { entries, bytes } = &mut *self.step.audit.lock();
        let (order, length) = (entries.len(), target.len());
        let first = || {
            *bytes += length;
            (order, 0)
        };
        entries
            .entry(Entry {
                grant,
                target,
                allowed,
            })
            .or_insert_with(first)
            .1 += 1;
    }

    /// A request that was granted counts as used even if it then failed.
    pub(super) fn audit_reply<T>(
        &self,
        grant: &'static str,
        target: &str,
        reply: &Result<T, Failure>,
    ) -> Result<(), Full> {
        self.audit(grant, target, !matches!(reply, Err(Failure::Denied(_))));
        self.check_audit()
    }

    pub(super) fn check_audit(&self) -> Result<(), Full> {
        let held = self.step.audit.lock();
        if held.entries.len() > MAX_ENTRIES || held.bytes > MAX_BYTES {
            Err(Full)
        } else {
            Ok(())
        }
    }
}
