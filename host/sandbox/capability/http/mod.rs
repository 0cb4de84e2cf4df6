//! The standard `wasi:http`, by the grant `allow.http`.
//!
//! A request passes through `intake.rs`, which waits until it is whole, and `call.rs`, which has
//! `outbound.rs` judge and fill it, `transport.rs` send it, and `echo.rs` mask the reply.

mod call;
mod echo;
mod grant;
mod intake;
mod message;
mod outbound;
mod service;
mod traffic;
mod transport;

pub(super) use call::SEND;
pub(in crate::sandbox) use call::serve;
pub(crate) use grant::{HttpDestination, HttpGrant, Network, SecretValues, SendableSecret};
pub(in crate::sandbox) use intake::Intake;
pub(crate) use service::Services;
pub use service::{Service, ServiceCaller};
pub(in crate::sandbox) use traffic::Traffic;
