//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Parser, Subcommand, ValueHint};
use tfbox::printable;

use crate::exit::Exit;
use crate::flags::{
    AllFlags, ApplyFlags, GraphLayout, InspectFlags, KeyFlag, Layout, PlanFlags, RunFlags,
    SaveFlags, SelectionFlags, StepFlags,
};
use crate::step::StepCommand;
use crate::streams;

const EXIT_CODES: &str = "Exit codes: 0 done, 1 error, 2 changes found (--detailed-exitcode, drift) or a stack waiting for approval, \
                          3 denied by review, 4 applied but an outputs step failed.";

/// Runs Terraform and OpenTofu, with every customisation in a WebAssembly sandbox.
#[derive(Parser)]
#[command(name = "tfbox", version, after_help = EXIT_CODES)]
pub struct Args {
    /// Run as if started in this directory
    #[arg(short = 'C', global = true, default_value = ".", hide_default_value = true, value_hint = ValueHint::DirPath, display_order = 100)]
    pub dir: PathBuf,
    /// Treat the stack as someone else's request, under this policy; not relative to -C
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath, display_order = 100)]
    pub policy: Option<PathBuf>,
    /// With --policy, the directory that the stack's paths stay inside [default: the stack's]
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath, display_order = 100)]
    pub root: Option<PathBuf>,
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
    /// Show and review what an apply would change, and save the plan
    Plan {
        /// Plan to delete everything
        #[arg(long)]
        destroy: bool,
        /// Exit with 2 if there are changes
        #[arg(long)]
        detailed_exitcode: bool,
        #[command(flatten)]
        save: SaveFlags,
        /// How to print the plan
        #[arg(long, value_enum, default_value_t)]
        format: Layout,
        #[command(flatten)]
        flags: PlanFlags,
        #[command(flatten)]
        many: AllFlags,
    },
    /// Plan, review, ask, and apply; or review and apply a saved plan
    Apply {
        /// A saved plan's id or file, or with --all, a directory of plans
        #[arg(value_hint = ValueHint::AnyPath, conflicts_with_all = ["target", "replace", "no_refresh", "upgrade", "migrate_state"])]
        plan: Option<String>,
        #[command(flatten)]
        key: KeyFlag,
        #[command(flatten)]
        flags: ApplyFlags,
    },
    /// Plan to delete everything, review, ask, and apply
    Destroy(ApplyFlags),
    /// Show what changed outside Terraform, and what an apply would change
    Drift {
        /// Look only at this address and what it depends on
        #[arg(long, value_name = "ADDRESS", conflicts_with = "all")]
        target: Vec<String>,
        /// How to print what was found
        #[arg(long, value_enum, default_value_t)]
        format: Layout,
        #[command(flatten)]
        flags: RunFlags,
        #[command(flatten)]
        many: AllFlags,
    },
    /// Show a plan: saved, the CLI's in binary or JSON, or of Terraform 0.10 or 0.11
    Show(InspectFlags),
    /// Run the review steps on such a plan
    Review(InspectFlags),
    /// Run the outputs steps again, and print the outputs
    Output {
        /// Print only this output's value
        #[arg(conflicts_with = "all")]
        name: Option<String>,
        /// Print sensitive values too
        #[arg(long)]
        show_sensitive: bool,
        #[command(flatten)]
        flags: RunFlags,
        #[command(flatten)]
        many: AllFlags,
    },
    /// Print the stacks at or below here, in the order of their inputs
    Graph {
        /// How to print them
        #[arg(long, value_enum, default_value_t)]
        format: GraphLayout,
        #[command(flatten)]
        selection: SelectionFlags,
    },
    /// Show what the steps would set and write, with stand-ins for secrets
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
        /// Let `state pull`, and `output` or `show` with -json or -raw, print secrets
        #[arg(long, conflicts_with = "all")]
        show_sensitive: bool,
        #[command(flatten)]
        flags: RunFlags,
        #[command(flatten)]
        many: AllFlags,
        /// The CLI's arguments, such as `state list`
        #[arg(last = true, required = true, help_heading = "Arguments")]
        args: Vec<String>,
    },
    /// Write, build, test and publish steps
    #[command(subcommand)]
    Step(StepCommand),
    /// Manage single resources straight through their providers, with no CLI
    #[cfg(feature = "providers")]
    #[command(subcommand)]
    Resource(crate::resource::ResourceCommand),
    /// Ask a provider for its schema, or for data
    #[cfg(feature = "providers")]
    #[command(subcommand)]
    Provider(crate::resource::ProviderCommand),
    /// Be a runner for Flux's tofu-controller
    #[cfg(feature = "flux")]
    Serve(crate::serve::ServeFlags),
    /// Compile the built-in steps into a directory for TFBOX_PRECOMPILED_DIR
    #[cfg(feature = "flux")]
    Precompile {
        /// It is created if need be
        #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
        into: PathBuf,
    },
    /// Download and verify Terraform or OpenTofu, and print where it is
    #[cfg(feature = "install")]
    Install(crate::install::InstallFlags),
    /// Check this machine and the stack
    Doctor,
    /// Print a completion script
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}

impl Args {
    /// Parses the arguments. The error is how to exit, once help or a complaint has been printed.
    pub fn from_command_line() -> Result<Self, Exit> {
        Self::try_parse().map_err(|error| {
            let is_stray_value = matches!(
                (error.kind(), error.get(ContextKind::InvalidArg)),
                (ErrorKind::UnknownArgument, Some(ContextValue::String(word))) if !word.starts_with('-')
            );
            match single_dash_option().filter(|_| error.use_stderr()) {
                Some(flag) => streams::stderr(&format!("error: options take two dashes here: write `-{flag}`\n")),
                // clap would quote the argument, and in `--var NAME VALUE` it may be a secret.
                None if is_stray_value => streams::stderr("error: there is an argument too many; see `--help`\n"),
                None => drop(error.print()),
            }
            // clap's own code for a usage error is 2, which here means that there are changes.
            if error.use_stderr() { Exit::Failed } else { Exit::Done }
        })
    }
}

/// Finds a long option that was written with one dash, as Terraform's are, and returns it without
/// its value.
fn single_dash_option() -> Option<String> {
    let ours = std::env::args_os().skip(1).take_while(|arg| arg != "--");
    ours.filter_map(|arg| Some(printable(arg.to_str()?.split('=').next()?)))
        .find(|flag| {
            flag.strip_prefix('-').is_some_and(|name| {
                name.len() > 2 && name.starts_with(|c: char| c.is_ascii_lowercase())
            })
        })
}

impl Command {
    pub fn timeout(&self) -> Option<Duration> {
        match self {
            Self::Plan { flags, .. } => flags.run.steps.timeout,
            Self::Show(flags) | Self::Review(flags) => flags.steps.timeout,
            Self::Apply { flags, .. } | Self::Destroy(flags) => flags.planning.run.steps.timeout,
            Self::Drift { flags, .. }
            | Self::Output { flags, .. }
            | Self::Unlock { flags, .. }
            | Self::Tf { flags, .. } => flags.steps.timeout,
            Self::Render(flags) => flags.timeout,
            #[cfg(feature = "providers")]
            Self::Resource(command) => command.timeout(),
            #[cfg(feature = "providers")]
            Self::Provider(command) => command.timeout(),
            #[cfg(feature = "install")]
            Self::Install(_) => None,
            Self::Step(_) | Self::Graph { .. } | Self::Doctor | Self::Completions { .. } => None,
            #[cfg(feature = "flux")]
            Self::Serve(_) | Self::Precompile { .. } => None,
        }
    }
}
