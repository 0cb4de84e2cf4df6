//! The host's one HTTP client, patterns for URLs, gRPC's codec, and the check of signed downloads.

mod address;
mod client;
#[cfg(any(feature = "flux", feature = "providers"))]
mod grpc;
mod pattern;
#[cfg(any(feature = "install", feature = "providers"))]
pub(crate) mod signature;
mod trust;

pub(crate) use address::is_public;
pub(crate) use client::{
    MAX_REDIRECTS, body, client, client_at, download, download_with_progress, failed, host,
    is_loopback, location, may_follow, root_cause, send,
};
#[cfg(any(feature = "flux", feature = "providers"))]
pub(crate) use grpc::BytesCodec;
pub(crate) use pattern::{UrlPattern, climbs};
