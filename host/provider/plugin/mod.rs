//! A provider in a process of its own.

mod calls;
mod channel;
mod connection;
mod diagnostics;
mod msgpack;
mod process;
mod protocol;
mod schemas;
mod start;
mod wire;

pub(super) use connection::Plugin;
pub(super) use diagnostics::Call;
pub(super) use process::Process;
