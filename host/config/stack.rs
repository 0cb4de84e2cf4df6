//! A stack: a Terraform directory with its checked configuration.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::document::{Document, FILE};
use super::inputs::{self, InputSpec};
use super::module_source::{ModuleSource, WorkingCopy};
use super::opener::Opener;
use super::own_names::OwnNames;
use super::policy::{BoundPolicy, policy_denied};
use super::providers::{self, ProviderBlocks};
use super::retry::Retry;
use super::secrets::{self, SecretSpec};
use super::steps::{self, StepSpec};
use super::trust::Trust;
use super::{environment, extends, references};
use crate::os::{Scratch, disk};
use crate::report::Result;
use crate::secret::Source;
use crate::{Error, Flavor, Json};

/// The top-level keys of `tfbox.toml`.
const KEYS: [&str; 12] = [
    "extends",
    "source",
    "cli",
    "var_files",
    "vars",
    "secrets",
    "backend",
    "env",
    "providers",
    "inputs",
    "retry",
    "step",
];

/// A Terraform directory, with its configuration and the policy that bounds it. Open one with
/// [`from_dir`](Self::from_dir) or [`from_archive`](Self::from_archive). Clones share the directory.
#[derive(Debug, Clone)]
pub struct Stack {
    /// The stack's directory, with links resolved.
    pub(crate) dir: PathBuf,
    /// The directory for the ledger and the one for rescued state, if a front has chosen them.
    pub(super) own_dirs: Option<(PathBuf, PathBuf)>,
    /// Where the embedder wants default local state.
    pub(crate) state_dir: Option<PathBuf>,
    /// The archive that `dir` is in.
    pub(crate) unpacked: Option<Arc<Scratch>>,
    /// Opens the stacks that it has inputs from.
    pub(crate) opener: Arc<Opener>,
    /// What `{stack}` stands for, or else the name of its directory.
    pub(crate) name: String,
    /// The files that the stack's own file extends.
    pub(crate) extended: Vec<PathBuf>,
    /// The size of the stack's own file and of the extended ones, together.
    pub(crate) config_bytes: usize,
    pub(crate) source: Option<ModuleSource>,
    /// Where that source has been laid out, in the copy of the stack that a run or a preview holds.
    pub(crate) working_copy: Option<Arc<WorkingCopy>>,
    /// `[env]`, with its references not yet expanded.
    pub(crate) env: BTreeMap<String, Json>,
    pub(crate) providers: ProviderBlocks,
    pub(crate) retry: Retry,
    pub(crate) inputs: Vec<InputSpec>,
    pub(crate) own_names: OwnNames,
    pub(crate) trust: Trust,
    pub(crate) cli: Option<Flavor>,
    pub(crate) secrets: Vec<SecretSpec>,
    /// The steps that `var_files`, `[vars]` and `[backend]` imply, those that are listed, and the policy's.
    pub(crate) steps: Vec<StepSpec>,
}

impl Stack {
    /// The stack's directory, as an absolute path.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The directory of the root module, where the CLI runs.
    pub(crate) fn module_dir(&self) -> &Path {
        self.working_copy
            .as_ref()
            .map_or(&self.dir, |copy| &copy.module_dir)
    }

    /// The variables that the configuration itself refers to, which no module need declare.
    pub(crate) fn referred_variables(&self) -> BTreeSet<String> {
        let shorthands = self
            .steps
            .iter()
            .filter(|step| step.has_references)
            .map(|step| &step.config);
        let arguments = self.providers.values().flat_map(BTreeMap::values);
        shorthands
            .chain(arguments)
            .flat_map(references::variables_in)
            .collect()
    }

    /// Whether `dir` is in a copy of the source that goes with the stack.
    pub(crate) fn is_copy(&self) -> bool {
        self.own_dirs.is_some() || self.unpacked.is_some()
    }

    /// Drops the `[backend]` table, which serves runs elsewhere, and refuses a step that may choose one.
    pub(crate) fn leave_backend_to_controller(&mut self) -> Result<()> {
        self.steps
            .retain(|step| step.implied_by.is_none() || step.grants.backend.is_none());
        match self
            .steps
            .iter()
            .find(|step| step.is_request && step.grants.backend.is_some())
        {
            Some(step) => Err(policy_denied(format!(
                "step `{}` the backend, which the controller chooses",
                step.name
            ))),
            None => Ok(()),
        }
    }

    /// Fails unless the CLI would get the environment variable `name`.
    pub(crate) fn require_passed_on(&self, name: &str) -> Result<()> {
        match self.trust.module_policy() {
            Some(policy) => policy.check_inherited(name),
            None => Ok(()),
        }
    }

    /// Checks a module's directory before the host reads it, since its links may have changed after
    /// the stack was opened. `code_bytes` counts the code that has been found so far.
    pub(crate) fn check_dir(&self, dir: &Path, code_bytes: &mut u64) -> Result<()> {
        match self.trust.module_policy() {
            Some(policy) => policy.check_dir(
                dir,
                self.working_copy.as_ref().map(|copy| &*copy.root),
                code_bytes,
            ),
            None => Ok(()),
        }
    }

    /// Checks a path that the caller gives: a tenant's links must not lead it out of the root.
    pub(crate) fn check_given(&self, path: impl AsRef<Path>) -> Result<()> {
        match self.trust.policy() {
            Some(policy) => policy.check_given(path.as_ref()),
            None => Ok(()),
        }
    }

    /// Whether the CLI gets the host's environment variable `name`.
    pub(crate) fn passes_on(&self, name: &str) -> bool {
        self.trust
            .module_policy()
            .is_none_or(|policy| policy.cli.inherits(name))
            && self.secret_variables().all(|variable| variable != name)
    }

    /// The CLI whose files to read. If none has been chosen it is OpenTofu, which loads all the
    /// files that Terraform does, and would be chosen if the module had others.
    pub(crate) fn syntax(&self) -> Flavor {
        self.cli.unwrap_or(Flavor::Tofu)
    }

    /// The root, if the stack is a tenant's.
    pub(crate) fn tenant_root(&self) -> Option<&Path> {
        self.trust.policy().map(|policy| &*policy.root)
    }

    pub(crate) fn has_file(&self) -> bool {
        self.dir.join(FILE).symlink_metadata().is_ok()
    }

    /// The environment variables that secrets come from. The CLI does not inherit them.
    pub(crate) fn secret_variables(&self) -> impl Iterator<Item = &str> {
        self.secrets
            .iter()
            .filter_map(|secret| match &secret.source {
                Source::Env(name) => Some(&**name),
                Source::File(_) | Source::Command(_) | Source::Store(_) => None,
            })
    }

    /// The files that no step may write, because they decide what steps do.
    pub(crate) fn named_files(&self) -> Vec<PathBuf> {
        let named = self
            .steps
            .iter()
            .flat_map(StepSpec::named_files)
            .map(String::as_str);
        let commands = (self.secrets.iter()).flat_map(|secret| {
            secret
                .command()
                .iter()
                .map(|word| disk::locate(&secret.dir, word))
        });
        let policy_file = self.trust.policy().and_then(|policy| policy.file.clone());

        let named = named
            .chain([FILE])
            .map(|name| disk::locate(&self.dir, name));
        named
            .chain(commands)
            .chain(policy_file)
            .chain(self.extended.clone())
            .collect()
    }

    /// Fails unless `text` would do for the stack's file.
    pub(crate) fn check_text(&self, text: &str) -> Result<()> {
        self.clone().read(Document::written(FILE, text), None)
    }

    /// Fills in the configuration from the stack's `own` document and the files that it extends.
    pub(super) fn read(&mut self, own: Document, policy: Option<&BoundPolicy>) -> Result<()> {
        let parts = extends::chain(own, &self.dir, policy)?;
        let name = extends::stack_name(&parts, &self.dir);

        let mut steps = steps::GatheredSteps::default();
        let mut secrets = Vec::new();
        let mut inputs = Vec::new();
        for part in &parts {
            let name = name.as_deref().map_err(|remedy| *remedy);
            part.document.read_as(name, |document| {
                let root = document.table(&KEYS)?;
                if let Some(cli) = root.get("cli") {
                    self.cli = Some(Flavor::ALL[cli.one_of(&Flavor::ALL.map(Flavor::name))?]);
                }
                if let Some(source) = root.get("source") {
                    self.source = Some(ModuleSource::read(&source, &part.dir)?);
                }
                if let Some(table) = root.get("env") {
                    environment::add(&table, &mut self.env)?;
                }
                if let Some(tables) = root.get("providers") {
                    providers::add(&tables, &mut self.providers)?;
                }
                if let Some(table) = root.get("retry") {
                    self.retry.add(&table)?;
                }
                if let Some(tables) = root.get("secrets") {
                    secrets::add(&tables, &part.dir, &mut secrets)?;
                }
                if let Some(tables) = root.get("inputs") {
                    inputs::add(&tables, part, &self.dir, &secrets, &mut inputs)?;
                }
                steps.add(&root, part, &self.dir, &secrets)?;
                if part.name.is_none() {
                    self.own_names = OwnNames::read(&root)?;
                }
                Ok(())
            })?;
        }

        let for_all = secrets.iter().filter(|secret| !secret.is_scoped());
        let mut destinations = for_all.filter_map(|secret| secret.to_env.as_ref());
        if let Some(name) = destinations.find(|name| self.env.contains_key(*name)) {
            return Err(
                Error::invalid(format!("both `[env]` and a secret set {name}"))
                    .with_help("remove one"),
            );
        }

        self.extended = parts
            .iter()
            .filter_map(|part| Some(disk::locate(&self.dir, part.name.as_ref()?)))
            .collect();
        self.steps = steps.into_steps();
        self.secrets = secrets;
        self.inputs = inputs;
        self.name = name.unwrap_or_else(|_| self.name.clone());
        self.config_bytes = parts
            .iter()
            .map(|part| part.document.len_as(&self.name))
            .sum();
        Ok(())
    }
}
