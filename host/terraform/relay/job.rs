//! The helper's job `relay`. It outlasts tfbox, so that a CLI whose tfbox was killed can still stop its
//! providers and save its state.
//!
//! Its input is one line with its [`Order`]. To serve, it answers with the directory of its sockets,
//! reads the CLI's process id, and ends once both its input and that process have.

use std::io::{self, BufRead, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rustix::process::{Pid, Signal, kill_current_process_group, test_kill_process};
use serde::{Deserialize, Serialize};
use tokio::net::UnixListener;
use tokio::sync::oneshot;

use super::Schemas;
use super::backend::{Launcher, Surroundings};
use super::serving::Served;
use crate::os::{Scratch, helper};
use crate::plugin::handshake::{GET_IDENTITIES, GET_SCHEMAS};
use crate::plugin::{Description, Protocol};

pub(crate) const NAME: &str = "relay";

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub task: Task,
    /// Where the relay makes its own directory.
    pub temp_dir: PathBuf,
    pub surroundings: Surroundings,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Task {
    /// Run these providers for one call of the CLI.
    Serve {
        providers: Vec<ServedProvider>,
        schemas: Schemas,
    },
    /// Ask one provider for its description, and write that to a file.
    Describe {
        program: PathBuf,
        description: PathBuf,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct ServedProvider {
    pub name: String,
    pub program: PathBuf,
    pub protocol: Protocol,
    pub description: PathBuf,
}

impl Order {
    pub fn to_line(&self) -> io::Result<Vec<u8>> {
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        Ok(line)
    }
}

/// The socket of the provider at `index` in the order.
pub(super) fn socket_path(dir: &Path, index: usize) -> PathBuf {
    dir.join(index.to_string())
}

/// Does the job, and exits.
pub(crate) fn run() -> ! {
    outlast_signals();
    let line = read_line().unwrap_or_default();
    let Ok(order) = serde_json::from_str::<Order>(&line) else {
        helper::fail(helper::REFUSED, "the relay's order cannot be read")
    };

    let is_tenants = order.surroundings.is_tenants;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let done = runtime.and_then(|runtime| {
        let done = runtime.block_on(carry_out(order));
        runtime.shutdown_background();
        done
    });
    if let Err(cause) = &done {
        let _ = writeln!(io::stderr(), "the relay has failed: {cause}");
    }

    // What a tenant's provider has left running could change files between the host's checks.
    if is_tenants {
        let _ = kill_current_process_group(Signal::KILL);
    }
    helper::exit(done.is_err().into())
}

async fn carry_out(order: Order) -> io::Result<()> {
    let dir = Scratch::new_in(&order.temp_dir).map_err(io::Error::other)?;
    let launcher = Arc::new(Launcher::new(order.surroundings, dir.path()));
    let done = match order.task {
        Task::Serve { providers, schemas } => {
            serve(providers, &schemas, &launcher, dir.path()).await
        }
        Task::Describe {
            program,
            description,
        } => tokio::select! {
            described = describe(&launcher, &program) => described.and_then(|answers| answers.write(&description)),
            _ = in_thread(read_to_end) => Ok(()),
        },
    };
    launcher.end_all().await;
    done
}

async fn serve(
    providers: Vec<ServedProvider>,
    schemas: &Schemas,
    launcher: &Arc<Launcher>,
    dir: &Path,
) -> io::Result<()> {
    let sockets = dir.join("cli");
    std::fs::create_dir(&sockets)?;
    let listeners =
        (0..providers.len()).map(|index| UnixListener::bind(socket_path(&sockets, index)));
    let listeners = listeners.collect::<io::Result<Vec<_>>>()?;
    io::stdout().write_all(&[sockets.as_os_str().as_bytes(), b"\n"].concat())?;

    // With no id, the host could not start the CLI.
    let Some(cli) = read_line()?.trim().parse().ok().and_then(Pid::from_raw) else {
        return Ok(());
    };
    let ended = end_of(cli);
    for (provider, listener) in providers.into_iter().zip(listeners) {
        let served = Served::new(provider, schemas.clone(), launcher.clone());
        tokio::spawn(served.accept(listener, cli));
    }

    let waiting = in_thread(|| {
        read_to_end();
        ended();
    });
    waiting.await.map_err(io::Error::other)
}

async fn describe(launcher: &Launcher, program: &Path) -> io::Result<Description> {
    let backend = launcher
        .start("", program, true)
        .await
        .map_err(io::Error::other)?;
    let ask = |method| backend.ask(backend.protocol.path(method));
    Ok(Description {
        protocol: backend.protocol,
        schemas: ask(GET_SCHEMAS).await?.ok_or(io::ErrorKind::Unsupported)?,
        identities: ask(GET_IDENTITIES).await?.unwrap_or_else(Bytes::new),
    })
}

/// Returns a function that blocks until `process` has ended. Its id may go to another after that, and
/// one that nobody reaps still has it, so where the kernel can, the process itself is watched.
fn end_of(process: Pid) -> impl FnOnce() + Send {
    #[cfg(target_os = "linux")]
    let descriptor = rustix::process::pidfd_open(process, rustix::process::PidfdFlags::empty());
    move || {
        #[cfg(target_os = "linux")]
        if let Ok(descriptor) = descriptor {
            let mut waiting = [rustix::event::PollFd::new(
                &descriptor,
                rustix::event::PollFlags::IN,
            )];
            let _ = rustix::io::retry_on_intr(|| rustix::event::poll(&mut waiting, None));
            return;
        }
        while test_kill_process(process).is_ok() {
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

fn in_thread(work: impl FnOnce() + Send + 'static) -> oneshot::Receiver<()> {
    let (sender, done) = oneshot::channel();
    std::thread::spawn(move || {
        work();
        let _ = sender.send(());
    });
    done
}

fn read_line() -> io::Result<String> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line).map(|_| line)
}

fn read_to_end() {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
}

/// Keeps a signal to all of tfbox's processes from ending the relay
/// before its CLI. Unlike an ignored signal, a handler is not passed on to the providers.
#[expect(unsafe_code, reason = "std cannot set how a signal is handled")]
fn outlast_signals() {
    extern "C" fn pass(_: libc::c_int) {}
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: the handler does nothing.
        unsafe { libc::signal(signal, pass as *const () as libc::sighandler_t) };
    }
}
