//! The CLI's own configuration, which is the host's and never a stack's.

mod files;
#[cfg_attr(
    not(feature = "providers"),
    expect(dead_code, reason = "only `provider` downloads")
)]
mod installation;
pub(crate) mod syntax;

pub(crate) use files::{has_plugin_cache, mentions};
pub(crate) use installation::CliConfig;
#[cfg(feature = "providers")]
pub(crate) use installation::Method;
