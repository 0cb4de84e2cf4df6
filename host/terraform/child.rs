//! The CLI's process, looked after so that stopping loses nothing.
//!
//! The CLI saves state and unlocks after one interrupt. A second one, a hang-up, or a pipe with no
//! reader makes it quit without doing so. So it runs in its own session, out of reach of the
//! terminal's signals, and threads that outlive the caller's future drain and interrupt it.

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, setsid, waitid,
};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::timeout;

use super::allowed_paths::AllowedPaths;
use super::memfile::MemFile;
use super::{WorkDir, confinement};
use crate::os::HostSettings;
use crate::report::Result;
use crate::{Control, Error, ErrorKind, Stream};

/// How long an interrupted CLI may take before it is killed, which can lose state.
const GRACE: Duration = Duration::from_secs(10 * 60);

/// How long to go on reading after the CLI has gone, should something else hold its pipes.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Takes over if this process is killed. Its input ends then, after one line if the CLI (`$1`) has
/// had its interrupt. Descriptors 1 and 2 are the reading ends of the CLI's outputs. With a `$2`,
/// what the CLI leaves running is killed.
///
/// `$3` is the journal of an apply. It gets the CLI's line for each resource that failed after the
/// interrupt, and then `{"ended":true}` if those are all that may be missing from the state. That
/// holds if this saw the interrupt, and then the CLI's closing lines, and none about unsaved state.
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

pub(super) enum Message {
    Output(Stream, Vec<u8>),
    Interrupted,
    /// Always the last.
    Exited(io::Result<ExitStatus>),
}

/// Dropping `messages` stops the CLI, as `control` does.
pub(super) struct Started {
    pub messages: UnboundedReceiver<Message>,
    pub stdin: Option<ChildStdin>,
}

/// What must last as long as the CLI does.
pub(super) struct Held {
    pub work_dir: Arc<WorkDir>,
    pub journal: Option<PathBuf>,
    /// Once closed, a descriptor's number could come to name another run's file.
    pub _files: Vec<Arc<MemFile>>,
}

/// `command` is set to start [`in_own_session`].
pub(super) fn start(
    mut command: Command,
    held: Held,
    only_reads: bool,
    control: Control,
) -> io::Result<Started> {
    let ((stdout, stdout_end), (stderr, stderr_end)) = (io::pipe()?, io::pipe()?);
    // Unbounded, so that a caller that is slow to read never keeps the CLI from saving state.
    let (sender, messages) = mpsc::unbounded_channel();
    let (reading, drained) = mpsc::channel(1);
    for (stream, pipe) in [
        (Stream::Stdout, stdout.try_clone()?),
        (Stream::Stderr, stderr.try_clone()?),
    ] {
        let (sender, reading) = (sender.clone(), reading.clone());
        thread::Builder::new().spawn(move || drain(stream, pipe, &sender, reading))?;
    }
    let (hand_over, handed) = std::sync::mpsc::channel::<Supervisor>();
    thread::Builder::new()
        .name("tfbox-cli".into())
        .spawn(move || handed.recv().map(Supervisor::run))?;

    let mut cli = command.stdout(stdout_end).stderr(stderr_end).spawn()?;
    let is_tenants = held.work_dir.scratch.is_some();
    let watchdog = (is_tenants || !only_reads).then(|| {
        let mut watchdog = Command::new("/bin/sh");
        watchdog
            .args(["-c", WATCHDOG, "tfbox-watchdog", &cli.id().to_string()])
            .env_clear();
        watchdog.arg(if is_tenants { "tenant" } else { "" });
        watchdog.arg(held.journal.as_deref().unwrap_or("/dev/null".as_ref()));
        for dir in held.work_dir.scratch.iter().chain(&held.work_dir.unpacked) {
            passing_on(&mut watchdog, dir.clone());
        }
        watchdog
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(stdout)
            .stderr(stderr);
        passing_on(in_own_session(&mut watchdog), held.work_dir.clone()).spawn()
    });
    let watchdog = watchdog.transpose().map_err(|cause| {
        let _ = cli.kill().and_then(|()| cli.wait());
        io::Error::other(format!(
            "/bin/sh, which watches over it, did not start: {cause}"
        ))
    })?;
    let stdin = cli.stdin.take();
    let supervisor = Supervisor {
        cli,
        watchdog,
        held,
        control,
        sender,
        drained,
    };
    hand_over
        .send(supervisor)
        .map_err(|_| io::Error::other("its supervisor has gone"))?;
    Ok(Started { messages, stdin })
}

#[expect(unsafe_code, reason = "std has no safe way to do this in the child")]
pub(crate) fn in_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: the closure makes only a system call, and does not allocate.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) }
}

/// Lets the program inherit `file`, under the same number.
#[expect(unsafe_code, reason = "std has no safe way to do this in the child")]
pub(super) fn passing_on(
    command: &mut Command,
    file: Arc<impl AsFd + Send + Sync + 'static>,
) -> &mut Command {
    // SAFETY: the closure makes only a system call, and does not allocate.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&file, FdFlags::empty())?)) }
}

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

struct Supervisor {
    cli: Child,
    watchdog: Option<Child>,
    held: Held,
    control: Control,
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
        let _ = self
            .watchdog
            .as_mut()
            .map(|it| it.kill().and_then(|()| it.wait()));
        drop(self.held);
        let _ = self.sender.send(Message::Exited(status));
    }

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
                let _ = self.watchdog.as_ref().and_then(|it| it.stdin.as_ref()).map(|mut input| input.write_all(b"\n"));
                let _ = kill_process(pid, Signal::INT);
                let _ = self.sender.send(Message::Interrupted);
                let _ = timeout(GRACE, exit).await;
                false
            }
        };
        // After a normal end, what a provisioner left running stays, as it does without tfbox.
        // A tenant's does not: it could change files between the host's checks and its reads.
        if !ended_by_itself || self.held.work_dir.scratch.is_some() {
            let _ = kill_process_group(pid, Signal::KILL);
        }
        let _ = timeout(LAST_WORDS, self.drained.recv()).await;
    }
}

impl AllowedPaths {
    /// With `needs_programs` it can run any that it can read, whatever the policy says.
    pub fn confine(
        &self,
        host: &HostSettings,
        command: &mut Command,
        needs_programs: bool,
    ) -> Result<()> {
        confinement::confine(host, command, self, self.programs || needs_programs).map_err(|reason| {
            Error::new(ErrorKind::Policy, format!("the policy needs the CLI confined, and {reason}"))
                .with_help("if something else keeps tenants apart, add `unconfined = true` under `[cli]` in the policy")
        })
    }
}
