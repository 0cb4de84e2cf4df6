//! A policy once it is read and bound to one stack. The files beside this one add its checks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::denial::{listing, refusal};
use super::pattern::{self, Pattern};
use crate::Flavor;
use crate::config::{SecretSpec, StepSpec};
use crate::network::{Destination, Proxies, Reach};
use crate::os::{HostSettings, disk};
use crate::report::Result;
use crate::sandbox::{CommandPattern, CompileLimits, Grants, Limits, NameGlob, PathGlob};
use crate::terraform::{Allowance, CliLimits};

/// What of a stack a policy bounds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Coverage {
    Configuration,
    /// The configuration, the module and the CLI.
    Everything,
}

/// A policy as it applies to one stack. Its paths are resolved.
#[derive(Debug)]
pub(crate) struct BoundPolicy {
    pub root: PathBuf,
    /// The stack's directory.
    pub(super) dir: PathBuf,
    /// The policy's own file.
    pub file: Option<PathBuf>,
    pub coverage: Coverage,
    pub(super) allow: Grants,
    pub(super) secret_names: Vec<NameGlob>,
    pub(super) limits: Limits,
    pub compile_limits: CompileLimits,
    pub(super) sources: Sources,
    pub(super) terraform: LanguageRules,
    pub(super) backends: Backends,
    pub(super) remote_state: Backends,
    pub cli: CliRules,
    pub(super) network: NetworkRules,
    /// The operator's secrets, which join the stack's. So do the `steps`.
    pub(super) secrets: Vec<SecretSpec>,
    pub(super) steps: Vec<StepSpec>,
}

/// `[sources]`: where steps, modules, providers and secrets may come from.
#[derive(Debug)]
pub(super) struct Sources {
    pub(super) step_files: Vec<PathGlob>,
    pub(super) step_addresses: Vec<Pattern>,
    pub(super) modules: Vec<Pattern>,
    pub(super) providers: Vec<Pattern>,
    pub(super) secret_env: Vec<Pattern>,
    pub(super) secret_files: Vec<PathGlob>,
    pub(super) secret_commands: Vec<CommandPattern>,
    pub(super) secret_store: Vec<Pattern>,
}

/// `[terraform]`: which features of the language a module may use.
#[derive(Debug)]
pub(super) struct LanguageRules {
    pub(super) provisioners: Vec<String>,
    pub(super) blocks: Vec<String>,
    pub(super) computed_paths: bool,
    pub(super) computed_remote_state: bool,
}

/// What each setting may be, by the backend's type and the setting's key. The members of an object have
/// keys such as `endpoints.s3`.
pub(super) type Backends = BTreeMap<String, BTreeMap<String, Pattern>>;

/// `[cli]`: which CLI runs, and what it can reach.
#[derive(Debug)]
pub(crate) struct CliRules {
    pub(super) flavor: Option<Flavor>,
    pub(super) inherit: Vec<Pattern>,
    pub(super) stack_env: Vec<Pattern>,
    /// The paths that the CLI may read. The root is among them.
    pub read: Vec<PathBuf>,
    /// The paths that the CLI may write. The stack's directory is among them.
    pub write: Vec<PathBuf>,
    pub programs: bool,
    pub unconfined: bool,
    /// Whether a run may download a CLI.
    pub install: bool,
    pub limits: CliLimits,
}

/// `[network]`: where the CLI and all that it starts may connect.
#[derive(Debug)]
pub(super) struct NetworkRules {
    pub(super) allow: Vec<Destination>,
    /// What the CLI itself may reach besides.
    pub(super) for_backends: Vec<Destination>,
    /// Whether something else bounds the network.
    pub(super) unconfined: bool,
}

impl BoundPolicy {
    /// Whether a stack can run programs or providers, and so change files at will.
    pub fn runs_tenants_code(&self) -> bool {
        self.cli.programs || !self.sources.providers.is_empty()
    }

    pub fn bounds_network(&self) -> bool {
        !self.network.unconfined
    }

    /// What a program may get at that has `scratch` to itself. `cli` is its path, if it is the CLI. `None`
    /// leaves it unconfined.
    pub fn allowance(
        &self,
        host: &HostSettings,
        scratch: &Path,
        cli: Option<&Path>,
    ) -> Option<Allowance> {
        let reach = self.bounds_network().then(|| Reach {
            allowed: self.network.allow.clone(),
            for_itself: cli
                .map(|_| self.network.for_backends.clone())
                .unwrap_or_default(),
            proxies: Proxies::of(&host.environment),
            max_processes: self.cli.limits.processes,
        });
        (!self.cli.unconfined).then(|| Allowance {
            read: self.cli.read.clone(),
            write: self
                .cli
                .write
                .iter()
                .cloned()
                .chain([scratch.to_owned()])
                .collect(),
            cli: cli.map(disk::resolve),
            providers: Vec::new(),
            programs: self.cli.programs,
            reach,
            relay: None,
        })
    }

    pub(in crate::config) fn check_inherited(&self, name: &str) -> Result<()> {
        if self.cli.inherits(name) {
            return Ok(());
        }
        Err(refusal(
            format!("{name} for the CLI"),
            "cli",
            listing("inherit", name),
        ))
    }
}

impl CliRules {
    /// Whether the CLI gets the host's environment variable `name`.
    pub fn inherits(&self, name: &str) -> bool {
        pattern::any_matches(&self.inherit, name)
    }
}
