//! What a run reports as it goes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Action;

/// Something that happened in a run. No text in it holds a secret or a terminal escape.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A step's project is being built. What the tool prints arrives as [`Event::CliLog`].
    #[non_exhaustive]
    StepBuilding {
        /// The step's name.
        step: String,
        /// Such as `cargo`.
        tool: String,
    },
    /// A component is not in the cache, and is being downloaded.
    #[non_exhaustive]
    StepDownloading {
        /// The step's name.
        step: String,
        /// The server.
        host: String,
    },
    /// A component is not in the cache, and is being compiled.
    #[non_exhaustive]
    StepCompiling {
        /// The step's name.
        step: String,
        /// The component's size. Each megabyte takes about a second of CPU.
        bytes: u64,
    },
    /// A step was called.
    #[non_exhaustive]
    StepStarted {
        /// The step's name.
        step: String,
        /// Which of its interfaces.
        kind: StepKind,
    },
    /// A step logged or printed something.
    #[non_exhaustive]
    StepLog {
        /// The step's name.
        step: String,
        /// How much it matters.
        level: LogLevel,
        /// The text, which may have several lines.
        message: String,
    },
    /// A step used a grant, or was refused one. These come when the call ends, however it ends.
    #[non_exhaustive]
    Audit {
        /// The step's name.
        step: String,
        /// The digest of its component.
        sha256: String,
        /// The grant's key under `allow`, such as `read` or `exec`.
        grant: String,
        /// The path, command, name or backend; empty for `plan_values`.
        target: String,
        /// `false` if the step's grants, the policy or a fixed rule refused it.
        allowed: bool,
        /// How often the call asked for just this.
        count: u64,
    },
    /// A call of a step was recorded.
    #[non_exhaustive]
    StepRecorded {
        /// The step's name.
        step: String,
        /// The recording's path from the stack's directory.
        path: String,
    },
    /// A step's file was created or changed.
    #[non_exhaustive]
    FileWritten {
        /// The step's name.
        step: String,
        /// The path from the stack's directory.
        path: String,
    },
    /// A file that its step no longer writes was removed.
    #[non_exhaustive]
    FileRemoved {
        /// The path from the stack's directory.
        path: String,
    },
    /// A provider is not in tfbox's cache, and is being fetched.
    #[non_exhaustive]
    ProviderFetching {
        /// Its full address.
        provider: String,
    },
    /// No CLI here suits, and one is being downloaded. This comes again every few megabytes.
    #[non_exhaustive]
    CliDownloading {
        /// `terraform` or `tofu`.
        cli: String,
        /// Such as `1.11.5`.
        version: String,
        /// The server.
        host: String,
        /// How many bytes have arrived; 0 at the start.
        bytes: u64,
        /// The download's size, if the server tells it.
        total: Option<u64>,
    },
    /// A downloaded CLI was verified, and is in the cache.
    #[non_exhaustive]
    CliInstalled {
        /// `terraform` or `tofu`.
        cli: String,
        /// Such as `1.11.5`.
        version: String,
        /// The program.
        path: String,
    },
    /// The outputs of an input's source are being read.
    #[non_exhaustive]
    InputReading {
        /// A stack's name, or a backend.
        source: String,
    },
    /// The CLI was started.
    #[non_exhaustive]
    CliStarted {
        /// `terraform` or `tofu`.
        cli: String,
        /// The subcommand, such as `plan`.
        command: String,
    },
    /// The CLI printed a line of plain text.
    #[non_exhaustive]
    CliLog {
        /// `debug` for routine progress.
        level: LogLevel,
        /// The line.
        message: String,
    },
    /// A piece of what a [`CliCommand`](crate::CliCommand) printed.
    #[non_exhaustive]
    CliOutput {
        /// Where it was printed.
        stream: Stream,
        /// The text, which need not be whole lines.
        text: String,
    },
    /// A warning from tfbox, or a warning or error from the CLI or a provider.
    Diagnostic(Diagnostic),
    /// A resource is being compared with the real world.
    #[non_exhaustive]
    ResourceRefreshing {
        /// The resource's address.
        address: String,
    },
    /// Work on a resource has begun.
    #[non_exhaustive]
    ResourceStarted {
        /// The resource's address.
        address: String,
        /// What it does. A replacement is a delete and a create.
        action: Action,
    },
    /// The CLI is still at work on a resource. It says so every ten seconds.
    #[non_exhaustive]
    ResourceProgress {
        /// The resource's address.
        address: String,
        /// What it does.
        action: Action,
        /// How long it has taken so far.
        seconds: u64,
    },
    /// A provisioner printed a line.
    #[non_exhaustive]
    ResourceOutput {
        /// The resource's address.
        address: String,
        /// The line.
        message: String,
    },
    /// Work on a resource has ended.
    #[non_exhaustive]
    ResourceFinished {
        /// The resource's address.
        address: String,
        /// What it did.
        action: Action,
        /// Whether that worked.
        succeeded: bool,
        /// How long it took.
        seconds: u64,
    },
    /// The whole plan was applied, and the state saved.
    Applied,
    /// The CLI or a provider was interrupted, and is being given time, so that state is saved.
    Stopping,
}

/// The interface through which a step is called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepKind {
    /// Sets input variables.
    Vars,
    /// Chooses where state is kept.
    Backend,
    /// Generates files before `init`.
    Files,
    /// Judges a plan.
    Review,
    /// Reshapes or exports outputs.
    Outputs,
    /// Hears how a run ended.
    Notify,
}

impl StepKind {
    pub(crate) const ALL: [Self; 6] = [
        Self::Vars,
        Self::Backend,
        Self::Files,
        Self::Review,
        Self::Outputs,
        Self::Notify,
    ];
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How much a log message matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LogLevel {
    /// Worth showing only on request.
    Debug,
    /// Ordinary progress.
    Info,
    /// Something to look into.
    Warn,
}

impl fmt::Display for LogLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One of a program's two outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// Whether a [`Diagnostic`] fails the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// The run goes on.
    Warning,
    /// The run fails.
    Error,
}

/// A warning or an error, for a person.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether it fails the run.
    pub severity: Severity,
    /// One line.
    pub summary: String,
    /// The explanation or the remedy.
    pub detail: Option<String>,
    /// The resource that it is about.
    pub address: Option<String>,
    /// `file:line:column`, or the variable and what set it.
    pub location: Option<String>,
    /// The module's code at that place. Never a line of a variables file.
    pub code: Option<String>,
}

impl Diagnostic {
    /// Every text but the address.
    pub(crate) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let Self {
            severity: _,
            summary,
            detail,
            address: _,
            location,
            code,
        } = self;
        [detail, location, code]
            .into_iter()
            .flatten()
            .chain([summary])
    }
}

impl Event {
    /// The address of the resource that the event is about.
    pub(crate) fn address(&mut self) -> Option<&mut String> {
        match self {
            Self::ResourceRefreshing { address }
            | Self::ResourceStarted { address, .. }
            | Self::ResourceProgress { address, .. }
            | Self::ResourceOutput { address, .. }
            | Self::ResourceFinished { address, .. } => Some(address),
            Self::Diagnostic(diagnostic) => diagnostic.address.as_mut(),
            _ => None,
        }
    }

    /// Every text in the event but its [`address`](Self::address), so that none escapes redaction.
    pub(crate) fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::StepCompiling {
                step: text,
                bytes: _,
            }
            | Self::StepStarted {
                step: text,
                kind: _,
            }
            | Self::ProviderFetching { provider: text }
            | Self::InputReading { source: text }
            | Self::FileRemoved { path: text }
            | Self::CliLog {
                message: text,
                level: _,
            }
            | Self::CliOutput { text, stream: _ }
            | Self::ResourceOutput {
                message: text,
                address: _,
            } => vec![text],
            Self::StepLog {
                step,
                message,
                level: _,
            } => vec![step, message],
            // A tenant chooses its secrets, and must not be able to mask the digest or the grant.
            Self::Audit {
                step,
                target,
                sha256: _,
                grant: _,
                allowed: _,
                count: _,
            } => {
                vec![step, target]
            }
            Self::StepBuilding { step, tool } => vec![step, tool],
            Self::StepDownloading { step, host } => vec![step, host],
            Self::FileWritten { step, path } | Self::StepRecorded { step, path } => {
                vec![step, path]
            }
            Self::CliDownloading {
                cli,
                version,
                host: text,
                bytes: _,
                total: _,
            }
            | Self::CliInstalled {
                cli,
                version,
                path: text,
            } => vec![cli, version, text],
            Self::CliStarted { cli, command } => vec![cli, command],
            Self::Diagnostic(diagnostic) => diagnostic.texts().collect(),
            Self::ResourceRefreshing { address: _ }
            | Self::ResourceStarted {
                address: _,
                action: _,
            }
            | Self::ResourceProgress {
                address: _,
                action: _,
                seconds: _,
            }
            | Self::ResourceFinished {
                address: _,
                action: _,
                succeeded: _,
                seconds: _,
            }
            | Self::Applied
            | Self::Stopping => Vec::new(),
        }
    }
}
