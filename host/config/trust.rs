//! How far a stack is trusted.

use std::sync::Arc;

use super::policy::{BoundPolicy, Coverage};
use crate::terraform::CliLimits;

/// Who stands behind a stack's configuration and module.
#[derive(Debug, Clone)]
pub(crate) enum Trust {
    /// The user trusts both, as with a Makefile. There is no policy.
    Full,
    /// The module is trusted, and its CLI runs as the user's own would. A policy bounds the
    /// configuration: steps, secrets and paths. `serve` has this when it is given no policy.
    Module(Arc<BoundPolicy>),
    /// Neither is trusted. A policy bounds the configuration and the module, and the CLI is
    /// confined.
    Tenant(Arc<BoundPolicy>),
}

impl Trust {
    pub(super) fn under(policy: BoundPolicy) -> Self {
        match policy.coverage {
            Coverage::Configuration => Self::Module(policy.into()),
            Coverage::Everything => Self::Tenant(policy.into()),
        }
    }

    pub fn is_full(&self) -> bool {
        matches!(self, Self::Full)
    }

    /// The policy that bounds the configuration.
    pub fn policy(&self) -> Option<&Arc<BoundPolicy>> {
        match self {
            Self::Full => None,
            Self::Module(policy) | Self::Tenant(policy) => Some(policy),
        }
    }

    pub fn cli_limits(&self) -> Option<CliLimits> {
        self.module_policy().map(|policy| policy.cli.limits)
    }

    /// The policy that bounds the module and the CLI.
    pub fn module_policy(&self) -> Option<&Arc<BoundPolicy>> {
        match self {
            Self::Full | Self::Module(_) => None,
            Self::Tenant(policy) => Some(policy),
        }
    }
}
