//! The CLI's process, looked after so that stopping loses nothing.
//!
//! The CLI saves state and unlocks after one interrupt. A second one, a hang-up, or a pipe with no
//! reader makes it quit without doing so. So it runs in its own session, out of reach of the
//! terminal's signals, and threads that outlive the caller's future drain and interrupt it.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid,
};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::timeout;

use super::allowed_paths::AllowedPaths;
use super::memfile::MemFile;
use super::relay::RelayProcess;
use super::spawn::{in_own_session, passing_on};
use super::{WorkDir, confinement};
use crate::os::HostSettings;
use crate::report::Result;
use crate::{Control, Error, ErrorKind, Stream};

/// How long an interrupted CLI may take before it is killed, which can lose state.
pub(super) const GRACE: Duration = Duration::from_secs(10 * 60);

/// How long to go on reading after the CLI has gone, should something else hold its pipes.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// A shell script that takes over if this process is killed. Its input ends then, after one line if
/// the CLI (`$1`) has had its interrupt. Descriptors 1 and 2 are the reading ends of the CLI's
/// outputs. With a `$2`, what the CLI leaves running is killed.
///
/// `$3` is the journal of an apply. It gets the CLI's line for each resource that failed after the
/// interrupt, and then `{"ended":true}` if those are all that may be missing from the state. That
/// holds if the script sent the interrupt, and then saw the CLI's closing lines and none about
/// unsaved state.
///
/// A parent-death signal would not do: it could be a second interrupt, and drains nothing.
const WATCHDOG: &str = r#"
ended= doubt=
if read -r _; then doubt=1; read -r _; else kill -INT "$1"; fi
while read -r _; do :; done <&2 &
while read -r line; do
  case $line in
  *'"type":"apply_errored"}') printf '%s\n' "$line" >>"$3" || doubt=1 ;;
  *'Failed to save state'* | *'Plugin did not respond'*) doubt=1 ;;
  *'"type":"outputs"}' | '{"@level":"error"'*'"type":"diagnostic"}') ended=1 ;;
  esac
done <&1
if [ -n "$ended" ] && [ -z "$doubt" ]; then echo '{"ended":true}' >>"$3"; fi
if [ -n "$2" ]; then kill -s KILL -- "-$1"; fi
"#;

/// What the CLI's threads tell the caller.
pub(super) enum Message {
    Output(Stream, Vec<u8>),
    Interrupted,
    /// This is always the last message.
    Exited(io::Result<ExitStatus>),
}

/// The caller's end of a running CLI. Dropping `messages` stops the CLI, as `control` does.
pub(super) struct CliProcess {
    pub messages: UnboundedReceiver<Message>,
    pub stdin: Option<ChildStdin>,
}

/// What must last as long as the CLI does.
pub(super) struct KeptAlive {
    pub work_dir: Arc<WorkDir>,
    pub journal: Option<PathBuf>,
    /// The files that the CLI's arguments name. Once one is closed, its descriptor's number could
    /// come to name another run's file.
    pub _files: Vec<Arc<MemFile>>,
    pub relay: Option<RelayProcess>,
}

/// The CLI's two outputs, each with its reading end and its writing end.
pub(super) struct Pipes {
    stdout: (PipeReader, PipeWriter),
    stderr: (PipeReader, PipeWriter),
}

impl Pipes {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            stdout: io::pipe()?,
            stderr: io::pipe()?,
        })
    }

    /// One more writing end of standard error.
    pub fn stderr_end(&self) -> io::Result<OwnedFd> {
        Ok(self.stderr.1.try_clone()?.into())
    }
}

/// Starts the CLI with its threads and its watchdog. The caller has set `command` to start
/// [`in_own_session`]. It is killed if it has not ended `grace` after its interrupt.
pub(super) fn start(
    mut command: Command,
    pipes: Pipes,
    kept_alive: KeptAlive,
    only_reads: bool,
    control: Control,
    grace: Duration,
) -> io::Result<CliProcess> {
    let (stdout, stdout_end) = pipes.stdout;
    let (stderr, stderr_end) = pipes.stderr;

    // The channel is unbounded, so that a slow caller never keeps the CLI from saving state.
    let (sender, messages) = mpsc::unbounded_channel();
    let (reading, drained) = mpsc::channel(1);
    for (stream, pipe) in [
        (Stream::Stdout, stdout.try_clone()?),
        (Stream::Stderr, stderr.try_clone()?),
    ] {
        let sender = sender.clone();
        let reading = reading.clone();
        thread::Builder::new().spawn(move || drain(stream, pipe, &sender, reading))?;
    }

    // The thread starts before the CLI, so that failing to start it leaves no CLI unsupervised.
    let (hand_over, handed) = std::sync::mpsc::channel::<Supervisor>();
    thread::Builder::new()
        .name("tfbox-cli".into())
        .spawn(move || handed.recv().map(Supervisor::run))?;

    let mut cli = command.stdout(stdout_end).stderr(stderr_end).spawn()?;
    if let Some(relay) = &kept_alive.relay {
        relay.serve(&cli);
    }
    let watchdog =
        start_watchdog(&cli, &kept_alive, only_reads, stdout, stderr).map_err(|cause| {
            let _ = cli.kill().and_then(|()| cli.wait());
            io::Error::other(format!(
                "/bin/sh, which watches over it, did not start: {cause}"
            ))
        })?;

    let stdin = cli.stdin.take();
    let supervisor = Supervisor {
        cli,
        watchdog,
        kept_alive,
        control,
        grace,
        sender,
        drained,
    };
    hand_over
        .send(supervisor)
        .map_err(|_| io::Error::other("its supervisor has gone"))?;
    Ok(CliProcess { messages, stdin })
}

/// Starts the [`WATCHDOG`], and gives it the reading ends of the CLI's outputs. A trusted stack's CLI
/// that only reads can lose nothing, and gets no watchdog.
fn start_watchdog(
    cli: &Child,
    kept_alive: &KeptAlive,
    only_reads: bool,
    stdout: PipeReader,
    stderr: PipeReader,
) -> io::Result<Option<Child>> {
    let work_dir = &kept_alive.work_dir;
    let is_tenants = work_dir.scratch.is_some();
    if only_reads && !is_tenants {
        return Ok(None);
    }

    let mut watchdog = Command::new("/bin/sh");
    watchdog
        .args(["-c", WATCHDOG, "tfbox-watchdog", &cli.id().to_string()])
        .env_clear();
    watchdog.arg(if is_tenants { "tenant" } else { "" });
    watchdog.arg(
        kept_alive
            .journal
            .as_deref()
            .unwrap_or("/dev/null".as_ref()),
    );
    watchdog
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(stdout)
        .stderr(stderr);

    // The watchdog inherits the run's locks, so that they outlast a kill of this process.
    for dir in work_dir.scratch.iter().chain(&work_dir.unpacked) {
        passing_on(&mut watchdog, dir.clone());
    }
    in_own_session(&mut watchdog);
    passing_on(&mut watchdog, work_dir.clone());
    watchdog.spawn().map(Some)
}

/// Forwards one of the CLI's outputs until it ends. Dropping `_reading` then tells the supervisor.
fn drain(
    stream: Stream,
    mut pipe: PipeReader,
    sender: &UnboundedSender<Message>,
    _reading: mpsc::Sender<()>,
) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match pipe.read(&mut buffer) {
            // With nobody listening, the pipe must still be emptied.
            Ok(length @ 1..) => {
                drop(sender.send(Message::Output(stream, buffer[..length].to_vec())))
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => return,
        }
    }
}

/// Owns the CLI's process on a thread of its own, which outlives the caller's future.
struct Supervisor {
    cli: Child,
    watchdog: Option<Child>,
    kept_alive: KeptAlive,
    control: Control,
    grace: Duration,
    sender: UnboundedSender<Message>,
    /// Closes when both outputs have ended.
    drained: mpsc::Receiver<()>,
}

impl Supervisor {
    fn run(mut self) {
        if let Ok(runtime) = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
        {
            runtime.block_on(self.watch());
        }

        let status = self.cli.wait();
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.kill().and_then(|()| watchdog.wait());
        }

        // Let go before reporting the exit, so that this thread holds no lock when the run returns.
        drop(self.kept_alive);
        let _ = self.sender.send(Message::Exited(status));
    }

    /// Waits for the CLI to end, and interrupts it once if the run is stopped or abandoned.
    async fn watch(&mut self) {
        let pid = Pid::from_child(&self.cli);
        // The CLI is left unreaped, so that its number is still its own when it is signalled.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let mut exit = tokio::task::spawn_blocking(move || {
            let status = retry_on_intr(|| waitid(WaitId::Pid(pid), options));
            matches!(status, Ok(Some(status)) if status.exited())
        });

        let unwanted = async {
            tokio::select! {
                () = self.control.stopped() => {}
                () = self.sender.closed() => {}
            }
        };
        let ended_by_itself = tokio::select! {
            exited = &mut exit => exited.unwrap_or(false),
            () = unwanted => {
                // The watchdog hears first: no interrupt at all is safer than two.
                if let Some(watchdog) = &self.watchdog
                    && let Some(mut input) = watchdog.stdin.as_ref()
                {
                    let _ = input.write_all(b"\n");
                }
                let _ = kill_process(pid, Signal::INT);
                let _ = self.sender.send(Message::Interrupted);
                let _ = timeout(self.grace, exit).await;
                false
            }
        };

        // After a normal end, what a provisioner left running stays, as it does without tfbox.
        // A tenant's does not: it could change files between the host's checks and its reads.
        if !ended_by_itself || self.kept_alive.work_dir.scratch.is_some() {
            let _ = kill_process_group(pid, Signal::KILL);
        }
        // The relay holds one of the pipes, and its providers must end before the run does.
        if self
            .kept_alive
            .relay
            .take()
            .is_some_and(|relay| !relay.end(!ended_by_itself))
        {
            let report = b"tfbox's relay has died, and the providers with it; TFBOX_RELAY=0 does without one\n";
            let _ = self
                .sender
                .send(Message::Output(Stream::Stderr, report.into()));
        }
        let _ = timeout(DRAIN_TIMEOUT, self.drained.recv()).await;
    }
}

impl AllowedPaths {
    /// Makes `command` start confined to these paths. With `needs_programs` it can run any program
    /// that it can read, whatever the policy says.
    pub fn confine(
        &self,
        host: &HostSettings,
        command: &mut Command,
        needs_programs: bool,
    ) -> Result<()> {
        let programs = self.programs || needs_programs;
        confinement::confine(host, command, self, programs).map_err(|reason| {
let message = format!("the policy needs the CLI confined, and {reason}");
let help = "if something else keeps tenants apart, add `unconfined = true` under `[cli]` in the policy";
Error::new(ErrorKind::Policy, message).with_help(help)
})
    }
}
