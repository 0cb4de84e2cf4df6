//! One call of the CLI: starting it, reading it, and explaining its failure.

use std::process::{ChildStdin, Command, ExitStatus};
use std::sync::Arc;

use super::Cli;
use super::child::{self, Care, CliProcess, KeptAlive};
use super::invocation::Invocation;
use super::launch::CliLaunch;
use super::limits::Exceeded;
use super::memfile::MemFile;
use super::own_terminal::{OwnTerminal, Purpose};
use super::pipes::{Message, Pipes};
use crate::report::{CliFailure, Result};
use crate::secret::Redactor;
use crate::{Error, ErrorKind, Event, LogLevel, Stream};

/// How much of the CLI's complaints is kept to explain a failure.
const MAX_COMPLAINT_BYTES: usize = 64 << 10;

/// How the backends say that someone holds the lock. The CLI's own heading is the same for a full
/// disk or a refused login.
const HELD_LOCK: [&str; 10] = [
    "already locked",
    "resource temporarily unavailable",
    "conditionalcheckfailed",
    "conditionalrequestconflict",
    "conditioncheckfail",
    "conditionnotmet",
    "preconditionfailed",
    "leasealreadypresent",
    "tflock exists",
    // Consul gives no cause.
    "error message: lock info:",
];

/// A call of the CLI that has been started. Read its outputs to their end, and then finish it.
pub(crate) struct Running<'a> {
    cli: &'a Cli,
    subcommand: String,
    process: CliProcess,
    stderr: TextLog,
    interrupted: bool,
    exceeded: Option<Exceeded>,
    /// What would allow the first connection that was refused.
    remedy: Option<String>,
    status: Option<ExitStatus>,
    /// Errors that the CLI reported, as it prints them in plain text.
    complaints: String,
    _span: tracing::Span,
}

impl Cli {
    pub fn start(&self, invocation: Invocation) -> Result<Running<'_>> {
        if self.reporter.control.is_stopped() {
            return Err(Error::stopped());
        }
        let cannot_run = |cause| self.program.cannot_run(&cause);

        let mut launch = self.launch(&invocation)?;
        let pipes = Pipes::new(launch.is_gated()).map_err(cannot_run)?;
        let relay = self.attach(&invocation, &mut launch, &pipes)?;

        let terminal = self.open_terminal(&invocation);
        let may_change = invocation.may_change();
        let grace = match self.grace {
            _ if invocation.is_interactive => child::SHORT_GRACE,
            Some(grace) if !may_change => grace,
            _ => child::GRACE,
        };
        let Invocation {
            args,
            stdin,
            is_trial,
            only_reads,
            journal,
            files,
            ..
        } = invocation;
        let subcommand = args.into_iter().next().unwrap_or_default();
        let cli = self.program.flavor.name().to_owned();
        self.reporter.emit(Event::CliStarted {
            cli,
            command: subcommand.clone(),
        });
        let span = tracing::info_span!("cli", command = subcommand);

        let kept_alive = KeptAlive {
            work_dir: self.work_dir.clone(),
            journal,
            files,
            relay,
            terminal,
        };
        let care = Care {
            control: self.reporter.control.clone(),
            grace,
            limits: self.limits,
            only_reads,
            may_change,
        };
        let process = child::start(&launch, stdin, pipes, kept_alive, care);
        let stderr_level = if is_trial {
            LogLevel::Debug
        } else {
            LogLevel::Warn
        };
        Ok(Running {
            cli: self,
            subcommand,
            process: process.map_err(cannot_run)?,
            stderr: TextLog::for_stderr(self, stderr_level),
            interrupted: false,
            exceeded: None,
            remedy: None,
            status: None,
            complaints: String::new(),
            _span: span,
        })
    }

    /// A terminal for the call, if the user has one. A tenant's programs may ask the user nothing, and
    /// neither may a provisioner: when the CLI ended, the kernel would hang up on what that had left running.
    fn open_terminal(&self, invocation: &Invocation) -> Option<OwnTerminal> {
        let user = self.work_dir.host.terminal.as_ref()?;
        let purpose = if invocation.is_interactive {
            Purpose::Console
        } else if self.limits.is_none() && invocation.is_one_of(&["init", "get"]) {
            Purpose::Questions
        } else {
            return None;
        };
        OwnTerminal::open(user, purpose, &self.reporter.secrets).ok()
    }

    /// The CLI with its arguments, its directory, its environment and its confinement.
    fn launch(&self, invocation: &Invocation) -> Result<CliLaunch> {
        let mut allowance = self.allowance.clone();
        if let Some(allowance) = &mut allowance {
            allowance.check(&self.work_dir.host)?;
            allowance.programs |= invocation.needs_programs;
        }

        let mut command = Command::new(&self.program.path);
        // Whether the CLI may ask for input is decided for each call, by its flags.
        self.environment.give_to(
            &mut command,
            &[("TF_IN_AUTOMATION", Some("1")), ("TF_INPUT", None)],
        );
        command.envs(invocation.environment.iter().cloned());
        match &self.workspace {
            Some(workspace) if invocation.in_workspace => command.env("TF_WORKSPACE", workspace),
            Some(_) => command.env_remove("TF_WORKSPACE"),
            None => &mut command,
        };
        let variables = command
            .get_envs()
            .filter_map(|(name, value)| Some((name.into(), value?.into())));

        let module_dir = &self.work_dir.module_dir;
        let mut args = invocation.args.clone();
        if invocation.starts_in.is_some() {
            args.insert(0, format!("-chdir={}", module_dir.display()));
        }
        Ok(CliLaunch {
            program: self.program.path.clone().into(),
            args,
            dir: invocation.starts_in.as_ref().unwrap_or(module_dir).into(),
            environment: variables.collect(),
            allowance,
            attachment: None,
        })
    }

    /// As [`capture`](Self::capture), for a command that only shows what has the run's own types. If
    /// it misses a schema, it is run again with the providers' own.
    pub(super) async fn show_known(
        &self,
        words: &[&str],
        plan: Option<&Arc<MemFile>>,
    ) -> Result<Vec<u8>> {
        let path = plan.map(|plan| self.path_of(plan));
        loop {
            let mut invocation = self.invocation(words, path.as_deref().as_slice()).await?;
            invocation.files.extend(plan.cloned());
            invocation.only_reads = true;
            invocation.has_known_types = true;
            invocation.is_trial = self.may_doubt_schemas();
            let is_trial = invocation.is_trial;

            let mut running = self.start(invocation)?;
            let shown = running.capture().await;
            if !shown
                .as_ref()
                .is_err_and(|error| self.doubts_schemas(error))
            {
                if is_trial {
                    running.show_complaints();
                }
                return shown;
            }
        }
    }

    /// Runs a command whose output is data for tfbox, never for the user.
    pub(super) async fn capture(&self, invocation: Invocation) -> Result<Vec<u8>> {
        self.start(invocation)?.capture().await
    }
}

impl Running<'_> {
    /// All of standard output, not redacted, if the CLI succeeds.
    async fn capture(&mut self) -> Result<Vec<u8>> {
        let mut captured = Vec::new();
        while let Some(bytes) = self.stdout().await {
            captured.extend(bytes);
        }
        self.finish(&[0]).await?;
        Ok(captured)
    }

    /// The next piece of either output, not redacted; `None` once the CLI has ended.
    pub async fn output(&mut self) -> Option<(Stream, Vec<u8>)> {
        loop {
            match self.process.messages.recv().await? {
                Message::Output(stream, bytes) => return Some((stream, bytes)),
                Message::Refused(refusal) => {
                    let allowance = self.cli.allowance.as_ref();
                    let remedy = allowance
                        .and_then(|allowance| allowance.report(&self.cli.reporter, &refusal));
                    self.remedy = self.remedy.take().or(remedy);
                }
                Message::Interrupted(exceeded) => {
                    self.exceeded = self.exceeded.or(exceeded);
                    if !std::mem::replace(&mut self.interrupted, true) {
                        self.cli.reporter.emit(Event::Stopping);
                    }
                }
                Message::Exited(status) => {
                    self.status = status.ok();
                    self.process.messages.close();
                    return None;
                }
            }
        }
    }

    /// The next piece of standard output, not redacted. Standard error is reported on the way.
    pub async fn stdout(&mut self) -> Option<Vec<u8>> {
        loop {
            match self.output().await {
                Some((Stream::Stdout, bytes)) => return Some(bytes),
                Some((Stream::Stderr, bytes)) => {
                    let lines = self.stderr.push(self.cli, &bytes);
                    self.complain(&lines);
                }
                None => {
                    let lines = self.stderr.finish(self.cli);
                    self.complain(&lines);
                    return None;
                }
            }
        }
    }

    pub fn stdin(&mut self) -> &mut Option<ChildStdin> {
        &mut self.process.stdin
    }

    /// Keeps redacted `text` for the error, should the CLI fail.
    pub fn complain(&mut self, text: &str) {
        // However much the CLI has logged before it, its first error is kept.
        if self.complaints.len() < MAX_COMPLAINT_BYTES
            || (text.contains("Error: ") && self.first_error().is_none())
        {
            self.complaints.push_str(text);
        }
    }

    /// The CLI's errors on one line, however it wrapped them.
    pub fn complaints(&self) -> String {
        self.complaints
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn complained_of(&self, phrase: &str) -> bool {
        self.complaints().contains(phrase)
    }

    pub fn show_complaints(&self) {
        TextLog::new(self.cli, LogLevel::Warn).report(self.cli, self.complaints.clone());
    }

    /// Whether the CLI has ended by itself, and not by a signal or a panic, and all that it said was heard.
    pub fn has_ended_in_order(&self) -> bool {
        matches!(self.status.and_then(|status| status.code()), Some(0 | 1))
            && self.exceeded != Some(Exceeded::Printed)
    }

    /// As [`finish`](Self::finish), and it fails if the CLI has reported an error: after one in a
    /// variables file, Terraform plans without that file, and exits as if all were well.
    pub async fn finish_without_errors(&self, accepted: &[i32]) -> Result<i32> {
        let accepted = if self.first_error().is_some() {
            &[]
        } else {
            accepted
        };
        self.finish(accepted).await
    }

    fn first_error(&self) -> Option<&str> {
        let lines = self.complaints.lines();
        let headings =
            lines.filter_map(|line| line.trim_start_matches(['│', ' ']).strip_prefix("Error: "));
        // `init` may begin with a paragraph that only announces the errors.
        headings.min_by_key(|heading| heading.contains(" encountered problems during initiali"))
    }

    /// Where the first error lies, as in ` (main.tf:3)`.
    fn first_place(&self) -> Option<String> {
        let lines = self
            .complaints
            .lines()
            .map(|line| line.trim_start_matches(['│', ' ']));
        let mut within = lines
            .skip_while(|line| !line.starts_with("Error: "))
            .skip(1)
            .take_while(|line| !line.starts_with("Error: "));
        within.find_map(|line| {
            let (file, rest) = line.strip_prefix("on ")?.split_once(" line ")?;
            let number: usize = rest.split([',', ':']).next()?.parse().ok()?;
            Some(format!(" ({file}:{number})"))
        })
    }

    /// Returns the exit code if it is among `accepted`. Call this after the outputs have ended.
    pub async fn finish(&self, accepted: &[i32]) -> Result<i32> {
        // An apply that has got to its end is done, whatever it has used.
        let is_applied =
            self.subcommand == "apply" && self.status.is_some_and(|status| status.success());
        if let Some((limits, exceeded)) = self.cli.limits.zip(self.exceeded).filter(|_| !is_applied)
        {
            let who = format!("`{} {}`", self.cli.program.flavor.name(), self.subcommand);
            return Err(limits.error(exceeded, &who));
        }
        if let Some(code) = self
            .status
            .and_then(|status| status.code())
            .filter(|code| accepted.contains(code))
        {
            return Ok(code);
        }
        if self.interrupted {
            return Err(Error::stopped());
        }

        let complaints = self.complaints().to_lowercase();
        let lock_failure = complaints
            .split_once("error acquiring the state lock")
            .map(|(_, cause)| cause);
        if lock_failure.is_some_and(|cause| HELD_LOCK.iter().any(|phrase| cause.contains(phrase))) {
            return Err(self.locked().with_cli_failure(self.failure()));
        }

        // A CLI that is too old fails in ways that do not say so.
        self.cli.version().await?;
        Err(self.failed().with_cli_failure(self.failure()))
    }

    /// The error for a failure that has no more specific explanation.
    fn failed(&self) -> Error {
        let cli = self.cli.program.flavor.name();
        let subcommand = &self.subcommand;
        let cause = match (self.first_error(), self.status) {
            (Some(error), _) => format!(": {error}{}", self.first_place().unwrap_or_default()),
            (None, Some(status)) => format!(": {status}"),
            (None, None) => String::new(),
        };

        let may_be_confinement =
            self.cli.allowance.is_some() && self.complained_of("ermission denied");
        let help = may_be_confinement.then(|| {
            "the policy confines the CLI; under `[cli]` there, `read` and `write` allow a path, and `programs = true` a program".to_owned()
        });
        Error::new(
            ErrorKind::Cli,
            format!("`{cli} {subcommand}` failed{cause}"),
        )
        .with_help(self.remedy.clone().or(help))
    }

    /// Whether requests of its providers may have been left unanswered.
    pub fn was_cut_short(&self) -> bool {
        self.interrupted || !self.has_ended_in_order()
    }

    fn failure(&self) -> CliFailure {
        let exit = self
            .status
            .map(|status| status.to_string().replace("status: ", "status "));
        CliFailure {
            exit: exit.unwrap_or_default(),
            printed: self.complaints.clone(),
        }
    }

    /// The error for a state that another run has locked, with the lock's ID if the CLI printed it.
    fn locked(&self) -> Error {
        // For an `http` backend, Terraform 1.5 has the holder's ID here and its own in the table.
        let holder_id = self
            .complaints
            .lines()
            .find_map(|line| Some(line.split_once("already locked: ID=")?.1));
        let id = holder_id.or_else(|| {
            self.complaints
                .lines()
                .find_map(|line| line.trim().strip_prefix("ID:"))
        });
        let lock_id = id
            .map(|id| id.trim().to_owned())
            .filter(|id| !id.is_empty());

        let (message, help) = match &lock_id {
            Some(id) => (
                format!("the state is locked, with the ID {id}"),
                format!(
                    "wait for it with `--lock-timeout`, or if its run has died, free it with `tfbox unlock {id}`"
                ),
            ),
            None => (
                "the state is locked".to_owned(),
                "wait for it with `--lock-timeout`".to_owned(),
            ),
        };
        Error::new(ErrorKind::StateLocked { lock_id }, message).with_help(help)
    }
}

/// Reports a stream of plain text, redacted, a line at a time.
pub(super) struct TextLog {
    level: LogLevel,
    redactor: Redactor,
    /// The start of a line whose end has not come yet.
    partial: String,
}

impl TextLog {
    pub fn new(cli: &Cli, level: LogLevel) -> Self {
        Self {
            level,
            redactor: cli.reporter.secrets.redactor(),
            partial: String::new(),
        }
    }

    /// Also masks a secret that a quote in the CLI's errors has cut short.
    fn for_stderr(cli: &Cli, level: LogLevel) -> Self {
        Self {
            level,
            redactor: cli.reporter.secrets.redactor().masking_cut_quotes(),
            partial: String::new(),
        }
    }

    /// Reports the lines that `bytes` complete, and returns them.
    pub fn push(&mut self, cli: &Cli, bytes: &[u8]) -> String {
        let text = self.redactor.push(bytes);
        let (lines, rest) = text.split_at(text.rfind('\n').map_or(0, |end| end + 1));
        let lines = if lines.is_empty() {
            String::new()
        } else {
            std::mem::take(&mut self.partial) + lines
        };
        self.partial.push_str(rest);
        self.report(cli, lines)
    }

    /// Reports whatever is left, and returns it.
    pub fn finish(&mut self, cli: &Cli) -> String {
        let rest = std::mem::take(&mut self.partial) + &self.redactor.finish();
        self.report(cli, rest)
    }

    fn report(&self, cli: &Cli, lines: String) -> String {
        for line in lines.lines().filter(|line| !line.trim().is_empty()) {
            cli.reporter.emit(Event::CliLog {
                level: self.level,
                message: line.to_owned(),
            });
        }
        lines
    }
}
