//! What a step can ask of the host: one module for each interface that the WIT lets it import.
//!
//! A capability implements [`HostCall`](host_call::HostCall) for each of its functions, and lists
//! the function's format in [`CALL_FORMATS`]. `host_call.rs` does the rest: it permits, audits,
//! records and replays. `Read` in `fs/mod.rs` is the plainest example.

pub(crate) mod fs;
mod host_call;
pub(super) mod http;
mod log;
pub(super) mod process;
mod secrets;
mod sections;

use super::exchange::CallFormat;

/// Every call that a `[[call]]` table of a case or a recording can hold.
pub(crate) const CALL_FORMATS: [&CallFormat; 7] = [
    &process::RUN,
    &http::SEND,
    &fs::READ,
    &fs::LIST,
    &fs::WRITE,
    &secrets::GET,
    &sections::READ,
];
