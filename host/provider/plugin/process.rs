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

/// It may end in a certificate.
const MAX_HANDSHAKE_BYTES: u64 = 16 << 10;

/// With a longer directory, the socket's path passes the kernel's limit and a provider ends in silence.
const MAX_PARENT_BYTES: usize = 60;

/// A provider ignores the end of its connection. So this ends it when its input, a pipe from this
/// process, does.
const WATCHDOG: &str = r#"read -r _; kill -s KILL -- "-$1"; exec /bin/rm -rf "$2""#;

/// Dropping it kills the process and all that it started.
pub(in crate::provider) struct Process {
    pub(super) protocol: Protocol,
    pub(super) socket: PathBuf,
    pub(super) description: Arc<Description>,
    output: LastWords,
    /// Closed when its standard error is.
    ended: watch::Receiver<()>,
    child: Child,
    watchdog: Option<Child>,
    /// For it alone, since its socket gives its credentials to whoever connects.
    _dir: Scratch,
}

impl Process {
    pub(super) async fn start(launch: &Launch, program: &Path) -> Result<Self> {
        let parent =
            Some(std::env::temp_dir()).filter(|it| it.as_os_str().len() <= MAX_PARENT_BYTES);
        let dir = Scratch::new_in(parent.as_deref().unwrap_or(Path::new("/tmp")))?;
        let mut command = Command::new(program);
        in_own_session(&mut command).current_dir(&launch.stack.dir);
        if let Some(mut allowed_paths) = launch.allowed_paths(dir.path(), None) {
            allowed_paths.add_provider(program.parent().unwrap_or(program));
            allowed_paths.confine(&mut command, false)?;
        }
        launch
            .environment_in(dir.path())
            .give_to(&mut command, &[("TF_LOG_SDK", Some("off"))]);
        command
            .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
            .env("PLUGIN_PROTOCOL_VERSIONS", "5,6");
        command
            .env("PLUGIN_UNIX_SOCKET_DIR", dir.path())
            .env_remove("PLUGIN_CLIENT_CERT");
        let cannot_run =
            |cause: io::Error| failed(format!("cannot run {}: {cause}", program.display()));
        let child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(cannot_run)?;

        let mut watchdog = Command::new("/bin/sh");
        watchdog
            .args(["-c", WATCHDOG, "tfbox-watchdog", &child.id().to_string()])
            .arg(dir.path());
        watchdog
            .env_clear()
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let (ending, ended) = watch::channel(());
        let (protocol, socket, description, output) = Default::default();
        let mut process = Self {
            protocol,
            socket,
            description,
            output,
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
        match handshake(
            &line.unwrap_or_default(),
            process._dir.path(),
            !launch.stack.trust.is_full(),
        ) {
            Ok(found) => (process.protocol, process.socket) = found,
            Err(problem) => {
                return Err(process
                    .explain(&format!("{} {problem}", program.display()))
                    .await);
            }
        }
        Ok(process)
    }

    /// Returns the first line of standard output, when that comes.
    fn read_outputs(&mut self, ending: watch::Sender<()>) -> io::Result<oneshot::Receiver<String>> {
        let (Some(stdout), Some(stderr)) = (self.child.stdout.take(), self.child.stderr.take())
        else {
            return Err(io::Error::other("it has no pipes"));
        };
        let (output, (sender, first_line)) = (self.output.clone(), oneshot::channel());
        std::thread::Builder::new().spawn(move || (output.follow(stderr), drop(ending)))?;
        std::thread::Builder::new().spawn(move || {
            let (mut stdout, mut line) = (BufReader::new(stdout), String::new());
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

    /// It stays unreaped until it is dropped, so its number is still its own.
    pub(super) fn kill(&self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
    }

    /// Adds its last words to `problem`, if it has ended. They are not redacted yet.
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
            // The call fails when it works.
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

/// The error completes "the program ...". A tenant's could name another's socket, so it must be in `dir`.
fn handshake(line: &str, dir: &Path, is_tenants: bool) -> Result<(Protocol, PathBuf), String> {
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
    if is_tenants && !socket.starts_with(dir) {
        return Err("listens outside its own directory".to_owned());
    }
    Ok((protocol, socket))
}
