//! The versions of the plugin protocol, and what a provider reports of itself over them.

use crate::provider::Schemas;

#[derive(Clone, Copy, Default)]
pub(super) enum Protocol {
    #[default]
    Five,
    Six,
}

/// The name of a call in protocol 5, then its name in protocol 6.
pub(super) type Method = [&'static str; 2];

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
