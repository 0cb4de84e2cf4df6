//! What all that runs a provider shares: its package, the start of its process, and its schemas as bytes.

pub(crate) mod description;
mod eviction;
pub(crate) mod handshake;
mod last_words;
mod package;
mod protobuf;
pub(crate) mod store;

pub(crate) use description::Description;
pub(crate) use eviction::{Lease, evict};
pub(crate) use handshake::Protocol;
pub(crate) use package::Package;
