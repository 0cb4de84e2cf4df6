//! The host's side of a relay: starts one for a call of the CLI, and points the CLI at it.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;

use super::Schemas;
use super::backend::Surroundings;
use super::job::{self, Order, ServedProvider, Task};
use super::own_pid::{PLACEHOLDER, set_with_own_pid};
use super::route::{self, REATTACH};
use crate::module::Provider;
use crate::os::{HostSettings, helper};
use crate::plugin::{Package, Protocol, handshake};
use crate::report::Result;
use crate::terraform::{AllowedPaths, Cli, Invocation, in_own_session};
use crate::value::json::quote;
use crate::{Error, ErrorKind};

/// How long the helper may take to listen.
const START_TIME: Timespec = Timespec {
    tv_sec: 30,
    tv_nsec: 0,
};

/// How long a provider may take to describe itself.
const DESCRIBE_TIME: Duration = Duration::from_secs(5 * 60);

/// The providers that one call of the CLI is to take from the host.
pub(in crate::terraform) struct Attachment {
    /// The value of `TF_REATTACH_PROVIDERS`.
    setting: String,
    /// The directory with the sockets, and the process that listens there. `init` connects to none.
    pub relay: Option<(PathBuf, RelayProcess)>,
}

/// A running relay. Dropping it lets the relay end its providers, and waits for that.
pub(in crate::terraform) struct RelayProcess(Child);

impl Cli {
    /// Starts the relay for `invocation`, which `command` runs. `None` leaves the providers to the CLI.
    /// The relay tells of a provider's crash on `stderr`.
    pub(in crate::terraform) fn attach(
        &self,
        invocation: &Invocation,
        command: &Command,
        stderr: impl FnOnce() -> io::Result<OwnedFd>,
    ) -> Result<Option<Attachment>> {
        if !invocation.attached.is_empty() {
            let unheard = invocation.attached.iter();
            let setting = setting(
                unheard.map(|provider| (provider, Protocol::Five)),
                Path::new("/dev/null"),
            );
            return Ok(Some(Attachment {
                setting,
                relay: None,
            }));
        }

        // A provisioner inherits the CLI's environment, so a CLI that it starts would attach too.
        let relay = &self.relay;
        let may_run_cli = invocation.may_provision && relay.runs_commands;
        if relay.providers.is_empty() || !route::is_relayed(&invocation.args) || may_run_cli {
            return Ok(None);
        }

        let host = &self.work_dir.host;
        if let Some((provider, _)) = relay
            .providers
            .iter()
            .find(|(_, relayed)| !relayed.package.is_unaltered(host))
        {
            let message = format!(
                "the package of {provider} no longer has a checksum of the lock file, so it was not run"
            );
            return Err(Error::new(ErrorKind::Provider, message)
                .with_help("run tfbox again, which installs it anew"));
        }

        let providers = relay
            .providers
            .iter()
            .map(|(provider, relayed)| ServedProvider {
                name: provider.short().to_owned(),
                program: relayed.program.clone(),
                protocol: relayed.protocol,
                description: relayed.description.clone(),
            });
        let schemas = match &*relay.schemas() {
            Schemas::Of(_) if !invocation.has_known_types => Schemas::Whole,
            schemas => schemas.clone(),
        };
        let environment = command.get_envs();
        let order = Order {
            task: Task::Serve {
                providers: providers.collect(),
                schemas,
            },
            temp_dir: handshake::socket_parent(&host.temp_dir).to_owned(),
            surroundings: Surroundings {
                dir: Some(self.work_dir.module_dir.clone()),
                environment: environment
                    .filter_map(|(name, value)| Some((name.into(), value?.into())))
                    .collect(),
                confinement: self.allowed_paths.clone(),
                is_tenants: self.work_dir.scratch.is_some(),
            },
        };

        // The packages are in the data directory too, so the CLI can run them if no relay starts.
        match stderr().and_then(|stderr| start(host, &order, stderr)) {
            Ok((dir, process)) => {
                let protocols = relay
                    .providers
                    .iter()
                    .map(|(provider, relayed)| (provider, relayed.protocol));
                Ok(Some(Attachment {
                    setting: setting(protocols, &dir),
                    relay: Some((dir, process)),
                }))
            }
            Err(cause) => {
                let summary = "the relay did not start, so the CLI runs the providers";
                self.reporter.warn(summary, cause.to_string());
                Ok(None)
            }
        }
    }
}

impl Attachment {
    /// Tells the CLI of the providers. Nothing may change `command` after this, but for its outputs.
    pub fn give_to(&self, command: &mut Command) -> io::Result<()> {
        set_with_own_pid(command, REATTACH, &self.setting)
    }
}

impl RelayProcess {
    /// Names the one process that the relay serves, and that it outlives.
    pub fn serve(&self, cli: &Child) {
        if let Some(mut input) = self.0.stdin.as_ref() {
            let _ = writeln!(input, "{}", cli.id());
        }
    }

    /// Kills the relay, its providers and all that they have started.
    pub fn kill(&self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
    }
}

impl Drop for RelayProcess {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}

/// Starts a relay, and returns the directory in which it listens.
fn start(
    host: &HostSettings,
    order: &Order,
    stderr: OwnedFd,
) -> io::Result<(PathBuf, RelayProcess)> {
    let mut child = helper_command(host)?
        .stdout(Stdio::piped())
        .stderr(stderr)
        .spawn()?;
    let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let process = RelayProcess(child);

    let answer = || {
        process
            .0
            .stdin
            .as_ref()
            .ok_or(io::ErrorKind::BrokenPipe)?
            .write_all(&order.to_line()?)?;
        let mut stdout = BufReader::new(stdout);
        let mut lines = [Vec::new(), Vec::new()];
        for line in &mut lines {
            let mut waiting = [PollFd::new(stdout.get_ref(), PollFlags::IN)];
            if stdout.buffer().is_empty()
                && rustix::io::retry_on_intr(|| poll(&mut waiting, Some(&START_TIME)))? == 0
            {
                return Err(io::ErrorKind::TimedOut.into());
            }
            stdout.read_until(b'\n', line)?;
        }
        let [greeting, mut dir] = lines;
        if greeting != helper::GREETING || dir.pop() != Some(b'\n') {
            return Err(io::Error::other("the helper did not answer"));
        }
        Ok(PathBuf::from(std::ffi::OsString::from_vec(dir)))
    };
    let dir = answer().inspect_err(|_| process.kill())?;
    Ok((dir, process))
}

/// Has the helper ask a provider for its description, and write that to `path`. The provider gets
/// nothing of any stack's, so that no stack has a say in what others are told.
pub(super) async fn describe(
    host: &HostSettings,
    package: &Package,
    program: &Path,
    path: &Path,
    confinement: Option<&AllowedPaths>,
) -> io::Result<()> {
    let confinement = confinement.map(|paths| {
        let mut own = AllowedPaths {
            read: paths.read.clone(),
            write: Vec::new(),
            cli: None,
            providers: Vec::new(),
            programs: paths.programs,
        };
        own.add_provider(&package.dir);
        own
    });
    let needed = ["PATH", "LD_LIBRARY_PATH"].into_iter();
    let needed = needed.filter_map(|name| Some((name.into(), host.environment.get(name)?.into())));
    let order = Order {
        task: Task::Describe {
            program: program.to_owned(),
            description: path.to_owned(),
        },
        temp_dir: handshake::socket_parent(&host.temp_dir).to_owned(),
        surroundings: Surroundings {
            dir: None,
            environment: needed.collect(),
            is_tenants: true,
            confinement,
        },
    };

    let mut command = tokio::process::Command::from(helper_command(host)?);
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    // The helper ends its provider once this is dropped.
    let mut input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    input.write_all(&order.to_line()?).await?;
    tokio::time::timeout(DESCRIBE_TIME, child.wait())
        .await?
        .map(drop)
}

fn helper_command(host: &HostSettings) -> io::Result<Command> {
    let program = host.helper.as_deref().ok_or(io::ErrorKind::NotFound)?;
    let mut command = helper::command(program, &host.environment, job::NAME);
    in_own_session(&mut command)
        .current_dir("/")
        .stdin(Stdio::piped());
    Ok(command)
}

/// The JSON that tells the CLI where these providers listen. With `Test`, it kills no process.
fn setting<'a>(providers: impl Iterator<Item = (&'a Provider, Protocol)>, dir: &Path) -> String {
    let entries = providers.enumerate().map(|(index, (provider, protocol))| {
        let address = quote(provider.as_str());
        let socket = quote(&job::socket_path(dir, index).to_string_lossy());
        let version = protocol as u8;
        format!(
            r#"{address}:{{"Protocol":"grpc","ProtocolVersion":{version},"Pid":{PLACEHOLDER},"Test":true,"Addr":{{"Network":"unix","String":{socket}}}}}"#
        )
    });
    format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
}
