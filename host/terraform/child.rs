//! The CLI's process, looked after so that stopping loses nothing.
//!
//! The CLI saves state and unlocks after one interrupt. A second one, a hang-up, or a pipe with no
//! reader makes it quit without doing so. So it runs in its own session, out of reach of the
//! terminal's signals, and threads that outlive the caller's future drain and interrupt it.

use std::io::{self, PipeReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid,
};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::sync::watch;
use tokio::time::timeout;

use super::launch::CliLaunch;
use super::limits::{CliLimits, Exceeded};
use super::memfile::MemFile;
use super::own_terminal::{OwnTerminal, Purpose};
use super::pipes::{Ends, Message, Outlet, Pipes};
use super::relay::RelayProcess;
use super::spawn::{controlled_by, in_own_session, passing_on};
use super::{WorkDir, warden};
use crate::{Control, Stream};

/// How long an interrupted CLI may take before it is killed, which can lose state.
pub(super) const GRACE: Duration = Duration::from_secs(10 * 60);

/// The same for a console, and for one that has passed a limit and changes no resource.
pub(super) const SHORT_GRACE: Duration = Duration::from_secs(10);

/// How long it gets after that with its providers killed, which are the likeliest to hold it up. It waits
/// 20 seconds for a relay that does not answer.
const LAST_CHANCE: Duration = Duration::from_secs(30);

/// A plan or a state that is printed for tfbox may be this large, whatever the limit on printing.
const MAX_DATA_BYTES: u64 = 1 << 30;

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
    pub files: Vec<Arc<MemFile>>,
    pub relay: Option<RelayProcess>,
    pub terminal: Option<OwnTerminal>,
}

/// How one call of the CLI is looked after.
pub(super) struct Care {
    pub control: Control,
    /// It is killed if it has not ended this long after its interrupt.
    pub grace: Duration,
    pub limits: Option<CliLimits>,
    pub only_reads: bool,
    pub may_change: bool,
}

/// Starts the CLI with its threads and its watchdog.
pub(super) fn start(
    launch: &CliLaunch,
    stdin: Stdio,
    pipes: Pipes,
    kept_alive: KeptAlive,
    care: Care,
) -> io::Result<CliProcess> {
    let (sender, messages) = mpsc::unbounded_channel();
    let outlet = Outlet {
        messages: sender,
        exceeded: watch::Sender::new(None),
    };
    let least = if care.only_reads { MAX_DATA_BYTES } else { 0 };
    let max_bytes = care
        .limits
        .map_or(u64::MAX, |limits| limits.printed.max(least));
    let (drained, ends) = pipes.drain(&outlet, max_bytes)?;

    // The thread starts before the CLI, so that failing to start it leaves no CLI unsupervised.
    let (hand_over, handed) = std::sync::mpsc::channel::<Supervisor>();
    thread::Builder::new()
        .name("tfbox-cli".into())
        .spawn(move || handed.recv().map(Supervisor::run))?;

    let mut cli = spawn(launch, stdin, ends, &kept_alive, outlet.clone())?;
    if let Some(relay) = &kept_alive.relay {
        relay.serve(&cli);
    }
    let watchdog = start_watchdog(
        &cli,
        &kept_alive,
        care.only_reads,
        drained.stdout,
        drained.stderr,
    )
    .map_err(|cause| {
        let _ = kill_process_group(Pid::from_child(&cli), Signal::KILL);
        let _ = cli.wait();
        io::Error::other(format!(
            "/bin/sh, which watches over it, did not start: {cause}"
        ))
    })?;

    let stdin = cli.stdin.take();
    let supervisor = Supervisor {
        cli,
        watchdog,
        kept_alive,
        care,
        outlet,
        drained: drained.ended,
    };
    hand_over
        .send(supervisor)
        .map_err(|_| io::Error::other("its supervisor has gone"))?;
    Ok(CliProcess { messages, stdin })
}

/// Starts the CLI in a session of its own, or the warden in its place. With no helper, the gate is in this process.
fn spawn(
    launch: &CliLaunch,
    stdin: Stdio,
    ends: Ends,
    kept_alive: &KeptAlive,
    outlet: Outlet,
) -> io::Result<Child> {
    let (host, files) = (&kept_alive.work_dir.host, &kept_alive.files);
    let terminal = kept_alive.terminal.as_ref();
    let (stdin, stdout, stderr) = match terminal {
        Some(terminal) if terminal.purpose == Purpose::Console => {
            let end = || terminal.device.try_clone();
            (end()?.into(), end()?, end()?)
        }
        _ => (stdin, ends.stdout.into(), ends.stderr.into()),
    };

    if let Some((helper, refusals)) = host.helper.as_ref().zip(ends.refusals) {
        let mut command = warden::command(host, helper, launch, stdout, files)?;
        return in_own_session(&mut command)
            .stdin(stdin)
            .stdout(refusals)
            .stderr(stderr)
            .spawn();
    }
    let mut command = launch.command();
    in_own_session(&mut command)
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr);
    if let Some(terminal) = terminal {
        controlled_by(&mut command, terminal.device.clone());
    }
    launch.spawn(command, files, move |refusal| outlet.refuse(refusal))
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

/// Owns the CLI's process on a thread of its own, which outlives the caller's future.
struct Supervisor {
    cli: Child,
    watchdog: Option<Child>,
    kept_alive: KeptAlive,
    care: Care,
    outlet: Outlet,
    /// Closes when all its pipes have ended.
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
        let _ = self.outlet.messages.send(Message::Exited(status));
    }

    /// Waits for the CLI to end, holds it to its limits, and ends what it leaves.
    async fn watch(&mut self) {
        let pid = Pid::from_child(&self.cli);
        let relay = self.kept_alive.relay.as_ref().map(RelayProcess::id);
        let leaders = Vec::from_iter([pid].into_iter().chain(relay));
        let limiting = async {
            match self.care.limits {
                Some(limits) => {
                    limits
                        .watch(&leaders, |limit| self.outlet.exceed(limit))
                        .await
                }
                None => std::future::pending().await,
            }
        };
        let ended_by_itself = tokio::select! {
            ended_by_itself = self.wait(pid) => ended_by_itself,
            never = limiting => match never {},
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
            .is_some_and(|relay| !relay.end(!ended_by_itself) && ended_by_itself)
        {
            let report = b"tfbox's relay has died, and the providers with it; TFBOX_RELAY=0 does without one\n";
            let _ = self
                .outlet
                .messages
                .send(Message::Output(Stream::Stderr, report.into()));
        }
        let _ = timeout(DRAIN_TIMEOUT, self.drained.recv()).await;

        // It may have ended over a limit before that was acted on.
        if let Some(limit) = *self.outlet.exceeded.borrow() {
            let _ = self.outlet.messages.send(Message::Interrupted(Some(limit)));
        }
    }

    /// Interrupts the CLI once if the run is stopped or abandoned, or passes a limit. Returns whether it
    /// has ended by itself.
    async fn wait(&self, pid: Pid) -> bool {
        // The CLI is left unreaped, so that its number is still its own when it is signalled.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let mut exit = tokio::task::spawn_blocking(move || {
            let status = retry_on_intr(|| waitid(WaitId::Pid(pid), options));
            matches!(status, Ok(Some(status)) if status.exited())
        });

        let Self { care, outlet, .. } = self;
        let mut exceeded = outlet.exceeded.subscribe();
        let time = care.limits.map_or(Duration::MAX, |limits| limits.time);
        tokio::select! {
            exited = &mut exit => return exited.unwrap_or(false),
            () = care.control.stopped() => {}
            () = outlet.messages.closed() => {}
            () = tokio::time::sleep(time) => outlet.exceed(Exceeded::Time),
            _ = exceeded.wait_for(Option::is_some) => {}
        }

        // The watchdog hears first: no interrupt at all is safer than two.
        if let Some(watchdog) = &self.watchdog
            && let Some(mut input) = watchdog.stdin.as_ref()
        {
            let _ = input.write_all(b"\n");
        }
        let _ = kill_process(pid, Signal::INT);
        if let Some(terminal) = &self.kept_alive.terminal {
            terminal.hang_up();
        }
        let limit = *outlet.exceeded.borrow();
        let _ = outlet.messages.send(Message::Interrupted(limit));

        let grace = if limit.is_some() && !care.may_change {
            SHORT_GRACE
        } else {
            care.grace
        };
        if timeout(grace, &mut exit).await.is_err()
            && let Some(relay) = &self.kept_alive.relay
        {
            relay.kill();
            let _ = timeout(LAST_CHANCE.min(grace), exit).await;
        }
        false
    }
}
