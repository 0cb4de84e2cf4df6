//! `tfbox.toml`, resolved into a checked stack.

pub(crate) mod allow;
pub(crate) mod entry;
mod secrets;
mod source;
mod steps;

use std::path::{Path, PathBuf};

use entry::{Entry, Problem};
pub(crate) use secrets::SecretSpec;
pub(crate) use source::StepSource;
pub(crate) use steps::StepSpec;

use crate::error::Result;
use crate::secret::Source;
use crate::terraform::Flavor;
use crate::{Error, disk};

pub(crate) const FILE: &str = "tfbox.toml";

/// A Terraform directory, and what its `tfbox.toml` says about running it.
#[derive(Debug, Clone)]
pub struct Stack {
    /// Resolved.
    pub(crate) dir: PathBuf,
    pub(crate) cli: Option<Flavor>,
    pub(crate) secrets: Vec<SecretSpec>,
    /// The steps that `var_files`, `[vars]` and `[backend]` imply, then those that are listed.
    pub(crate) steps: Vec<StepSpec>,
}

impl Stack {
    /// Reads and checks the `tfbox.toml` in `dir`, if it has one.
    ///
    /// The file is trusted as a Makefile is: it can grant steps anything that this process can do,
    /// and fetch secrets by running commands.
    pub fn open_trusted(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = disk::open_dir(dir.as_ref())?;
        let mut stack = Self { dir, cli: None, secrets: Vec::new(), steps: Vec::new() };
        if stack.has_file() {
            let text = disk::read_text(&stack.dir, FILE)?;
            stack.read(&text)?;
        } else if let Some(name) = stack.misnamed_file() {
            // Running without the file would run without its backend and its steps.
            return Err(Error::invalid(format!("{name} is not read"))
                .with_help(format!("rename it to {FILE}")));
        }
        Ok(stack)
    }

    /// The stack's directory, as an absolute path.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub(crate) fn has_file(&self) -> bool {
        self.dir.join(FILE).symlink_metadata().is_ok()
    }

    /// The environment variables that secrets come from. The CLI does not inherit them.
    pub(crate) fn secret_variables(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().filter_map(|secret| match &secret.source {
            Source::Env(name) => Some(&**name),
            Source::File(_) | Source::Command(_) => None,
        })
    }

    /// What no step may write, because it decides what steps do.
    pub(crate) fn named_files(&self) -> Vec<PathBuf> {
        let commands = self.secrets.iter().flat_map(SecretSpec::command);
        let named =
            self.steps.iter().flat_map(StepSpec::named_files).chain(commands).map(String::as_str);
        named.chain([FILE]).map(|name| disk::locate(&self.dir, name)).collect()
    }

    fn misnamed_file(&self) -> Option<String> {
        let mut names = self
            .dir
            .read_dir()
            .ok()?
            .flatten()
            .map(|it| it.file_name().to_string_lossy().into_owned());
        names.find(|name| name.eq_ignore_ascii_case(FILE))
    }

    /// Takes `text` for the stack's file.
    pub(crate) fn read(&mut self, text: &str) -> Result<()> {
        entry::read(FILE, text, |document| self.read_document(document))
    }

    fn read_document(&mut self, document: &Entry<'_>) -> Result<(), Problem> {
        document.refuse_text("{stack}")?;
        let root = document.table(
            &["cli", "var_files", "vars", "secrets", "backend", "step"],
            &["extends", "inputs"],
        )?;
        if let Some(cli) = root.get("cli") {
            self.cli = Some(Flavor::ALL[cli.one_of(&Flavor::ALL.map(Flavor::name))?]);
        }
        if let Some(table) = root.get("secrets") {
            self.secrets = secrets::read(&table, &self.dir)?;
        }
        self.steps = steps::read(&root, &self.dir, &self.secrets)?;
        Ok(())
    }
}
