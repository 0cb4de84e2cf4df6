//! The run's variables, as the CLI gets them, and which of its subcommands take them.

use std::path::PathBuf;
use std::sync::Arc;

use super::Cli;
use super::memfile::MemFile;
use super::running::Invocation;
use crate::report::Result;
use crate::value::hcl_text;
use crate::{Flavor, Json};

pub(crate) struct CliVariable<'a> {
    pub name: &'a str,
    pub value: &'a Json,
    /// What set it, for messages.
    pub origin: &'a str,
    pub ephemeral: bool,
}

pub(crate) struct VariablesFile {
    /// Files that the CLI reads as they are, before `all`.
    pub beneath: Vec<PathBuf>,
    /// Whether one of those may set an ephemeral variable, which an apply needs again.
    pub beneath_is_needed: bool,
    all: Option<Arc<MemFile>>,
    ephemeral: Option<Arc<MemFile>>,
    /// What each line of `all` is. Those of `ephemeral` are its first.
    lines: Vec<String>,
}

impl VariablesFile {
    pub fn new(mut variables: Vec<CliVariable<'_>>) -> Result<Self> {
        variables.sort_by_key(|variable| !variable.ephemeral);
        let file = |variables: &[CliVariable<'_>]| {
            let text = hcl_text::assignments(variables.iter().map(|it| (it.name, it.value)));
            (!text.is_empty())
                .then(|| MemFile::holding(&text))
                .transpose()
        };
        let describe =
            |it: &CliVariable<'_>| format!("variable `{}`, set by {}", it.name, it.origin);
        Ok(Self {
            beneath: Vec::new(),
            beneath_is_needed: false,
            all: file(&variables)?,
            ephemeral: file(&variables[..variables.partition_point(|it| it.ephemeral)])?,
            lines: variables.iter().map(describe).collect(),
        })
    }

    /// As a variables file.
    pub fn text(&self) -> Result<Vec<u8>> {
        self.all.as_ref().map_or(Ok(Vec::new()), |file| file.read())
    }

    fn add_all(&self, invocation: &mut Invocation) {
        invocation.args.extend(
            self.beneath
                .iter()
                .map(|it| format!("-var-file={}", it.display())),
        );
        self.all
            .iter()
            .for_each(|file| invocation.file("-var-file=", file));
    }

    /// Explains a place that the CLI names, if it is in one of these files.
    pub(super) fn locate(&self, filename: &str, line: usize) -> Option<String> {
        // The CLI may have made the path relative.
        let is_ours = [&self.all, &self.ephemeral]
            .into_iter()
            .flatten()
            .any(|it| filename.ends_with(it.path()) || filename.ends_with(&it.inherited_path()));
        self.lines
            .get(line.checked_sub(1)?)
            .filter(|_| is_ours)
            .cloned()
    }
}

impl Cli {
    /// Adds the variables if the subcommand, which `invocation` begins with, can take them.
    pub(super) async fn add_variables(&self, invocation: &mut Invocation) -> Result<()> {
        if self.variables.all.is_none() && self.variables.beneath.is_empty() {
            return Ok(());
        }
        let words: Vec<_> = invocation.args.iter().map(String::as_str).collect();
        // Newer releases evaluate variables in backends, module sources and state encryption.
        let accepted = match (self.program.flavor, &words[..]) {
            (
                _,
                [
                    "init" | "plan" | "apply" | "destroy" | "refresh" | "import" | "console",
                    ..,
                ],
            ) => true,
            (_, ["test", ..]) => self.is_at_least((1, 6)).await?,
            (
                _,
                ["version" | "fmt" | "login" | "logout" | "metadata", ..]
                | ["workspace", "show", ..],
            ) => false,
            (_, [] | ["state" | "workspace"]) => false,
            (_, [flag, ..]) if flag.starts_with('-') => false,
            (Flavor::Tofu, _) => self.is_at_least((1, 8)).await?,
            (Flavor::Terraform, ["output" | "force-unlock" | "workspace", ..]) => false,
            (Flavor::Terraform, ["state", "list" | "show" | "identities", ..]) => false,
            (Flavor::Terraform, _) => self.is_at_least((1, 15)).await?,
        };
        if accepted {
            self.variables.add_all(invocation);
        }
        Ok(())
    }

    /// Adds what applying a saved plan needs, since the plan holds the rest.
    pub(super) async fn add_variables_for_saved_plan(
        &self,
        invocation: &mut Invocation,
    ) -> Result<()> {
        match self.program.flavor {
            // OpenTofu compares the plan with whatever `terraform.tfvars` says unless it is overridden again.
            Flavor::Tofu if self.is_at_least((1, 11)).await? => self.variables.add_all(invocation),
            _ if self.variables.beneath_is_needed => self.variables.add_all(invocation),
            Flavor::Tofu | Flavor::Terraform => {
                self.variables
                    .ephemeral
                    .iter()
                    .for_each(|file| invocation.file("-var-file=", file));
            }
        }
        Ok(())
    }
}
