//! One command line of the CLI, with what it needs to be run.
//!
//! Each subcommand builds its arguments in a pure function, `arguments`. No variable's or backend
//! setting's value goes into them, only the path of a file in memory.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use super::memfile::MemFile;
use crate::module::Provider;

pub(crate) struct Invocation {
    pub args: Vec<String>,
    /// The files that `args` name. They stay open until the CLI has ended.
    pub(super) files: Vec<Arc<MemFile>>,
    /// Environment variables for this call alone.
    pub(super) environment: Vec<(String, String)>,
    pub stdin: Stdio,
    /// Whether the user talks to it on a terminal, in place of `stdin` and the pipes.
    pub is_interactive: bool,
    /// Where its process starts, if that is not the module's directory. A version manager's stand-in
    /// chooses the real CLI by that.
    pub starts_in: Option<PathBuf>,
    /// Whether the CLI is told the run's workspace.
    pub in_workspace: bool,
    /// Whether a confined CLI may run programs, such as git, whatever the policy says.
    pub needs_programs: bool,
    /// Whether a failure is expected, so that the CLI's complaints are shown only on request.
    pub is_trial: bool,
    /// Whether it takes no lock and writes nothing, so that its end can lose nothing.
    pub only_reads: bool,
    /// The journal of an apply. If tfbox is killed, the watchdog adds what it sees.
    pub journal: Option<PathBuf>,
    /// For `init`, the providers that it is to leave as they are.
    pub attached: Vec<Provider>,
    /// Whether it needs the schemas only of the types that the run has met.
    pub has_known_types: bool,
    /// Whether it configures each provider again after a first pass, as a plan to destroy does.
    pub configures_twice: bool,
    /// Whether a `local-exec` provisioner may run in it. `None` if only the module's code can tell.
    pub may_run_commands: Option<bool>,
}

/// The `-var-file` flags for one subcommand.
#[derive(Default)]
pub(crate) struct VariableFlags {
    pub flags: Vec<String>,
    /// The file in memory that the last flag names.
    pub(super) file: Option<Arc<MemFile>>,
    /// The `TF_VAR_*` for what the subcommand needs and takes no flag for.
    pub(super) environment: Vec<(String, String)>,
}

/// The flags that `plan` and `apply` share.
#[derive(Clone, Copy, Default)]
pub(crate) struct SharedFlags {
    pub lock_timeout: Option<Duration>,
    pub parallelism: Option<NonZeroU32>,
    /// Whether a `cloud` or `remote` backend must not run the command on the service's workers.
    pub stays_local: bool,
}

impl Invocation {
    /// `args` must already contain the flags of `variables`, whose file this keeps open.
    pub fn new(args: Vec<String>, variables: VariableFlags) -> Self {
        Self {
            attached: Vec::new(),
            has_known_types: false,
            may_run_commands: None,
            configures_twice: args
                .first()
                .is_some_and(|name| name == "apply" || name == "destroy")
                || args.iter().any(|word| word.ends_with("-destroy")),
            args,
            files: variables.file.into_iter().collect(),
            environment: variables.environment,
            stdin: Stdio::null(),
            is_interactive: false,
            starts_in: None,
            in_workspace: true,
            needs_programs: false,
            is_trial: false,
            only_reads: false,
            journal: None,
        }
    }

    /// Whether its providers may change resources.
    pub fn may_change(&self) -> bool {
        self.is_one_of(&["apply", "destroy"])
    }

    pub fn is_one_of(&self, subcommands: &[&str]) -> bool {
        self.args
            .first()
            .is_some_and(|name| subcommands.contains(&&**name))
    }

    /// Keeps open one more file that the arguments name.
    pub fn holding(mut self, file: &Arc<MemFile>) -> Self {
        self.files.push(file.clone());
        self
    }
}

impl SharedFlags {
    pub fn to_args(self) -> Vec<String> {
        // No flag says so, but both backends refuse any other number than the usual one before they
        // create a remote run, and take it for a local one.
        const USUAL: u32 = 10;
        let parallelism = match self.parallelism.map(NonZeroU32::get) {
            None | Some(USUAL) if self.stays_local => Some(USUAL - 1),
            given => given,
        };
        let parallelism = parallelism.map(|count| format!("-parallelism={count}"));
        parallelism
            .into_iter()
            .chain(self.lock_timeout_arg())
            .collect()
    }

    pub(super) fn lock_timeout_arg(self) -> Option<String> {
        self.lock_timeout
            .map(|timeout| format!("-lock-timeout={}ms", timeout.as_millis()))
    }
}

/// Joins a command line. The CLI takes no flag after an operand, so `flags` come before `operands`.
pub(crate) fn command_line(words: &[&str], flags: &[String], operands: &[&str]) -> Vec<String> {
    let flags = flags.iter().map(String::as_str);
    let all = words
        .iter()
        .copied()
        .chain(flags)
        .chain(operands.iter().copied());
    all.map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_come_before_operands() {
        let flags = ["-var-file=VARS".to_owned()];
        assert_eq!(
            command_line(&["force-unlock", "-force"], &flags, &["--", "-id"]),
            ["force-unlock", "-force", "-var-file=VARS", "--", "-id"]
        );
    }

    #[test]
    fn shared_flags_are_given_only_if_they_are_set() {
        assert_eq!(SharedFlags::default().to_args(), [""; 0]);
        let flags = SharedFlags {
            lock_timeout: Some(Duration::from_secs(90)),
            parallelism: NonZeroU32::new(3),
            stays_local: true,
        };
        assert_eq!(flags.to_args(), ["-parallelism=3", "-lock-timeout=90000ms"]);
    }
}
