//! What a provider reports of itself, decoded.

use crate::provider::Schemas;

/// What a provider reports of itself when it starts. It stays with the process, so a process from
/// the pool is not asked again.
#[derive(Default)]
pub(super) struct Description {
    pub schemas: Schemas,
    /// Whether the provider has a `provider_meta` schema.
    pub has_meta: bool,
    /// Whether the provider wants to be asked for a plan before a delete.
    pub plans_deletes: bool,
}
