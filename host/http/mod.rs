//! The host's one HTTP client, gRPC's codec, and the check of signed downloads.

mod client;
#[cfg(any(feature = "flux", feature = "providers"))]
mod grpc;
#[cfg(any(feature = "install", feature = "providers"))]
pub(crate) mod signature;

pub(crate) use client::{
    body, client, download, download_with_progress, failed, host, is_loopback, location,
    may_follow, send,
};
#[cfg(any(feature = "flux", feature = "providers"))]
pub(crate) use grpc::BytesCodec;
