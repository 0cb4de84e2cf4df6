//! A stack: a Terraform directory with its checked configuration.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::document::{Document, FILE};
use super::extends;
use super::inputs::{self, InputSpec};
use super::opener::Opener;
use super::own_names::OwnNames;
use super::policy::{BoundPolicy, policy_denied};
use super::secrets::{self, SecretSpec};
use super::steps::{self, StepSpec};
use super::trust::Trust;
use crate::Flavor;
use crate::os::lock::{self, Lock};
use crate::os::{RecordDirs, Scratch, disk};
use crate::report::Result;
use crate::secret::{Secrets, Source};

/// A Terraform directory, with its configuration and the policy that bounds it. Open one with
/// [`from_dir`](Self::from_dir) or [`from_archive`](Self::from_archive). Clones share the directory.
#[derive(Debug, Clone)]
pub struct Stack {
    /// Resolved.
    pub(crate) dir: PathBuf,
    /// For the ledger and saved plans. It may not exist yet.
    pub(crate) private_dir: PathBuf,
    pub(crate) records: RecordDirs,
    /// For the state of single resources. No tenant's program can reach it.
    pub(crate) resource_dir: PathBuf,
    /// Whether `dir` is in a copy of the source that goes with the stack.
    pub(crate) is_copy: bool,
    /// Where the embedder wants default local state.
    pub(crate) state_dir: Option<PathBuf>,
    /// The archive that `dir` is in.
    pub(crate) unpacked: Option<Arc<Scratch>>,
    /// Opens the stacks that it has inputs from.
    pub(crate) opener: Arc<Opener>,
    /// What `{stack}` stands for, or else the name of its directory.
    pub(crate) name: String,
    /// The files that its own extends.
    pub(crate) extended: Vec<PathBuf>,
    /// Of those and its own.
    pub(crate) config_bytes: usize,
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

    /// Under a policy nothing in the directory is trusted, so the lock is on the directory itself.
    pub(crate) fn lock(&self) -> Result<Lock> {
        match self.trust.module_policy() {
            Some(_) => Lock::take(&self.dir),
            None => Lock::take_private(&self.private_dir),
        }
    }

    /// What [`lock`](Self::lock) holds.
    pub(crate) fn lock_path(&self) -> PathBuf {
        self.trust
            .module_policy()
            .map_or_else(|| self.private_dir.join(lock::NAME), |_| self.dir.clone())
    }

    /// Drops the `[backend]` table, which serves runs elsewhere, and refuses a step that may choose one.
    pub(crate) fn leave_backend_to_controller(&mut self) -> Result<()> {
        self.steps
            .retain(|it| it.implied_by.is_none() || it.grants.backend.is_none());
        match self
            .steps
            .iter()
            .find(|it| it.is_request && it.grants.backend.is_some())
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
        self.trust
            .module_policy()
            .map_or(Ok(()), |policy| policy.check_inherited(name))
    }

    /// Comes before the host reads a module's directory, whose links may have changed since it was opened.
    /// `code_bytes` counts what it has found so far.
    pub(crate) fn check_dir(&self, dir: &Path, code_bytes: &mut u64) -> Result<()> {
        self.trust
            .module_policy()
            .iter()
            .try_for_each(|policy| policy.check_dir(dir, code_bytes))
    }

    /// For a path that the caller gives, which a tenant's links must not lead out of the root.
    pub(crate) fn check_given(&self, path: impl AsRef<Path>) -> Result<()> {
        self.trust
            .policy()
            .into_iter()
            .try_for_each(|policy| policy.check_given(path.as_ref()))
    }

    /// Fetches a secret's value, and makes it known to `known`.
    pub(crate) async fn fetch(&self, secret: &SecretSpec, known: &Secrets) -> Result<String> {
        let mut policy = self
            .trust
            .policy()
            .into_iter()
            .filter(|_| secret.is_request);
        policy.try_for_each(|policy| policy.check_secret(secret))?;
        secret
            .source
            .fetch(&secret.name, &secret.dir, self.opener.store.as_ref(), known)
            .await
    }

    /// Checks what can be known of a secret without fetching it.
    pub(crate) fn check(&self, secret: &SecretSpec) -> Result<()> {
        secret
            .source
            .check(&secret.name, &secret.dir, self.opener.store.as_ref())
    }

    /// Whether the CLI gets this process's environment variable `name`.
    pub(crate) fn passes_on(&self, name: &str) -> bool {
        self.trust
            .module_policy()
            .is_none_or(|policy| policy.cli.inherits(name))
            && self.secret_variables().all(|it| it != name)
    }

    /// Whose files to read where no CLI has been chosen. OpenTofu loads all that Terraform does, and
    /// is the one that would be chosen if there are more.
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

    /// What no step may write, because it decides what steps do.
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
        let policy = self
            .trust
            .policy()
            .into_iter()
            .filter_map(|policy| policy.file.clone());
        let named = named
            .chain([FILE])
            .map(|name| disk::locate(&self.dir, name));
        named
            .chain(commands)
            .chain(policy)
            .chain(self.extended.clone())
            .collect()
    }

    /// Fails unless `text` would do for the stack's file.
    pub(crate) fn check_text(&self, text: &str) -> Result<()> {
        self.clone().read(Document::written(FILE, text), None)
    }

    pub(super) fn read(&mut self, own: Document, policy: Option<&BoundPolicy>) -> Result<()> {
        let parts = extends::chain(own, &self.dir, policy)?;
        let name = extends::stack_name(&parts, &self.dir);
        let (mut steps, mut secrets, mut inputs) =
            (steps::Gathered::default(), Vec::new(), Vec::new());
        for part in &parts {
            part.document
                .read_as(name.as_deref().map_err(|it| *it), |document| {
                    let root = document.table(&[
                        "extends",
                        "cli",
                        "var_files",
                        "vars",
                        "secrets",
                        "backend",
                        "inputs",
                        "step",
                    ])?;
                    if let Some(cli) = root.get("cli") {
                        self.cli = Some(Flavor::ALL[cli.one_of(&Flavor::ALL.map(Flavor::name))?]);
                    }
                    root.get("secrets")
                        .iter()
                        .try_for_each(|it| secrets::add(it, &part.dir, &mut secrets))?;
                    root.get("inputs")
                        .iter()
                        .try_for_each(|it| inputs::add(it, &part.dir, &secrets, &mut inputs))?;
                    steps.add(&root, part, &self.dir, &secrets)?;
                    if part.name.is_none() {
                        self.own_names = OwnNames::read(&root)?;
                    }
                    Ok(())
                })?;
        }
        self.extended = parts
            .iter()
            .filter_map(|it| Some(disk::locate(&self.dir, it.name.as_ref()?)))
            .collect();
        (self.steps, self.secrets, self.inputs) = (steps.into_steps(), secrets, inputs);
        self.name = name.unwrap_or_else(|_| self.name.clone());
        self.config_bytes = parts.iter().map(|it| it.document.len_as(&self.name)).sum();
        Ok(())
    }
}
