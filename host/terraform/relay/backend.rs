//! The providers' processes behind a relay, each with one connection.

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustix::process::{Pid, getsid};
use serde::{Deserialize, Serialize};
use tokio::net::UnixStream;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::network::{Gate, Refusal};
use crate::os::disk;
use crate::plugin::Protocol;
use crate::plugin::handshake::{self, END_TIME, Outputs};
use crate::terraform::Allowance;
use crate::terraform::launch::REATTACH;

pub(super) type Body = BoxBody<Bytes, Box<dyn std::error::Error + Send + Sync>>;

/// A call's error is in its headers, and may quote much.
pub(super) const MAX_HEADER_BYTES: u32 = 16 << 20;

/// A large provider's schemas take 20 MiB.
const MAX_ANSWER_BYTES: usize = 200 << 20;

/// The flag and the length that go before each message of gRPC.
const PREFIX_BYTES: usize = 5;

pub(super) const STATUS: &str = "grpc-status";
pub(super) const OK: &str = "0";
pub(super) const UNIMPLEMENTED: &str = "12";

/// What a provider's process starts with, which is what the CLI would give it.
#[derive(Serialize, Deserialize)]
pub(super) struct Surroundings {
    /// With `None`, it works in an empty directory, which is its home too.
    pub dir: Option<PathBuf>,
    pub environment: Vec<(OsString, OsString)>,
    /// Whether another program stands before the CLI, and may have changed those two for it.
    pub is_wrapped: bool,
    pub confinement: Option<Allowance>,
    /// Whether the providers, and all else that the CLI starts, are someone else's code.
    pub is_tenants: bool,
    /// Whether the CLI may have providers change things.
    pub may_change: bool,
    /// Whether something that the CLI starts may try to attach too.
    pub may_run_cli: bool,
}

/// Starts providers, and ends them all.
pub(super) struct Launcher {
    pub surroundings: Surroundings,
    gate: Option<Gate>,
    /// The process of the CLI itself, once it has connected.
    cli: OnceLock<Option<Pid>>,
    /// Each process gets a directory in this one, for its socket. A confined one has its home there too.
    dir: PathBuf,
    count: AtomicUsize,
    children: Mutex<Vec<Child>>,
    backends: Mutex<Vec<Arc<Backend>>>,
}

/// One process of a provider.
pub(super) struct Backend {
    name: String,
    pub protocol: Protocol,
    sender: SendRequest<Body>,
    outputs: Outputs,
    is_mourned: AtomicBool,
}

impl Launcher {
    pub fn new(
        surroundings: Surroundings,
        dir: &Path,
        report: impl Fn(Refusal) + Send + 'static,
    ) -> io::Result<Self> {
        let gate = surroundings
            .confinement
            .as_ref()
            .map(|allowance| allowance.gate(report));
        Ok(Self {
            gate: gate.transpose()?.flatten(),
            surroundings,
            cli: OnceLock::new(),
            dir: dir.to_owned(),
            count: AtomicUsize::new(0),
            children: Mutex::default(),
            backends: Mutex::default(),
        })
    }

    /// Whether `stream` is from the CLI that leads `session`. That connects before it starts anything.
    pub fn admits(&self, stream: &UnixStream, session: Pid) -> bool {
        if self.surroundings.is_tenants && !is_in_session(stream, session) {
            return false;
        }
        let first = *self.cli.get_or_init(|| peer_of(stream));
        !self.surroundings.may_run_cli || first == peer_of(stream)
    }

    /// Starts the provider `name`, and connects to it. One that `may_be_old` may listen in its
    /// temporary directory. The error is for people.
    pub async fn start(
        &self,
        name: &str,
        program: &Path,
        variables: &[(String, Option<OsString>)],
        may_be_old: bool,
    ) -> Result<Arc<Backend>, String> {
        let dir = self
            .dir
            .join(format!("p{}", self.count.fetch_add(1, Ordering::Relaxed)));
        let spawn = || {
            disk::create_private_dir(&dir)?;
            let mut child = self.spawn(program, variables, &dir, may_be_old)?;
            let outputs = Outputs::follow(&mut child);
            locked(&self.children).push(child);
            outputs
        };
        let mut outputs =
            spawn().map_err(|cause| format!("cannot run the provider {name}: {cause}"))?;

        let connecting = async {
            let (protocol, socket) = outputs.handshake(&dir).await?;
            let sender = self.connect(&socket, &dir).await;
            Ok::<_, String>((
                protocol,
                sender.map_err(|cause| format!("cannot be reached: {cause}"))?,
            ))
        };
        let (protocol, sender) = match connecting.await {
            Ok(connected) => connected,
            Err(problem) => {
                return Err(outputs
                    .explain(&format!("the provider {name} {problem}"))
                    .await);
            }
        };

        let backend = Arc::new(Backend {
            name: name.to_owned(),
            protocol,
            sender,
            outputs,
            is_mourned: AtomicBool::new(false),
        });
        locked(&self.backends).push(backend.clone());
        tokio::spawn(backend.clone().discard_prints());
        Ok(backend)
    }

    /// Ends each provider as the CLI would: it is asked to, and killed if it does not.
    pub async fn end_all(&self) {
        let mut ending = JoinSet::new();
        for backend in locked(&self.backends).drain(..) {
            ending.spawn(async move {
                // The call fails even when the shutdown works.
                let _ = backend.ask(handshake::SHUTDOWN.to_owned()).await;
                backend.outputs.ended().await;
            });
        }
        let _ = timeout(END_TIME, ending.join_all()).await;
        for mut child in locked(&self.children).drain(..) {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }

    /// Each process is confined by itself, so that it can reach no other's socket or memory.
    fn spawn(
        &self,
        program: &Path,
        variables: &[(String, Option<OsString>)],
        dir: &Path,
        may_be_old: bool,
    ) -> io::Result<Child> {
        let surroundings = &self.surroundings;
        let mut command = Command::new(program);
        // With no setting, a provider logs every call, for a CLI that is to drop that.
        command.env_clear().env("TF_LOG_SDK", "off");
        if surroundings.is_wrapped {
            let cli = self
                .cli
                .get()
                .copied()
                .flatten()
                .ok_or(io::ErrorKind::NotFound)?;
            start_as_child_of(cli, &mut command)?;
        } else {
            command.current_dir(surroundings.dir.as_deref().unwrap_or(dir));
            command.envs(surroundings.environment.iter().cloned());
        }
        for (name, value) in variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let is_confined = surroundings.confinement.is_some();
        if is_confined || surroundings.dir.is_none() {
            command.env("HOME", dir);
        }
        if is_confined || (may_be_old && surroundings.is_tenants) {
            command.env("TMPDIR", dir);
        }
        handshake::prepare(&mut command, dir);

        let Some(mut allowance) = surroundings.confinement.clone() else {
            return command.spawn();
        };
        allowance.write.push(dir.to_owned());
        allowance.spawn(self.gate.as_ref(), &mut command, |_| Ok(()))
    }

    /// An attached provider has no mutual TLS, and gives its credentials to whoever connects. So its
    /// socket loses its name at once.
    async fn connect(&self, socket: &Path, dir: &Path) -> io::Result<SendRequest<Body>> {
        let is_tenants = self.surroundings.is_tenants;
        if is_tenants && socket.parent() != Some(dir) {
            return Err(io::Error::other("it listens outside its own directory"));
        }
        let stream = UnixStream::connect(socket).await?;
        if is_tenants && !is_in_session(&stream, getsid(None)?) {
            return Err(io::Error::other("its socket is another's"));
        }
        let _ = std::fs::remove_file(socket);

        let (sender, connection) = Builder::new(TokioExecutor::new())
            .max_header_list_size(MAX_HEADER_BYTES)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(io::Error::other)?;
        tokio::spawn(connection);
        Ok(sender)
    }
}

impl Backend {
    pub async fn send(&self, request: Request<Body>) -> hyper::Result<Response<Incoming>> {
        self.sender.clone().send_request(request).await
    }

    /// Makes a call with an empty request, and returns the answer. `None` if the provider has no such call.
    pub async fn ask(&self, path: String) -> io::Result<Option<Bytes>> {
        let response = self
            .send(empty_request(&path)?)
            .await
            .map_err(io::Error::other)?;
        let (head, body) = response.into_parts();
        let body = Limited::new(body, MAX_ANSWER_BYTES)
            .collect()
            .await
            .map_err(io::Error::other)?;

        let status = body
            .trailers()
            .unwrap_or(&head.headers)
            .get(STATUS)
            .cloned();
        let mut message = body.to_bytes();
        match status.as_ref().and_then(|status| status.to_str().ok()) {
            Some(OK) if message.len() >= PREFIX_BYTES && message[0] == 0 => {
                Ok(Some(message.split_off(PREFIX_BYTES)))
            }
            Some(UNIMPLEMENTED) => Ok(None),
            _ => Err(io::Error::other(format!("{path} has failed"))),
        }
    }

    /// Tells, once, of a provider that has stopped answering, with its last words.
    pub async fn mourn(&self) {
        let problem = format!(
            "the provider {} has crashed, or stopped answering",
            self.name
        );
        let report = self.outputs.explain(&problem).await;
        if !self.is_mourned.swap(true, Ordering::Relaxed) {
            complain(&report);
        }
    }

    async fn discard_prints(self: Arc<Self>) -> io::Result<()> {
        let response = self.send(empty_request(handshake::PRINTS)?).await;
        let mut prints = response.map_err(io::Error::other)?.into_body();
        while let Some(Ok(_)) = prints.frame().await {}
        Ok(())
    }
}

/// Writes to the CLI's standard error, where the host masks it as it does all else there.
pub(super) fn complain(report: &str) {
    let _ = io::stderr().write_all(format!("{report}\n").as_bytes());
}

/// Whether the process at the other end is in `session`. A confined one cannot leave its session.
fn is_in_session(stream: &UnixStream, session: Pid) -> bool {
    peer_of(stream).is_some_and(|peer| getsid(Some(peer)) == Ok(session))
}

fn peer_of(stream: &UnixStream) -> Option<Pid> {
    Pid::from_raw(stream.peer_cred().ok()?.pid()?)
}

/// Gives `command` the directory and the environment that the process `cli` has. A wrapper may have put
/// another account's credentials there.
fn start_as_child_of(cli: Pid, command: &mut Command) -> io::Result<()> {
    for assignment in std::fs::read(format!("/proc/{cli}/environ"))?.split(|&byte| byte == 0) {
        let mut parts = assignment
            .splitn(2, |&byte| byte == b'=')
            .map(OsStr::from_bytes);
        if let (Some(name), Some(value)) = (parts.next(), parts.next()) {
            command.env(name, value);
        }
    }
    command
        .env_remove(REATTACH)
        .current_dir(std::fs::read_link(format!("/proc/{cli}/cwd"))?);
    Ok(())
}

/// A body with one message, and then `trailers`.
pub(super) fn body_of(message: &[u8], trailers: Option<HeaderMap>) -> Body {
    let framed = [&[0], &(message.len() as u32).to_be_bytes()[..], message].concat();
    let body = Full::new(Bytes::from(framed)).with_trailers(async { trailers.map(Ok) });
    body.map_err(|never: Infallible| match never {}).boxed()
}

fn empty_request(path: &str) -> io::Result<Request<Body>> {
    Request::post(format!("http://provider{path}"))
        .header("content-type", "application/grpc")
        .header("te", "trailers")
        .body(body_of(&[], None))
        .map_err(io::Error::other)
}

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
