//! What a provider reports of itself, decoded.

use std::collections::BTreeMap;

use crate::provider::Schemas;

/// What a provider reports of itself when it starts. It stays with the process, so a process from
/// the pool is not asked again.
#[derive(Default)]
pub(super) struct Description {
    pub schemas: Schemas,
    /// The version of the identity's schema, for each type of resource that has one.
    pub identity_versions: BTreeMap<String, i64>,
    /// Whether the provider has a `provider_meta` schema.
    pub has_meta: bool,
    /// Whether the provider wants to be asked for a plan before a delete.
    pub plans_deletes: bool,
}
