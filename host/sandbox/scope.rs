//! What a run shares with the calls of its steps.

use std::collections::BTreeMap;

use super::RunContext;
use super::capability::fs::ProtectedPaths;
use super::capability::http::Network;
use crate::Json;
use crate::os::HostSettings;
use crate::secret::Secrets;

/// What a run shares with all of its steps' calls.
#[derive(Clone)]
pub(crate) struct Scope {
    pub host: HostSettings,
    pub protected_paths: ProtectedPaths,
    /// The stack's name.
    pub stack: String,
    pub workspace: String,
    pub context: RunContext,
    /// Declared secrets, by name. They reach a step only as placeholders.
    pub secrets: BTreeMap<String, Json>,
    /// Every secret that the run has met. A file that holds one cannot be read by a wildcard grant.
    pub known_secrets: Secrets,
    pub network: Network,
}
