//! A provider's process: its start, its handshake, and an end that leaves no orphan.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use super::channel::Channel;
use super::last_words::LastWords;
use super::protocol::{Description, Protocol};
use crate::Error;
use crate::os::{Scratch, disk};
use crate::provider::{Launch, failed};
use crate::report::Result;
use crate::terraform::in_own_session;

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const START_TIME: Duration = Duration::from_secs(60);
const END_TIME: Duration = Duration::from_secs(2);

/// The handshake line may end in a certificate.
const MAX_HANDSHAKE_BYTES: u64 = 16 << 10;

/// With a longer directory, the socket's path passes the kernel's limit and a provider ends in silence.
const MAX_PARENT_BYTES: usize = 60;

/// A provider ignores the end of its connection, so it would outlive tfbox. This script waits for
/// the end of its own input, a pipe from tfbox, and then kills the provider and removes its
/// directory.
const WATCHDOG: &str = r#"read -r _; kill -s KILL -- "-$1"; exec /bin/rm -rf "$2""#;

/// Dropping it kills the process and all that it started.
pub(in crate::provider) struct Process {
    pub(super) protocol: Protocol,
    pub(super) socket: PathBuf,
    pub(super) description: Arc<Description>,
    output: LastWords,
    /// Closes when the provider's standard error does.
    ended: watch::Receiver<()>,
    child: Child,
    watchdog: Option<Child>,
    /// A private directory for this process alone, since its socket gives its credentials to
    /// whoever connects.
    _dir: Scratch,
}

impl Process {
    pub(super) async fn start(launch: &Launch, program: &Path) -> Result<Self> {
        let parent = Some(launch.host.temp_dir.as_path())
            .filter(|dir| dir.as_os_str().len() <= MAX_PARENT_BYTES);
        let dir = Scratch::new_in(parent.unwrap_or(Path::new("/tmp")))?;
        let cannot_run =
            |cause: io::Error| failed(format!("cannot run {}: {cause}", program.display()));
        let mut command = provider_command(launch, program, dir.path())?;
        let child = command.spawn().map_err(cannot_run)?;

        // The child goes into a `Process` at once, so that any failure below kills it.
        let mut watchdog = watchdog_command(&child, dir.path());
        let (ending, ended) = watch::channel(());
        let mut process = Self {
            protocol: Protocol::default(),
            socket: PathBuf::new(),
            description: Arc::default(),
            output: LastWords::default(),
            ended,
            child,
            watchdog: None,
            _dir: dir,
        };
        process.watchdog = Some(in_own_session(&mut watchdog).spawn().map_err(cannot_run)?);

        let line = process.read_outputs(ending).map_err(cannot_run)?;
        let line = launch
            .reporter
            .control
            .unless_stopped(timeout(START_TIME, line))
            .await?;
        let line =
            line.map_err(|_| failed(format!("{} said nothing for a minute", program.display())))?;

        let must_stay_in_dir = !launch.stack.trust.is_full();
        match handshake(
            &line.unwrap_or_default(),
            process._dir.path(),
            must_stay_in_dir,
        ) {
            Ok((protocol, socket)) => {
                process.protocol = protocol;
                process.socket = socket;
                Ok(process)
            }
            Err(problem) => Err(process
                .explain(&format!("{} {problem}", program.display()))
                .await),
        }
    }

    /// Starts the threads that drain the provider's two outputs. The receiver gets the first line
    /// of standard output, and `ending` is dropped when standard error closes.
    fn read_outputs(&mut self, ending: watch::Sender<()>) -> io::Result<oneshot::Receiver<String>> {
        let (Some(stdout), Some(stderr)) = (self.child.stdout.take(), self.child.stderr.take())
        else {
            return Err(io::Error::other("it has no pipes"));
        };

        let output = self.output.clone();
        let (sender, first_line) = oneshot::channel();
        std::thread::Builder::new().spawn(move || {
            let _ = output.follow(stderr);
            drop(ending);
        })?;
        std::thread::Builder::new().spawn(move || {
            let mut stdout = BufReader::new(stdout);
            let mut line = String::new();
            let _ = stdout
                .by_ref()
                .take(MAX_HANDSHAKE_BYTES)
                .read_line(&mut line);
            let _ = sender.send(line);
            io::copy(&mut stdout, &mut io::sink())
        })?;
        Ok(first_line)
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
        if timeout(END_TIME, self.ended.clone().changed())
            .await
            .is_err()
        {
            return failed(problem);
        }
        failed(format!("{problem}\n{}", self.output.text()).trim_end())
    }

    pub async fn shut_down(self) {
        let ending = async {
            // The call fails even when the shutdown works, so its result is ignored.
            if let Ok(channel) = Channel::connect(&self.socket).await {
                let _ = channel
                    .call("/plugin.GRPCController/Shutdown", Vec::new())
                    .await;
            }
            let _ = self.ended.clone().changed().await;
        };
        let _ = timeout(END_TIME, ending).await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.kill().and_then(|()| watchdog.wait());
        }
        let _ = self.child.wait();
    }
}

/// The command that starts a provider, which will make its socket in `dir`.
fn provider_command(launch: &Launch, program: &Path, dir: &Path) -> Result<Command> {
    let mut command = Command::new(program);
    in_own_session(&mut command).current_dir(&launch.stack.dir);
    if let Some(mut allowed_paths) = launch.allowed_paths(dir, None) {
        allowed_paths.add_provider(program.parent().unwrap_or(program));
        allowed_paths.confine(&launch.host, &mut command, false)?;
    }

    launch
        .environment_in(dir)
        .give_to(&mut command, &[("TF_LOG_SDK", Some("off"))]);
    command
        .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
        .env("PLUGIN_PROTOCOL_VERSIONS", "5,6")
        .env("PLUGIN_UNIX_SOCKET_DIR", dir)
        .env_remove("PLUGIN_CLIENT_CERT")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    Ok(command)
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

/// Reads the protocol and the socket from a provider's first line. The error is a phrase to follow
/// the program's name. The provider of a stack that is not fully trusted could name another's
/// socket, hence `must_stay_in_dir`.
fn handshake(
    line: &str,
    dir: &Path,
    must_stay_in_dir: bool,
) -> Result<(Protocol, PathBuf), String> {
    let ["1", version, network, address, rest @ ..] =
        &line.trim_end().split('|').collect::<Vec<_>>()[..]
    else {
        return Err("did not start as a provider does".to_owned());
    };

    let protocol = match (*version, *network, rest.first().copied()) {
        ("5", "unix", Some("grpc")) => Protocol::Five,
        ("6", "unix", Some("grpc")) => Protocol::Six,
        _ => {
            return Err(format!(
                "speaks protocol {version:.10}, and tfbox speaks 5 and 6 over a Unix socket"
            ));
        }
    };

    let socket = disk::locate(dir, address);
    if must_stay_in_dir && !socket.starts_with(dir) {
        return Err("listens outside its own directory".to_owned());
    }
    Ok((protocol, socket))
}
