//! Which of the CLI's subcommands take `-var-file`, and the flags that give them the run's variables.

use std::path::PathBuf;
use std::sync::Arc;

use super::cli::Cli;
use super::invocation::{Invocation, VariableFlags, command_line};
use super::memfile::MemFile;
use crate::Flavor;
use crate::report::Result;

/// Whether a subcommand takes variables.
#[derive(Debug, PartialEq)]
enum Support {
    Always,
    Never,
    /// From this major and minor version on.
    Since(u32, u32),
}

impl Cli {
    /// Builds the call of a subcommand that takes nothing but fixed `words`, the variables and
    /// `operands`.
    pub async fn invocation(&self, words: &[&str], operands: &[&str]) -> Result<Invocation> {
        let variables = self.variable_flags(words).await?;
        let args = command_line(words, &variables.flags, operands);
        Ok(Invocation::new(args, variables))
    }

    /// The flags for the subcommand that `words` begin with. There are none if it takes no variables.
    pub async fn variable_flags(&self, words: &[&str]) -> Result<VariableFlags> {
        // Asking for the version may cost a call of the CLI.
        if self.variables.all.is_none() && self.variables.beneath.is_empty() {
            return Ok(VariableFlags::default());
        }

        let is_supported = match support(self.program.flavor, words) {
            Support::Always => true,
            Support::Never => false,
            Support::Since(major, minor) => self.is_at_least((major, minor)).await?,
        };
        Ok(if is_supported {
            self.all_variable_flags()
        } else {
            VariableFlags::default()
        })
    }

    /// The flags that applying a saved plan needs. The plan holds the other variables.
    pub async fn variable_flags_for_saved_plan(&self) -> Result<VariableFlags> {
        // OpenTofu compares the plan with whatever `terraform.tfvars` says unless it is overridden again.
        let compares = self.program.flavor == Flavor::Tofu && self.is_at_least((1, 11)).await?;
        if compares || self.variables.beneath_is_needed {
            return Ok(self.all_variable_flags());
        }
        Ok(VariableFlags {
            environment: self.variables.for_encryption.clone()?,
            ..self.flags_for(&[], self.variables.ephemeral.as_ref())
        })
    }

    /// The path by which this CLI can open `file`.
    pub fn path_of(&self, file: &MemFile) -> String {
        match self.allowance {
            Some(_) => file.inherited_path(),
            None => file.path().to_owned(),
        }
    }

    fn all_variable_flags(&self) -> VariableFlags {
        self.flags_for(&self.variables.beneath, self.variables.all.as_ref())
    }

    fn flags_for(&self, on_disk: &[PathBuf], in_memory: Option<&Arc<MemFile>>) -> VariableFlags {
        let on_disk = on_disk.iter().map(|path| path.display().to_string());
        let paths = on_disk.chain(in_memory.map(|file| self.path_of(file)));
        VariableFlags {
            flags: paths.map(|path| format!("-var-file={path}")).collect(),
            file: in_memory.cloned(),
            environment: Vec::new(),
        }
    }
}

/// Newer releases evaluate variables in backends, module sources and state encryption, so more of
/// their subcommands take them.
fn support(flavor: Flavor, words: &[&str]) -> Support {
    match (flavor, words) {
        (
            _,
            [
                "init" | "plan" | "apply" | "destroy" | "refresh" | "import" | "console",
                ..,
            ],
        ) => Support::Always,
        (_, ["test", ..]) => Support::Since(1, 6),
        (_, ["version" | "fmt" | "login" | "logout" | "metadata", ..]) => Support::Never,
        (_, [] | ["state" | "workspace"] | ["workspace", "show", ..]) => Support::Never,
        (_, [flag, ..]) if flag.starts_with('-') => Support::Never,
        (Flavor::Tofu, _) => Support::Since(1, 8),
        (Flavor::Terraform, ["output" | "force-unlock" | "workspace", ..]) => Support::Never,
        (Flavor::Terraform, ["state", "list" | "show" | "identities", ..]) => Support::Never,
        (Flavor::Terraform, _) => Support::Since(1, 15),
    }
}

#[cfg(test)]
mod tests {
    use super::Support::{Always, Never, Since};
    use super::*;

    #[test]
    fn each_cli_takes_variables_where_it_evaluates_them() {
        let table: [(&[&str], _, _); 9] = [
            (&["plan"], Always, Always),
            (&["init", "-no-color"], Always, Always),
            (&["test"], Since(1, 6), Since(1, 6)),
            (&["show", "-json"], Since(1, 15), Since(1, 8)),
            (&["state", "pull"], Since(1, 15), Since(1, 8)),
            (&["state", "list"], Never, Since(1, 8)),
            (&["output"], Never, Since(1, 8)),
            (&["workspace", "show"], Never, Never),
            (&["-version"], Never, Never),
        ];
        for (words, terraform, tofu) in table {
            assert_eq!(
                support(Flavor::Terraform, words),
                terraform,
                "terraform {words:?}"
            );
            assert_eq!(support(Flavor::Tofu, words), tofu, "tofu {words:?}");
        }
    }
}
