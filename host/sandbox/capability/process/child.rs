//! Starts a step's program, and collects what it prints.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use tokio::io::AsyncWriteExt;

use crate::os::{ProcessGroup, disk, restriction};
use crate::sandbox::wit::process::Finished;

/// Gives the program a session of its own, with no terminal and none of the host's descriptors.
#[expect(unsafe_code, reason = "std has no safe way to do these in the child")]
pub(super) fn detach(command: &mut Command) {
    let in_child = || {
        rustix::process::setsid()?;
        #[cfg(target_os = "linux")]
        {
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
            restriction::withhold_descriptors();
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and does not allocate.
    unsafe { command.pre_exec(in_child) };
}

/// Fails with `FileTooLarge` if either output is longer than `limit`.
pub(super) async fn run_to_end(
    mut command: Command,
    input: &[u8],
    limit: u64,
) -> io::Result<Finished> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = tokio::process::Command::from(command).spawn()?;
    let group = ProcessGroup::led_by(&child);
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
        // Dropping the group kills whatever the program has left running.
        let _group = group;
        child.wait().await
    };
    let ((), status, stdout, stderr) = tokio::try_join!(
        feed,
        exit,
        disk::drain(stdout, limit),
        disk::drain(stderr, limit)
    )?;

    // A signal is reported as a shell reports it.
    let status = status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
    Ok(Finished {
        status,
        stdout,
        stderr,
    })
}
