//! The operator's policy: the most that someone else's stack may ask for.

mod backend;
mod module;
mod paths;
mod pattern;
mod read;
mod request;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

pub(crate) use backend::ChosenBackend;
use pattern::Pattern;
use serde::Serialize;

use super::document::Document;
use super::{SecretSpec, StepSpec};
use crate::literal::source;
use crate::os::disk;
use crate::report::Result;
use crate::sandbox::{CommandPattern, CompileLimits, Grants, Limits, NameGlob, PathGlob};
use crate::terraform::AllowedPaths;
use crate::value::json;
use crate::{Error, ErrorKind, Flavor};

/// The ceiling on what a stack may do, and the steps that run after its own. What a policy does not
/// allow is refused with [`ErrorKind::Policy`], and the CLI is confined to the run's own files.
///
/// The default is the empty policy. It permits inline variables, built-in steps with no grants,
/// default local state and `terraform_data`. `docs/policy.md` lists the keys.
#[derive(Clone)]
pub struct Policy {
    document: Document,
    /// What its own paths start from.
    base: PathBuf,
    /// Resolved.
    file: Option<PathBuf>,
    coverage: Coverage,
}

/// What of a stack a policy bounds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Coverage {
    Configuration,
    /// The configuration, the module and the CLI.
    Everything,
}

impl Policy {
    /// Reads a TOML file. Its steps' components and its secrets' files are relative to it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (path, here) = (path.as_ref(), current_dir()?);
        let name = path.to_string_lossy();
        let document = Document::written(&name, &disk::read_text(&here, &name)?);
        let file = disk::locate(&here, path);
        Self::checked(
            document,
            disk::locate(&here, path.parent().unwrap_or(path)),
            Some(file),
        )
    }

    /// Reads TOML text. Its paths are relative to the current directory.
    pub fn parse(text: &str) -> Result<Self> {
        let text = source::decode(NAME, text.as_bytes()).map_err(Error::invalid)?;
        Self::checked(Document::written(NAME, &text), current_dir()?, None)
    }

    /// As [`parse`](Self::parse), for a value with the file's keys, such as one from
    /// `serde_json::json!`. A tenant's name can go into it with no escaping.
    pub fn from_value(value: &impl Serialize) -> Result<Self> {
        Self::checked(Document::of_value(NAME, value)?, current_dir()?, None)
    }

    /// For a runner that was given no policy: the module is trusted as upstream's runner trusts it,
    /// and the source's steps get all that cannot reach the pod's credentials.
    pub(crate) fn for_steps_alone() -> Self {
        let text = r#"
            allow = { read = ["**"], write = ["**"], secrets = ["*"], sensitive = ["*"], plan_values = true }
            sources = { steps = ["**", "oci://**", "https://**"], secret_files = ["**"] }
        "#;
        Self {
            document: Document::written(NAME, text),
            coverage: Coverage::Configuration,
            ..Self::default()
        }
    }

    pub(crate) fn binds_module(&self) -> bool {
        self.coverage == Coverage::Everything
    }

    fn checked(document: Document, base: PathBuf, file: Option<PathBuf>) -> Result<Self> {
        let policy = Self {
            document,
            base,
            file,
            coverage: Coverage::Everything,
        };
        policy
            .read(Path::new("/root"), Path::new("/root"))
            .map(|_| policy.clone())
    }

    /// All three are resolved.
    pub(super) fn bind(
        &self,
        root: &Path,
        dir: &Path,
        state_dir: Option<&Path>,
    ) -> Result<BoundPolicy> {
        let mut policy = self.read(root, dir)?;
        policy.cli.write.extend(state_dir.map(Path::to_owned));
        policy.check_apart().map(|()| policy)
    }

    fn read(&self, root: &Path, dir: &Path) -> Result<BoundPolicy> {
        self.document.read_as(
            Err("a stack chooses its own name, so a policy cannot rely on it"),
            |document| read::read(document, self, root, dir),
        )
    }
}

const NAME: &str = "the policy";

impl Default for Policy {
    fn default() -> Self {
        Self {
            document: Document::written(NAME, ""),
            base: "/".into(),
            file: None,
            coverage: Coverage::Everything,
        }
    }
}

/// Leaves out the text, which may hold the config of steps.
impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy")
            .field("file", &self.file)
            .finish_non_exhaustive()
    }
}

fn current_dir() -> Result<PathBuf> {
    std::env::current_dir().map_err(|cause| Error::system("find the current directory", cause))
}

/// A policy as it applies to one stack. Its paths are resolved.
#[derive(Debug)]
pub(crate) struct BoundPolicy {
    pub root: PathBuf,
    /// The stack's directory.
    dir: PathBuf,
    /// The policy's own.
    pub file: Option<PathBuf>,
    pub coverage: Coverage,
    allow: Grants,
    secret_names: Vec<NameGlob>,
    limits: Limits,
    pub compile_limits: CompileLimits,
    sources: Sources,
    terraform: Language,
    backends: Backends,
    remote_state: Backends,
    pub cli: CliRules,
    /// The operator's own, which join the stack's.
    secrets: Vec<SecretSpec>,
    steps: Vec<StepSpec>,
}

#[derive(Debug)]
struct Sources {
    step_files: Vec<PathGlob>,
    step_addresses: Vec<Pattern>,
    modules: Vec<Pattern>,
    providers: Vec<Pattern>,
    secret_env: Vec<Pattern>,
    secret_files: Vec<PathGlob>,
    secret_commands: Vec<CommandPattern>,
    secret_store: Vec<Pattern>,
}

#[derive(Debug)]
struct Language {
    provisioners: Vec<String>,
    blocks: Vec<String>,
    computed_paths: bool,
}

/// What each setting may be, by the backend's type and the setting's key.
type Backends = BTreeMap<String, BTreeMap<String, Pattern>>;

#[derive(Debug)]
pub(crate) struct CliRules {
    flavor: Option<Flavor>,
    inherit: Vec<Pattern>,
    stack_env: Vec<Pattern>,
    /// The root and the stack's directory are among these.
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub programs: bool,
    pub unconfined: bool,
    /// Whether a run may download a CLI.
    pub install: bool,
}

impl BoundPolicy {
    /// Whether a stack can have files changed at will.
    pub fn runs_tenants_code(&self) -> bool {
        self.cli.programs || !self.sources.providers.is_empty()
    }

    /// For a program that has `scratch` to itself. `None` leaves it unconfined.
    pub fn allowed_paths(&self, scratch: &Path, cli: Option<&Path>) -> Option<AllowedPaths> {
        (!self.cli.unconfined).then(|| AllowedPaths {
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
        })
    }

    pub(super) fn check_inherited(&self, name: &str) -> Result<()> {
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

/// `what` completes "does not allow ...", and `line` would allow it in the policy's `table`.
fn refusal(what: impl fmt::Display, table: &str, line: impl fmt::Display) -> Error {
    policy_denied(what).with_help(format!(
        "to allow it, add `{line}` under `[{table}]` in the policy"
    ))
}

/// For what no policy allows.
pub(crate) fn policy_denied(what: impl fmt::Display) -> Error {
    Error::new(
        ErrorKind::Policy,
        format!("the policy does not allow {what}"),
    )
}

/// `key = ["item"]`.
fn listing(key: &str, item: &str) -> String {
    format!("{key} = [{}]", json::quote(item))
}
