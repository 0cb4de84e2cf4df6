//! The flags that several commands share, and the library's options that they stand for.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use clap::ValueHint;
use tfbox::{BackendChange, PlanOptions, RunOptions, SaveOptions};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Layout {
    /// Every value that changes
    #[default]
    Text,
    /// For a pull request: with values if tfbox made the plan and has its secrets
    Markdown,
    /// Markdown with values, whoever made the plan
    MarkdownValues,
    /// Markdown with only the names of what changes
    MarkdownNames,
}

impl Layout {
    pub fn is_markdown(self) -> bool {
        self != Self::Text
    }
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum GraphLayout {
    /// A line for each stack, with its level
    #[default]
    Text,
    Mermaid,
    Dot,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Many stacks", group(clap::ArgGroup::new("many").multiple(true).requires("all").args(["jobs", "include", "exclude", "changed_since"])))]
pub struct AllFlags {
    /// Run every stack at or below here, in the order of their inputs
    #[arg(long, conflicts_with = "record")]
    pub all: bool,
    /// Run this many at once [default: 4, or 1 under a policy that allows programs or providers]
    #[arg(long, value_name = "COUNT")]
    pub jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pub selection: SelectionFlags,
}

#[derive(clap::Args)]
pub struct SelectionFlags {
    /// Only the stacks at or below a path that matches
    #[arg(long, value_name = "GLOB")]
    pub include: Vec<String>,
    /// Not the stacks at or below a path that matches
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// Only the stacks whose files have changed since this git revision, and their dependants
    #[arg(long, value_name = "REVISION")]
    pub changed_since: Option<String>,
}

#[derive(clap::Args)]
pub struct SaveFlags {
    /// Save the plan to this file instead of by its id, or with --all, every plan in this directory
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub out: Option<PathBuf>,
    /// Encrypt the saved plan to this age public key
    #[arg(long, value_name = "RECIPIENT")]
    pub encrypt_to: Vec<String>,
}

#[derive(clap::Args)]
pub struct KeyFlag {
    /// The age key file for an encrypted plan; by default the key is taken from TFBOX_AGE_KEY
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "plan")]
    pub identity: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct InspectFlags {
    /// The plan's id or file
    #[arg(value_hint = ValueHint::FilePath)]
    pub plan: String,
    #[command(flatten)]
    pub key: KeyFlag,
    /// How to print it
    #[arg(long, value_enum, default_value_t)]
    pub format: Layout,
    #[command(flatten)]
    pub steps: StepFlags,
}

impl KeyFlag {
    /// The text of the keys. The file's path starts from `dir`.
    pub fn keys(&self, dir: &Path) -> Result<Option<String>> {
        match &self.identity {
            // The path is not quoted: it may be the key itself, by mistake.
            Some(path) => fs::read_to_string(dir.join(path))
                .map(Some)
                .context("cannot read the file given to `--identity`"),
            None => Ok(env::var("TFBOX_AGE_KEY").ok().filter(|key| !key.is_empty())),
        }
    }
}

impl SaveFlags {
    pub fn options(&self) -> Result<SaveOptions> {
        let mut options = SaveOptions::default();
        options.out.clone_from(&self.out);
        options.recipients = self
            .encrypt_to
            .iter()
            .map(|recipient| recipient.parse())
            .collect::<Result<_, _>>()?;
        Ok(options)
    }
}

#[derive(clap::Args)]
pub struct StepFlags {
    /// Set a variable, over all of the stack's sources
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<String>,
    /// Read variables from a tfvars, JSON, YAML, TOML or dotenv file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    var_file: Vec<String>,
    /// Use this workspace instead of the selected one
    #[arg(long, value_name = "NAME")]
    workspace: Option<String>,
    /// Record each step's input, calls and result in this directory, with secrets masked
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    record: Option<PathBuf>,
    /// Stop safely after this long, such as 30m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub timeout: Option<Duration>,
}

#[derive(clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub steps: StepFlags,
    /// Wait this long for the state's lock, such as 2m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    lock_timeout: Option<Duration>,
    /// Work on this many resources at once
    #[arg(long, value_name = "COUNT")]
    parallelism: Option<NonZeroU32>,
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
    #[arg(long, value_name = "ADDRESS", conflicts_with = "all")]
    target: Vec<String>,
    /// Replace this resource even if it has not changed
    #[arg(long, value_name = "ADDRESS", conflicts_with = "all")]
    pub replace: Vec<String>,
    /// Trust the state instead of reading the real resources
    #[arg(long)]
    no_refresh: bool,
    #[command(flatten)]
    pub run: RunFlags,
}

#[derive(clap::Args)]
pub struct ApplyFlags {
    /// Do not ask
    #[arg(long)]
    pub auto_approve: bool,
    /// Destroy although this stack has inputs from what goes
    #[arg(long, value_name = "STACK", value_hint = ValueHint::DirPath)]
    pub despite: Vec<PathBuf>,
    /// How to print the plan, or with --all the closing table
    #[arg(long, value_enum, default_value_t)]
    pub format: Layout,
    #[command(flatten)]
    pub planning: PlanFlags,
    #[command(flatten)]
    pub many: AllFlags,
}

impl StepFlags {
    pub fn options(&self) -> Result<RunOptions> {
        let mut options = RunOptions::default();
        for assignment in &self.var {
            // This check is not left to clap, whose error would quote what may be a secret.
            let (name, value) = assignment
                .split_once('=')
                .context("`--var` takes NAME=VALUE")?;
            options
                .vars
                .push((name.trim().to_owned(), value.to_owned()));
        }
        options.var_files.clone_from(&self.var_file);
        options.workspace.clone_from(&self.workspace);
        options.record.clone_from(&self.record);
        Ok(options)
    }
}

impl RunFlags {
    pub fn options(&self) -> Result<RunOptions> {
        let mut options = self.steps.options()?;
        options.lock_timeout = self.lock_timeout;
        options.parallelism = self.parallelism;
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

impl ApplyFlags {
    pub fn options(&self) -> Result<RunOptions> {
        let mut options = self.planning.run.options()?;
        options.despite.clone_from(&self.despite);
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
        options
    }
}
