//! The helper's job `warden`: it stands in a gated CLI's place, and starts that CLI behind a gate.
//!
//! The gate cannot be in tfbox, since the CLI must still reach its backend if tfbox is killed. Nor can
//! it be beside the CLI, since Yama lets only an ancestor read a process's requests. To the host the
//! warden is the CLI: it leads the session, passes an interrupt on, and ends as the CLI has.
//!
//! Its one argument is the descriptor of its [`Order`]. Its output has a line for each refusal.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use rustix::process::{Pid, Signal, getpid, kill_process};
use serde::{Deserialize, Serialize};

use super::launch::CliLaunch;
use super::memfile::MemFile;
use super::spawn::{allow_many_files, handle_signals, inherit, passing_on};
use crate::network::Refusal;
use crate::os::{HostSettings, helper};

pub(crate) const NAME: &str = "warden";

/// The CLI's process id. Before it has one, this is 0, or [`INTERRUPTED`].
static CLI: AtomicI32 = AtomicI32::new(0);
const INTERRUPTED: i32 = -1;

#[derive(Serialize, Deserialize)]
struct Order<Launch> {
    launch: Launch,
    /// The inherited descriptors of the CLI's standard output, and of the files that its arguments name.
    stdout: RawFd,
    files: Vec<RawFd>,
}

/// The command that has the helper `program` start the CLI. Its input and standard error become the CLI's.
pub(super) fn command(
    host: &HostSettings,
    program: &Path,
    launch: &CliLaunch,
    stdout: OwnedFd,
    files: &[Arc<MemFile>],
) -> io::Result<Command> {
    let order = serde_json::to_vec(&Order {
        launch,
        stdout: stdout.as_raw_fd(),
        files: files.iter().map(|file| file.as_fd().as_raw_fd()).collect(),
    })?;
    let order = MemFile::holding(host, order).map_err(io::Error::other)?;

    let mut command = helper::command(program, &host.environment, NAME);
    command
        .arg(order.as_fd().as_raw_fd().to_string())
        .current_dir("/");
    for file in files.iter().chain([&order]) {
        passing_on(&mut command, file.clone());
    }
    passing_on(&mut command, Arc::new(stdout));
    Ok(command)
}

/// Writes a refusal as the host reads it. Nobody may be listening any more.
pub(super) fn report(mut output: impl Write, refusal: &Refusal) {
    if let Ok(line) = serde_json::to_string(refusal) {
        let _ = output.write_all(format!("{line}\n").as_bytes());
    }
}

/// Does the job, and exits.
pub(crate) fn run(arguments: &[String]) -> ! {
    handle_signals(on_signal);
    allow_many_files();
    match guard(arguments) {
        Ok(status) => end_as(status),
        Err(cause) => helper::fail(1, &format!("Error: the CLI cannot be started: {cause}\n")),
    }
}

fn guard(arguments: &[String]) -> io::Result<ExitStatus> {
    let number = arguments.first().and_then(|number| number.parse().ok());
    let mut file = File::from(inherit(number.ok_or(io::ErrorKind::InvalidInput)?)?);
    let mut order = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut order))?;
    let Order::<CliLaunch> {
        launch,
        stdout,
        mut files,
    } = serde_json::from_slice(&order)?;

    files.sort_unstable();
    files.dedup();
    let files = files
        .into_iter()
        .map(|number| inherit(number).map(Arc::new));
    let files = files.collect::<io::Result<Vec<_>>>()?;
    let mut command = launch.command();
    command.stdout(inherit(stdout)?);
    let mut cli = launch.spawn(command, &files, |refusal| report(io::stdout(), &refusal))?;

    let id = Pid::from_child(&cli);
    if CLI.swap(id.as_raw_pid(), SeqCst) == INTERRUPTED {
        let _ = kill_process(id, Signal::INT);
    }
    cli.wait()
}

/// Any other signal has reached the CLI too, and passing it on would be a second interrupt.
extern "C" fn on_signal(signal: libc::c_int) {
    if signal == libc::SIGINT
        && let Err(id @ 1..) = CLI.compare_exchange(0, INTERRUPTED, SeqCst, SeqCst)
        && let Some(id) = Pid::from_raw(id)
    {
        let _ = kill_process(id, Signal::INT);
    }
}

/// To the host, a CLI that a signal has ended may have saved nothing. Which signal does not matter.
fn end_as(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        let _ = writeln!(io::stderr(), "the CLI was ended by signal {signal}");
        let _ = kill_process(getpid(), Signal::KILL);
    }
    helper::exit(status.code().unwrap_or(1))
}
