//! Starts a step's program, and collects what it prints.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::Pid;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::printed::Printed;
use crate::os::ProcessGroup;
use crate::sandbox::Limits;
use crate::sandbox::capability::host_call::CallError;
use crate::sandbox::limits::Exceeded;
use crate::sandbox::wit::types::Failure;

/// A command that a grant allows.
pub(super) struct Invocation<'a> {
    pub name: &'a str,
    /// Where the host has the program.
    pub program: PathBuf,
    pub arguments: &'a [String],
    pub variables: Vec<(String, OsString)>,
    pub input: &'a [u8],
}

impl Invocation<'_> {
    /// The command that runs `file` as the program.
    pub fn command(&self, file: &Path) -> Command {
        let mut command = Command::new(file);
        command
            .arg0(self.name)
            .args(self.arguments)
            .env_clear()
            .envs(self.variables.iter().cloned());
        detach(&mut command);
        command
    }

    pub fn failed(&self, cause: &io::Error) -> CallError {
        let message = format!("cannot run `{}`: {cause}", self.name);
        CallError::Failed(Failure::Failed(message))
    }
}

/// Gives the program a session of its own, with no terminal and none of the host's descriptors.
#[expect(unsafe_code, reason = "std has no safe way to do these in the child")]
fn detach(command: &mut Command) {
    let in_child = || {
        rustix::process::setsid()?;
        #[cfg(linux)]
        {
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
            crate::os::restriction::withhold_descriptors();
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and does not allocate.
    unsafe { command.pre_exec(in_child) };
}

/// Returns the exit status. `watch` is given the started process, and what it returns is dropped when
/// that has ended.
pub(super) async fn run_to_end<W>(
    command: Command,
    invocation: &Invocation<'_>,
    limits: Limits,
    printed: &mut Printed,
    watch: impl FnOnce(Pid) -> io::Result<W>,
) -> Result<i32, CallError> {
    let collected = collect(command, invocation.input, limits.output, printed, watch).await;
    collected.map_err(|cause| match cause.kind() {
        io::ErrorKind::FileTooLarge => CallError::Trap(Exceeded::Output(limits.output).into()),
        _ => invocation.failed(&cause),
    })
}

/// Fails with `FileTooLarge` if either output is longer than `limit`.
async fn collect<W>(
    mut command: Command,
    input: &[u8],
    limit: u64,
    printed: &mut Printed,
    watch: impl FnOnce(Pid) -> io::Result<W>,
) -> io::Result<i32> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = tokio::process::Command::from(command).spawn()?;
    let group = ProcessGroup::led_by(&child);
    let leader = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    let watcher = watch(leader.ok_or(io::ErrorKind::NotFound)?)?;
    let stdin = child.stdin.take();
    let stdout = child.stdout.take();
    let stderr = child.stderr.take();

    let feed = async {
        if let Some(mut stdin) = stdin {
            // A program need not read its input.
            let _ = stdin.write_all(input).await;
        }
        Ok(())
    };
    let exit = async {
        // Dropping these kills whatever the program has left running.
        let _guards = (group, watcher);
        child.wait().await
    };
    let ((), status, (), ()) = tokio::try_join!(
        feed,
        exit,
        drain(stdout, limit, &mut printed.stdout),
        drain(stderr, limit, &mut printed.stderr)
    )?;

    // A signal is reported as a shell reports it.
    Ok(status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or_default()))
}

async fn drain(
    pipe: Option<impl AsyncRead + Unpin>,
    limit: u64,
    bytes: &mut Vec<u8>,
) -> io::Result<()> {
    if let Some(pipe) = pipe {
        pipe.take(limit.saturating_add(1))
            .read_to_end(bytes)
            .await?;
    }
    if bytes.len() as u64 > limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(())
}
