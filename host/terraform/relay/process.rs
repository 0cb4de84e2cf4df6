//! The helper's process, as the host sees it. `job.rs` is the other side.

use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;

use super::backend::Surroundings;
use super::job::{self, Order, Task};
use super::serving::ServedProvider;
use crate::network::Reach;
use crate::os::{HostSettings, ProcessGroup, Scratch, helper};
use crate::plugin::{Package, handshake};
use crate::terraform::spawn::passing_on;
use crate::terraform::{Allowance, in_own_session};

/// How long the helper may take to start, and to end.
const PATIENCE: Timespec = Timespec {
    tv_sec: 30,
    tv_nsec: 0,
};

/// How long a provider may take to describe itself.
const DESCRIBE_TIME: Duration = Duration::from_secs(5 * 60);

/// A running relay. Dropping it kills its providers, unless it has been [ended](Self::end).
pub(in crate::terraform) struct RelayProcess {
    child: Child,
    dir: Arc<Scratch>,
    /// The host holds the sockets too. An older CLI that finds one closed kills the process that it was
    /// told of, which is itself, and so would lose its state if the relay died.
    _listeners: Vec<Arc<UnixListener>>,
    spares_group: bool,
}

impl RelayProcess {
    /// The relay tells of a provider's crash on `stderr`, and of what its gate refuses on `refusals`.
    pub(super) fn start(
        host: &HostSettings,
        providers: Vec<ServedProvider>,
        surroundings: Surroundings,
        stderr: PipeWriter,
        refusals: Option<PipeWriter>,
    ) -> io::Result<Self> {
        let (mut command, dir) = helper_command(host)?;
        std::fs::create_dir(sockets_in(&dir))?;
        let listen = |index: usize| {
            UnixListener::bind(sockets_in(&dir).join(index.to_string())).map(Arc::new)
        };
        let listeners = (0..providers.len())
            .map(listen)
            .collect::<io::Result<Vec<_>>>()?;
        for listener in &listeners {
            passing_on(&mut command, listener.clone());
        }

        let numbers = listeners.iter().map(|listener| listener.as_raw_fd());
        let task = Task::Serve(providers.into_iter().zip(numbers).collect());
        let order = order_line(
            task,
            &dir,
            surroundings,
            refusals.as_ref().map(AsRawFd::as_raw_fd),
        )?;
        if let Some(refusals) = refusals {
            passing_on(&mut command, Arc::new(refusals));
        }
        let mut process = Self {
            child: command.stdout(Stdio::piped()).stderr(stderr).spawn()?,
            dir,
            _listeners: listeners,
            spares_group: false,
        };
        // The order has the CLI's secrets, so only a helper gets it.
        if !(process.hears(&helper::GREETING) && process.tell(&order) && process.hears(job::READY))
        {
            return Err(io::Error::other("the helper did not answer"));
        }
        Ok(process)
    }

    /// The directory with the sockets for the CLI, and nothing else.
    pub fn sockets(&self) -> PathBuf {
        sockets_in(&self.dir)
    }

    /// The socket of the provider at `index` in the order.
    pub(super) fn socket(&self, index: usize) -> PathBuf {
        self.sockets().join(index.to_string())
    }

    /// The leader of its session, which its providers are in.
    pub fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Names the one process that the relay serves, and that it outlives.
    pub fn serve(&self, cli: &Child) {
        self.tell(format!("{}\n", cli.id()).as_bytes());
    }

    /// Lets it end its providers, once the CLI has ended, and returns whether it has lasted until then.
    /// With `leaves_nothing`, what they have left running is killed.
    pub fn end(mut self, leaves_nothing: bool) -> bool {
        let has_ended = self.tell(b"\n") && self.hears(job::ENDED);
        self.spares_group = has_ended && !leaves_nothing;
        has_ended
    }

    fn tell(&self, line: &[u8]) -> bool {
        let input = self.child.stdin.as_ref();
        input.is_some_and(|mut input| input.write_all(line).is_ok())
    }

    /// Whether `expected` is what the relay writes next, and in time.
    fn hears(&mut self, expected: &[u8]) -> bool {
        let Some(output) = &mut self.child.stdout else {
            return false;
        };
        let mut waiting = [PollFd::new(output, PollFlags::IN)];
        let mut heard = vec![0; expected.len()];
        retry_on_intr(|| poll(&mut waiting, Some(&PATIENCE))) == Ok(1)
            && output.read_exact(&mut heard).is_ok()
            && heard == expected
    }

    /// Kills the relay, its providers and all that they have started.
    pub fn kill(&self) {
        let _ = kill_process_group(self.id(), Signal::KILL);
    }
}

impl Drop for RelayProcess {
    fn drop(&mut self) {
        if !self.spares_group {
            self.kill();
        }
        let _ = self.child.wait();
    }
}

/// Has the helper ask a provider for its description, and write that to `path`. The provider gets
/// nothing of any stack's, so that no stack has a say in what others are told.
pub(super) async fn describe(
    host: &HostSettings,
    package: &Package,
    program: &Path,
    path: &Path,
    confinement: Option<&Allowance>,
) -> io::Result<()> {
    let confinement = confinement.map(|paths| {
        let mut own = Allowance {
            read: paths.read.clone(),
            write: Vec::new(),
            cli: None,
            providers: Vec::new(),
            programs: paths.programs,
            reach: paths.reach.as_ref().map(|reach| Reach {
                max_processes: reach.max_processes,
                ..Reach::default()
            }),
            relay: None,
        };
        own.add_provider(&package.dir);
        own
    });
    let needed = ["PATH", "LD_LIBRARY_PATH"].into_iter();
    let needed = needed.filter_map(|name| Some((name.into(), host.environment.get(name)?.into())));
    let surroundings = Surroundings {
        dir: None,
        environment: needed.collect(),
        is_wrapped: false,
        is_tenants: true,
        may_change: false,
        may_run_cli: false,
        confinement,
    };
    let task = Task::Describe {
        program: program.to_owned(),
        description: path.to_owned(),
    };

    let (command, dir) = helper_command(host)?;
    let mut command = tokio::process::Command::from(command);
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    // The provider must have gone before its directory does.
    let _group = ProcessGroup::led_by(&child);
    // If tfbox is killed, the helper ends its provider at the end of this.
    let mut input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    input
        .write_all(&order_line(task, &dir, surroundings, None)?)
        .await?;
    tokio::time::timeout(DESCRIBE_TIME, child.wait())
        .await?
        .map(drop)
}

/// The command, and a directory for it. The helper holds that too, in case it outlasts the host.
fn helper_command(host: &HostSettings) -> io::Result<(Command, Arc<Scratch>)> {
    let program = host.helper.as_deref().ok_or(io::ErrorKind::NotFound)?;
    let dir = Scratch::new_in(handshake::socket_parent(&host.temp_dir));
    let dir = Arc::new(dir.map_err(io::Error::other)?);

    let mut command = helper::command(program, &host.environment, job::NAME);
    in_own_session(&mut command)
        .current_dir("/")
        .stdin(Stdio::piped());
    passing_on(&mut command, dir.clone());
    Ok((command, dir))
}

fn order_line(
    task: Task,
    dir: &Scratch,
    surroundings: Surroundings,
    refusals: Option<RawFd>,
) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(&Order {
        task,
        dir: dir.path().to_owned(),
        claim: dir.as_fd().as_raw_fd(),
        surroundings,
        refusals,
    })?;
    line.push(b'\n');
    Ok(line)
}

fn sockets_in(dir: &Scratch) -> PathBuf {
    dir.path().join("cli")
}
