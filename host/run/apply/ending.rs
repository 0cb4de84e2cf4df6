//! What is known of an apply once the CLI has ended.

use std::collections::BTreeSet;

use crate::report::Result;
use crate::terraform::{Diagnostics, StateOutputs};

/// How an apply ended.
pub(crate) struct Ending {
    /// The new outputs, if the CLI printed all of them, which saves reading the state.
    pub outputs: Result<Option<StateOutputs>>,
    /// The CLI's diagnostics, which have not been reported yet.
    pub diagnostics: Diagnostics,
    /// Whether the CLI ended by itself, with its state in the backend.
    pub is_saved: bool,
    /// The resources that it began to create, and that may be missing from the state.
    pub unconfirmed: BTreeSet<String>,
}
