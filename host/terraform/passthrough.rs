//! Any other subcommand, run with the stack's variables and backend.

use std::io::{self, IsTerminal};
use std::process::Stdio;

use super::Cli;
use super::invocation::{Invocation, command_line};
use crate::report::Result;
use crate::{Error, Event, Stream};

/// A command line for the CLI, without the program's name.
#[derive(Debug, Clone)]
pub struct CliCommand {
    args: Vec<String>,
}

impl CliCommand {
    /// Accepts only a command that is known to change nothing.
    pub fn read_only(args: Vec<String>) -> Result<Self> {
        let command = Self::unreviewed(args)?;
        if command.changes_nothing() {
            return Ok(command);
        }

        let name = command.args[..command.name_length()].join(" ");
        Err(Error::invalid(format!(
            "this `{name}` could change something without a review"
        ))
        .with_help("to run it anyway, put `--unreviewed` before the `--`"))
    }

    /// Accepts any command. What it changes has passed no review.
    pub fn unreviewed(args: Vec<String>) -> Result<Self> {
        match args.first() {
            None => Err(Error::invalid("the CLI needs a subcommand")),
            Some(first) if first.trim_start_matches('-').starts_with("chdir") => {
                Err(Error::invalid("`-chdir` would leave the stack")
                    .with_help("use `tfbox -C DIR`"))
            }
            Some(_) => Ok(Self { args }),
        }
    }

    /// Whether it prints data for a program, which is of no use unless every byte is true.
    pub fn prints_data(&self) -> bool {
        match self.name()[..] {
            ["state", "pull"] => true,
            ["output" | "show"] | ["state", "show"] => {
                self.has_flag("raw") || self.has_flag("json")
            }
            _ => false,
        }
    }

    /// Whether it works out the module's values, and so needs the stack's real inputs.
    pub(crate) fn evaluates(&self) -> bool {
        let commands = [
            "plan", "apply", "destroy", "refresh", "import", "console", "test", "query",
        ];
        commands.contains(&self.name()[0])
    }

    /// Whether Terraform loads the module for it, and yet reads no variable's value for a module's `source`.
    pub(crate) fn needs_defaults(&self) -> bool {
        self.name() == ["state", "show"]
    }

    /// Whether it may make new objects.
    pub(crate) fn creates(&self) -> bool {
        self.name() == ["apply"] && !self.has_flag("destroy") && !self.has_flag("refresh-only")
    }

    /// Whether it destroys all that the state has.
    pub(crate) fn destroys(&self) -> bool {
        self.name() == ["destroy"] || (self.name() == ["apply"] && self.has_flag("destroy"))
    }

    pub(crate) fn changes_nothing(&self) -> bool {
        let rest = &self.args[self.name_length()..];
        match self.name()[..] {
            ["version" | "-version" | "--version" | "-help" | "--help"] => {
                rest.iter().all(|arg| arg.starts_with('-'))
            }
            ["validate" | "graph" | "show" | "output" | "console" | "modules"] => true,
            ["state", "list" | "show" | "pull"] | ["workspace", "list" | "show"] => true,
            ["providers", "schema"] | ["metadata", "functions"] => true,
            ["providers"] => !rest.iter().any(|arg| arg == "lock" || arg == "mirror"),
            // A saved plan could be applied later, by anyone.
            ["plan"] => !self.has_flag("out") && !self.has_flag("generate-config-out"),
            _ => false,
        }
    }

    fn name(&self) -> Vec<&str> {
        self.args[..self.name_length()]
            .iter()
            .map(String::as_str)
            .collect()
    }

    fn has_flag(&self, flag: &str) -> bool {
        self.args[self.name_length()..].iter().any(|arg| {
            arg.starts_with('-') && arg.trim_start_matches('-').split('=').next() == Some(flag)
        })
    }

    /// How many words name the subcommand. Flags go after them.
    fn name_length(&self) -> usize {
        let is_group = matches!(
            &*self.args[0],
            "state" | "workspace" | "providers" | "metadata"
        );
        1 + usize::from(is_group && self.args.get(1).is_some_and(|word| !word.starts_with('-')))
    }
}

impl Cli {
    /// Runs `command` with this process's standard input. Returns its exit code, 0 or 2.
    pub async fn pass_through(&self, command: &CliCommand) -> Result<i32> {
        let invocation = self.invocation_of(command).await?;
        let had_errored_state = self.work_dir.has_errored_state();
        let files_before = self.work_dir.module_files();
        let mut running = self.start(invocation)?;

        let mut stdout = self.reporter.secrets.redactor();
        let mut stderr = self.reporter.secrets.redactor().masking_cut_quotes();
        if command.has_flag("json") {
            stdout = stdout.masking_cut_quotes();
        }
        let emit = |stream, text: String| {
            if !text.is_empty() {
                self.reporter.emit(Event::CliOutput { stream, text });
            }
        };
        while let Some((stream, bytes)) = running.output().await {
            let redactor = if stream == Stream::Stdout {
                &mut stdout
            } else {
                &mut stderr
            };
            emit(stream, redactor.push(&bytes));
        }
        emit(Stream::Stdout, stdout.finish());
        emit(Stream::Stderr, stderr.finish());

        if !had_errored_state {
            self.rescue_state(None)?;
        }
        self.work_dir.bring_home(&files_before)?;
        let ended = running.finish(&[0, 2]).await;
        if running.was_cut_short() {
            ended.map_err(Error::leaving_doubt)
        } else {
            ended
        }
    }

    /// Runs `command`, and returns all that it printed on standard output, not redacted.
    pub async fn capture_data(&self, command: &CliCommand) -> Result<Vec<u8>> {
        self.capture(self.invocation_of(command).await?).await
    }

    async fn invocation_of(&self, command: &CliCommand) -> Result<Invocation> {
        let (name, rest) = command.args.split_at(command.name_length());
        let manages_workspaces =
            !command.changes_nothing() && matches!(&*name[0], "workspace" | "init");
        if !command.creates() && !manages_workspaces {
            self.require_workspace().await?;
        }

        let name: Vec<_> = name.iter().map(String::as_str).collect();
        let rest: Vec<_> = rest.iter().map(String::as_str).collect();
        let names_a_plan = rest.last().is_some_and(|last| {
            self.work_dir.module_dir.join(last).is_file() && !last.ends_with("tfvars")
        });
        let variables = if name[0] == "apply" && names_a_plan {
            self.variable_flags_for_saved_plan().await?
        } else {
            self.variable_flags(&name).await?
        };

        let mut invocation =
            Invocation::new(command_line(&name, &variables.flags, &rest), variables);
        invocation.stdin = Stdio::inherit();
        if name == ["console"] && io::stdin().is_terminal() && io::stdout().is_terminal() {
            invocation.is_interactive = true;
            // The code of a colour inside a secret would keep that from being masked.
            invocation.args.insert(1, "-no-color".to_owned());
        }
        Ok(invocation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_known_to_change_nothing_are_read_only() {
        let accepts =
            |line: &str| CliCommand::read_only(line.split(' ').map(String::from).collect()).is_ok();
        for line in [
            "state list",
            "output -raw out",
            "plan -destroy",
            "providers",
            "providers schema -json",
        ] {
            assert!(accepts(line), "{line}");
        }
        for line in [
            "apply",
            "destroy",
            "import a b",
            "state rm a",
            "state -no-color rm a",
            "state",
            "test",
            "fmt",
            "plan -out=p",
            "plan --out p",
            "plan -generate-config-out=a.tf",
            "providers lock",
            "providers -no-color mirror x",
            "workspace new a",
            "-chdir=x show",
            "-no-color apply",
            "-help apply",
            "future",
        ] {
            assert!(!accepts(line), "{line}");
        }
    }
}
