//! The settings of a runner.

use std::net::IpAddr;
use std::sync::Arc;

use serde_json::Value;

use crate::Policy;

/// Takes one entry of the log, a JSON object with a `type`. No entry holds a secret.
pub type Log = Arc<dyn Fn(Value) + Send + Sync>;

/// How to serve.
pub struct Options {
    /// The address to listen on. `None` is every interface.
    pub address: Option<IpAddr>,
    /// The port to listen on. With 0 any free one is taken, and logged.
    pub port: u16,
    /// The namespace of the Secret `tls_secret`.
    pub namespace: String,
    /// The name of the Secret that holds the certificates.
    pub tls_secret: String,
    /// The size of the largest request or reply.
    pub max_message_bytes: usize,
    /// The operator's policy. With none, only the source's own steps and secrets are bounded.
    pub policy: Option<Policy>,
    /// Whether to log each plan's text before it is applied.
    pub logs_plans: bool,
    /// Receives every entry of the log.
    pub log: Log,
}
