//! The notice that a run has yet to send.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::step::Notice;

/// The notice that a run owes, as far as it is known. Sending it takes it, so it is sent only once.
#[derive(Default)]
pub(super) struct Owed(Mutex<Option<Debt>>);

#[derive(Default)]
pub(super) struct Debt {
    pub notice: Notice,
    /// Whether the run rests with a plan, where its caller may well leave it.
    pub is_at_rest: bool,
}

impl Owed {
    pub fn lock(&self) -> MutexGuard<'_, Option<Debt>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
