//! The helper's job `relay`. It outlasts tfbox, so that a CLI whose tfbox was killed can still stop its
//! providers and save its state.
//!
//! Its input is one line with its [`Order`]. To serve, it answers [`READY`] and reads the CLI's process
//! id. One more line says that the CLI has ended. If the input ends without it, tfbox has gone, and
//! the relay waits for the CLI itself. It then ends the providers, and answers [`ENDED`].

use std::fs::File;
use std::io::{self, BufRead, Write};
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rustix::process::{Pid, Signal, kill_current_process_group, test_kill_process};
use serde::{Deserialize, Serialize};
use tokio::net::UnixListener;
use tokio::sync::oneshot;

use super::backend::{Launcher, Surroundings};
use super::serving::{Served, ServedProvider};
use crate::os::{helper, remove_tree};
use crate::plugin::Description;
use crate::plugin::handshake::{GET_IDENTITIES, GET_SCHEMAS};
use crate::terraform::spawn::{allow_many_files, handle_signals, inherit};
use crate::terraform::warden;

pub(crate) const NAME: &str = "relay";

pub(super) const READY: &[u8] = b"ready\n";
pub(super) const ENDED: &[u8] = b"ended\n";

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub task: Task,
    /// The relay's own directory, and the inherited descriptor that keeps it from being swept.
    pub dir: PathBuf,
    pub claim: RawFd,
    pub surroundings: Surroundings,
    /// The inherited descriptor on which to report refusals, as the warden does.
    pub refusals: Option<RawFd>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Task {
    /// Run these providers for one call of the CLI, each on a socket that was inherited.
    Serve(Vec<(ServedProvider, RawFd)>),
    /// Ask one provider for its description, and write that to a file.
    Describe {
        program: PathBuf,
        description: PathBuf,
    },
}

/// Does the job, and exits.
pub(crate) fn run() -> ! {
    extern "C" fn pass(_: libc::c_int) {}
    handle_signals(pass);
    allow_many_files();
    let line = read_line();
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
    let _claim = inherit(order.claim)?;
    let refusals = order.refusals.map(inherit).transpose()?.map(File::from);
    let report = move |refusal| {
        refusals
            .iter()
            .for_each(|output| warden::report(output, &refusal))
    };
    let launcher = Arc::new(Launcher::new(order.surroundings, &order.dir, report)?);
    let done = match order.task {
        Task::Serve(providers) => serve(providers, &launcher).await,
        Task::Describe {
            program,
            description,
        } => tokio::select! {
            described = describe(&launcher, &program) => described.and_then(|answers| answers.write(&description)),
            _ = in_thread(read_line) => Ok(()),
        },
    };
    launcher.end_all().await;
    // A tenant's process could swap a directory for a link meanwhile, so that is left to the host or a sweep.
    if !launcher.surroundings.is_tenants {
        remove_tree(&order.dir);
    }
    // Nobody may be listening any more.
    let _ = io::stdout().write_all(ENDED);
    done
}

async fn serve(
    providers: Vec<(ServedProvider, RawFd)>,
    launcher: &Arc<Launcher>,
) -> io::Result<()> {
    let mut listening = Vec::new();
    for (provider, socket) in providers {
        let listener = std::os::unix::net::UnixListener::from(inherit(socket)?);
        listener.set_nonblocking(true)?;
        let served = Served::new(provider, launcher.clone());
        listening.push((served, UnixListener::from_std(listener)?));
    }
    io::stdout().write_all(READY)?;

    // With no id, the host could not start the CLI.
    let Some(cli) = read_line().trim().parse().ok().and_then(Pid::from_raw) else {
        return Ok(());
    };
    let ended = end_of(cli);
    for (served, listener) in listening {
        tokio::spawn(served.accept(listener, cli));
    }

    let waiting = in_thread(|| {
        if read_line().is_empty() {
            ended();
        }
    });
    waiting.await.map_err(io::Error::other)
}

async fn describe(launcher: &Launcher, program: &Path) -> io::Result<Description> {
    let backend = launcher
        .start("", program, &[], true)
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
    #[cfg(linux)]
    let descriptor = rustix::process::pidfd_open(process, rustix::process::PidfdFlags::empty());
    move || {
        #[cfg(linux)]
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

fn in_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> oneshot::Receiver<T> {
    let (sender, done) = oneshot::channel();
    std::thread::spawn(move || drop(sender.send(work())));
    done
}

/// The next line of the input, which is empty at its end.
fn read_line() -> String {
    let mut line = String::new();
    let _ = io::stdin().lock().read_line(&mut line);
    line
}
