//! How tfbox starts its helper: a program that calls `helper_main`, and so does jobs that need a
//! process of their own. A plain `fork` would copy the run's secrets, and whichever locks other
//! threads hold.
//!
//! The command line is `--tfbox-helper JOB VERSION ARGUMENTS...`. The helper first writes
//! [`GREETING`] to its standard output, and the rest of the exchange is the job's.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use tokio::io::{AsyncRead, AsyncReadExt};

use super::environment::Environment;

pub(crate) const FLAG: &str = "--tfbox-helper";

/// Both sides must have the same version of tfbox, since a job's exchange is no stable format.
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The helper's exit code when it has no such job, or another version.
pub(crate) const UNABLE: i32 = 64;

/// The helper's exit code when the job's input is at fault.
pub(crate) const REFUSED: i32 = 65;

/// Tells a helper from another program, whose output must never be taken for an answer.
pub(crate) const GREETING: [u8; 13] = *b"tfbox helper\n";

/// The command that has `program` do `job`. Of `environment` it gets only what it may need to start.
pub(crate) fn command(program: &Path, environment: &Environment, job: &str) -> Command {
    let mut command = Command::new(program);
    command
        .arg0(format!("tfbox-{job}"))
        .args([FLAG, job, VERSION])
        .env_clear();
    if let Some(libraries) = environment.get("LD_LIBRARY_PATH") {
        command.env("LD_LIBRARY_PATH", libraries);
    }
    command
}

/// Reads the start of a program's standard output, and returns whether it is a helper's.
pub(crate) async fn is_greeted(stdout: &mut (impl AsyncRead + Unpin)) -> bool {
    let mut start = [0; GREETING.len()];
    stdout.read_exact(&mut start).await.is_ok() && start == GREETING
}

/// Begins the helper's answer.
pub(crate) fn greet() -> io::Result<()> {
    io::stdout().write_all(&GREETING)?;
    io::stdout().flush()
}

/// Ends the helper's process with [`UNABLE`] or [`REFUSED`], and the reason on standard error.
pub(crate) fn fail(code: i32, reason: &str) -> ! {
    let _ = write!(io::stderr(), "{reason:.4096}");
    exit(code)
}

/// Ends the helper's process, from any of its threads.
#[expect(unsafe_code, reason = "the embedder's exit handlers must not run")]
pub(crate) fn exit(code: i32) -> ! {
    // SAFETY: this ends the process, and has no preconditions.
    unsafe { libc::_exit(code) }
}
