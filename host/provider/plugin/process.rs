//! A provider's process: its start, its handshake, and an end that leaves no orphan.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, OnceLock};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::channel::Channel;
use super::protocol::Description;
use crate::Error;
use crate::network::Refusal;
use crate::os::Scratch;
use crate::plugin::Protocol;
use crate::plugin::handshake::{self, END_TIME, Outputs};
use crate::provider::{Launch, failed};
use crate::report::Result;
use crate::terraform::{Exceeded, in_own_session};

/// A provider ignores the end of its connection, so it would outlive tfbox. This script waits for
/// the end of its own input, a pipe from tfbox, and then kills the provider and removes its
/// directory.
const WATCHDOG: &str = r#"read -r _; kill -s KILL -- "-$1"; exec /bin/rm -rf "$2""#;

/// Dropping it kills the process and all that it started.
pub(in crate::provider) struct Process {
    pub(super) protocol: Protocol,
    pub(super) socket: PathBuf,
    pub(super) description: Arc<Description>,
    outputs: Outputs,
    child: Child,
    watchdog: Option<Child>,
    /// The task that holds a tenant's provider to the policy's limits, and the error once it has passed one.
    limiting: Option<AbortHandle>,
    exceeded: Arc<OnceLock<Error>>,
    /// A private directory for this process alone, since its socket gives its credentials to
    /// whoever connects.
    dir: Scratch,
}

impl Process {
    pub(super) async fn start(launch: &Launch, program: &Path) -> Result<Self> {
        let dir = Scratch::new_in(handshake::socket_parent(&launch.host.temp_dir))?;
        let cannot_run =
            |cause: io::Error| failed(format!("cannot run {}: {cause}", program.display()));
        let exceeded = Arc::new(OnceLock::new());
        let mut child =
            spawn(launch, program, dir.path(), exceeded.clone())?.map_err(cannot_run)?;
        let outputs = Outputs::follow(&mut child).map_err(|cause| {
            let _ = child.kill().and_then(|()| child.wait());
            cannot_run(cause)
        })?;

        // The child goes into a `Process` at once, so that any failure below kills it.
        let mut watchdog = watchdog_command(&child, dir.path());
        let mut process = Self {
            protocol: Protocol::default(),
            socket: PathBuf::new(),
            description: Arc::default(),
            outputs,
            child,
            watchdog: None,
            limiting: None,
            exceeded,
            dir,
        };
        if let Some(limits) = launch.stack.trust.cli_limits() {
            let (leader, exceeded) = (Pid::from_child(&process.child), process.exceeded.clone());
            let on_excess = move |limit| drop(exceeded.set(limits.error(limit, "the provider")));
            let watching = tokio::spawn(async move { limits.watch(&[leader], on_excess).await });
            process.limiting = Some(watching.abort_handle());
        }
        process.watchdog = Some(in_own_session(&mut watchdog).spawn().map_err(cannot_run)?);

        let dir = process.dir.path();
        let handshake = process.outputs.handshake(dir);
        let problem = match launch.reporter.control.unless_stopped(handshake).await? {
            // The provider of a stack that is not fully trusted could name another's socket.
            Ok((_, socket)) if !launch.stack.trust.is_full() && !socket.starts_with(dir) => {
                "listens outside its own directory".to_owned()
            }
            Ok((protocol, socket)) => {
                process.protocol = protocol;
                process.socket = socket;
                return Ok(process);
            }
            Err(problem) => problem,
        };
        Err(process
            .explain(&format!("{} {problem}", program.display()))
            .await)
    }

    pub fn is_alive(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
        matches!(
            waitid(WaitId::Pid(Pid::from_child(&self.child)), options),
            Ok(None)
        )
    }

    /// Kills the process group. The child stays unreaped until it is dropped, so its id cannot have
    /// gone to another process.
    pub(super) fn kill(&self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
    }

    /// Adds the provider's last words to `problem`, if it has ended. They are not redacted yet.
    pub(super) async fn explain(&self, problem: &str) -> Error {
        match self.exceeded.get() {
            Some(error) => error.clone(),
            None => failed(self.outputs.explain(problem).await),
        }
    }

    pub async fn shut_down(self) {
        let ending = async {
            // The call fails even when the shutdown works, so its result is ignored.
            if let Ok(channel) = Channel::connect(&self.socket).await {
                let _ = channel.call(handshake::SHUTDOWN, Vec::new()).await;
            }
            self.outputs.ended().await;
        };
        let _ = timeout(END_TIME, ending).await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.limiting.iter().for_each(AbortHandle::abort);
        self.kill();
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.kill().and_then(|()| watchdog.wait());
        }
        let _ = self.child.wait();
    }
}

/// Starts a provider, which will make its socket in `dir`. The outer error says that it cannot be confined.
fn spawn(
    launch: &Launch,
    program: &Path,
    dir: &Path,
    exceeded: Arc<OnceLock<Error>>,
) -> Result<io::Result<Child>> {
    let mut command = Command::new(program);
    in_own_session(&mut command).current_dir(&launch.stack.dir);
    launch
        .environment_in(dir)
        .give_to(&mut command, &[("TF_LOG_SDK", Some("off"))]);
    handshake::prepare(&mut command, dir);

    let Some(mut allowance) = launch.allowance(dir, None) else {
        return Ok(command.spawn());
    };
    allowance.add_provider(program.parent().unwrap_or(program));
    allowance.check(&launch.host)?;
    let (reported, reporter, limits) = (
        allowance.clone(),
        launch.reporter.clone(),
        launch.stack.trust.cli_limits(),
    );
    let gate = allowance.gate(move |refusal| match (refusal, limits) {
        (Refusal::Process, Some(limits)) => {
            drop(exceeded.set(limits.error(Exceeded::Processes, "the provider")))
        }
        (refusal, _) => drop(reported.report(&reporter, &refusal)),
    });
    Ok(gate.and_then(|gate| allowance.spawn(gate.as_ref(), &mut command, |_| Ok(()))))
}

/// The command that runs [`WATCHDOG`] for `provider`.
fn watchdog_command(provider: &Child, dir: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", WATCHDOG, "tfbox-watchdog", &provider.id().to_string()])
        .arg(dir)
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}
