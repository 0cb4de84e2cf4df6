//! The command line.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Parser, Subcommand, ValueHint};
use tfbox::{BackendChange, PlanOptions, RunOptions, printable};

use crate::{Exit, streams};

const EXIT_CODES: &str = "Exit codes: 0 done, 1 error, 2 changes found (--detailed-exitcode), \
                          4 applied but an outputs step failed.";

/// Runs Terraform and OpenTofu, with every customisation in a WebAssembly sandbox.
#[derive(Parser)]
#[command(name = "tfbox", version, after_help = EXIT_CODES)]
pub struct Args {
    /// Run as if started in this directory
    #[arg(short = 'C', global = true, default_value = ".", hide_default_value = true, value_hint = ValueHint::DirPath, display_order = 100)]
    pub dir: PathBuf,
    /// Print JSON: one document, or for a run, one event a line
    #[arg(long, global = true, display_order = 101)]
    pub json: bool,
    /// Also show each step and all that the CLI logs
    #[arg(long, global = true, display_order = 102)]
    pub verbose: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show what an apply would change
    Plan {
        /// Plan to delete everything
        #[arg(long)]
        destroy: bool,
        /// Exit with 2 if there are changes
        #[arg(long)]
        detailed_exitcode: bool,
        #[command(flatten)]
        flags: PlanFlags,
    },
    /// Plan, ask, and apply
    Apply(ApplyFlags),
    /// Plan to delete everything, ask, and apply
    Destroy(ApplyFlags),
    /// Run the outputs steps again, and print the outputs
    Output {
        /// Print only this output's value
        name: Option<String>,
        /// Print sensitive values too
        #[arg(long)]
        show_sensitive: bool,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Show what the steps would set and write, with no CLI and no secrets
    Render(StepFlags),
    /// Free a state lock that a dead run has left
    Unlock {
        /// The lock's ID, from the error that reported it
        id: String,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Run another CLI command with the stack's variables and backend
    Tf {
        /// Allow a command that can change something
        #[arg(long)]
        unreviewed: bool,
        #[command(flatten)]
        flags: RunFlags,
        /// The CLI's arguments, such as `state list`
        #[arg(last = true, required = true)]
        args: Vec<String>,
    },
    /// Check this machine and the stack
    Doctor,
    /// Print a completion script
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}

#[derive(clap::Args)]
pub struct StepFlags {
    /// Set a variable, over all other sources
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<String>,
    /// Read variables from a tfvars, JSON, YAML, TOML or dotenv file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    var_file: Vec<String>,
    /// Use this workspace instead of the selected one
    #[arg(long, value_name = "NAME")]
    workspace: Option<String>,
    /// Stop safely after this long, such as 30m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

#[derive(clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    steps: StepFlags,
    /// Wait this long for the state's lock, such as 2m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    lock_timeout: Option<Duration>,
    /// Take the newest providers and modules that the module allows
    #[arg(long)]
    upgrade: bool,
    /// If the backend has changed, copy the state to the new one
    #[arg(long, conflicts_with = "reconfigure")]
    migrate_state: bool,
    /// With --migrate-state, copy every workspace, over whatever the new backend holds
    #[arg(long, requires = "migrate_state")]
    force_copy: bool,
    /// If the backend has changed, use the new one and leave the old state behind
    #[arg(long)]
    reconfigure: bool,
}

#[derive(clap::Args)]
pub struct PlanFlags {
    /// Limit the plan to this address and what it depends on
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<String>,
    /// Replace this resource even if it has not changed
    #[arg(long, value_name = "ADDRESS")]
    replace: Vec<String>,
    /// Trust the state instead of reading the real resources
    #[arg(long)]
    no_refresh: bool,
    /// Work on this many resources at once
    #[arg(long, value_name = "COUNT")]
    parallelism: Option<NonZeroU32>,
    #[command(flatten)]
    pub run: RunFlags,
}

#[derive(clap::Args)]
pub struct ApplyFlags {
    /// Do not ask
    #[arg(long)]
    pub auto_approve: bool,
    #[command(flatten)]
    pub plan: PlanFlags,
}

impl Args {
    /// The error is how to exit, once help or a complaint has been printed.
    pub fn from_command_line() -> Result<Self, Exit> {
        Self::try_parse().map_err(|error| {
            let is_stray_value = matches!(
                (error.kind(), error.get(ContextKind::InvalidArg)),
                (ErrorKind::UnknownArgument, Some(ContextValue::String(word))) if !word.starts_with('-')
            );
            match terraform_habit().filter(|_| error.use_stderr()) {
                Some(flag) => streams::stderr(&format!("error: options take two dashes here: write `-{flag}`\n")),
                // clap would quote it, and in `--var NAME VALUE` it may be a secret.
                None if is_stray_value => streams::stderr("error: there is an argument too many; see `--help`\n"),
                None => drop(error.print()),
            }
            // clap's own code for a usage error is 2, which here means that there are changes.
            if error.use_stderr() { Exit::Failed } else { Exit::Done }
        })
    }
}

/// A long option with one dash, less its value.
fn terraform_habit() -> Option<String> {
    let ours = std::env::args_os().skip(1).take_while(|arg| arg != "--");
    ours.filter_map(|arg| Some(printable(arg.to_str()?.split('=').next()?))).find(|flag| {
        flag.strip_prefix('-').is_some_and(|name| {
            name.len() > 2 && name.starts_with(|c: char| c.is_ascii_lowercase())
        })
    })
}

impl Command {
    pub fn timeout(&self) -> Option<Duration> {
        match self {
            Self::Plan { flags, .. } => flags.run.steps.timeout,
            Self::Apply(flags) | Self::Destroy(flags) => flags.plan.run.steps.timeout,
            Self::Output { flags, .. } | Self::Unlock { flags, .. } | Self::Tf { flags, .. } => {
                flags.steps.timeout
            }
            Self::Render(flags) => flags.timeout,
            Self::Doctor | Self::Completions { .. } => None,
        }
    }
}

impl StepFlags {
    pub fn options(&self) -> Result<RunOptions> {
        let mut options = RunOptions::default();
        for assignment in &self.var {
            // Not left to clap, whose error would quote what may be a secret.
            let (name, value) = assignment.split_once('=').context("`--var` takes NAME=VALUE")?;
            options.vars.push((name.trim().to_owned(), value.to_owned()));
        }
        options.var_files.clone_from(&self.var_file);
        options.workspace.clone_from(&self.workspace);
        Ok(options)
    }
}

impl RunFlags {
    pub fn options(&self) -> Result<RunOptions> {
        let mut options = self.steps.options()?;
        options.lock_timeout = self.lock_timeout;
        options.upgrade = self.upgrade;
        if self.force_copy {
            options.backend_change = BackendChange::ForceCopy;
        } else if self.migrate_state {
            options.backend_change = BackendChange::MigrateState;
        } else if self.reconfigure {
            options.backend_change = BackendChange::Reconfigure;
        }
        Ok(options)
    }
}

impl PlanFlags {
    pub fn options(&self, destroy: bool) -> PlanOptions {
        let mut options = PlanOptions::default();
        options.destroy = destroy;
        options.targets.clone_from(&self.target);
        options.replace.clone_from(&self.replace);
        options.no_refresh = self.no_refresh;
        options.parallelism = self.parallelism;
        options
    }
}
