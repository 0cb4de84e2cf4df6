//! The settings of a runner.

use std::net::IpAddr;
use std::sync::Arc;

use serde_json::Value;

use crate::Policy;

/// Takes one entry of the log, a JSON object with a `type`. None holds a secret.
pub type Log = Arc<dyn Fn(Value) + Send + Sync>;

/// How to serve.
pub struct Options {
    /// `None` is every interface.
    pub address: Option<IpAddr>,
    /// With 0 any free one is taken, and logged.
    pub port: u16,
    /// Where the Secret `tls_secret` is.
    pub namespace: String,
    /// Holds the certificates.
    pub tls_secret: String,
    /// In either direction.
    pub max_message_bytes: usize,
    /// With none, only the source's own steps and secrets are bounded.
    pub policy: Option<Policy>,
    /// Whether to log each plan's text before it is applied.
    pub logs_plans: bool,
    /// Gets every entry.
    pub log: Log,
}
