//! Answers the CLI's calls for one provider: schemas from the cache, and all else from a process.
//!
//! The CLI makes a connection wherever it would have started a process, and never closes one. Most
//! only validate, and those share a spare process. The first call that may leave something behind,
//! as `Configure` does, takes the spare for that connection alone, so no two configurations meet.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Empty};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use tokio::net::UnixListener;
use tokio::sync::{Mutex, OnceCell};

use super::Schemas;
use super::backend::{self, Backend, Body, Launcher, MAX_HEADER_BYTES, OK, STATUS, UNIMPLEMENTED};
use crate::plugin::handshake::{GET_IDENTITIES, GET_SCHEMAS, STOP};
use crate::plugin::{Description, Protocol};

/// The calls that leave nothing behind in a provider, besides those whose names begin with `Validate`.
const STATELESS: [&str; 7] = [
    GET_SCHEMAS[0],
    GET_SCHEMAS[1],
    GET_IDENTITIES[0],
    "GetMetadata",
    "GetFunctions",
    "CallFunction",
    "PrepareProviderConfig",
];

/// The calls that are there to change something, in either protocol.
const CHANGING: [&str; 4] = [
    "ApplyResourceChange",
    "InvokeAction",
    "WriteStateBytes",
    "DeleteState",
];

const PERMISSION_DENIED: &str = "7";

/// The CLI reports this status as "Plugin did not respond", and so as a call whose outcome is unknown.
const UNAVAILABLE: &str = "14";

/// A process, or the fact that none could be started.
type Started = Option<Arc<Backend>>;

/// A provider, as the host describes it to the relay.
#[derive(Serialize, Deserialize)]
pub(super) struct ServedProvider {
    pub name: String,
    pub program: PathBuf,
    pub protocol: Protocol,
    pub description: PathBuf,
    pub schemas: Schemas,
    /// Where its environment differs from the CLI's. `None` removes a variable.
    pub variables: Vec<(String, Option<OsString>)>,
}

pub(super) struct Served {
    provider: ServedProvider,
    launcher: Arc<Launcher>,
    /// What the cache has, cut down. It is read at the first call.
    description: std::sync::OnceLock<Option<Description>>,
    spare: Mutex<Option<Started>>,
}

impl Served {
    pub fn new(provider: ServedProvider, launcher: Arc<Launcher>) -> Arc<Self> {
        Arc::new(Self {
            provider,
            launcher,
            description: Default::default(),
            spare: Mutex::default(),
        })
    }

    /// Serves each connection of `cli`.
    pub async fn accept(self: Arc<Self>, listener: UnixListener, cli: Pid) {
        loop {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                // The CLI gives up on a connection that is never taken, and saves its state.
                Err(cause) if cause.kind() != ErrorKind::ConnectionAborted => {
                    return backend::complain(&format!(
                        "the relay takes no more connections: {cause}"
                    ));
                }
                Err(_) => continue,
            };
            if !self.launcher.admits(&stream, cli) {
                continue;
            }
            let (served, own) = (self.clone(), Arc::new(OnceCell::new()));
            let service = service_fn(move |request| {
                let (served, own) = (served.clone(), own.clone());
                async move { Ok::<_, Infallible>(served.answer(request, &own).await) }
            });
            let connection = Builder::new(TokioExecutor::new())
                .max_concurrent_streams(None)
                .max_header_list_size(MAX_HEADER_BYTES)
                .auto_date_header(false)
                .serve_connection(TokioIo::new(stream), service);
            tokio::spawn(connection);
        }
    }

    /// `own` is the process that the request's connection has taken.
    async fn answer(&self, request: Request<Incoming>, own: &OnceCell<Started>) -> Response<Body> {
        let (service, method) = request.uri().path().rsplit_once('/').unwrap_or_default();
        // The plugin system's own streams, which the CLI can do without.
        if service.starts_with("/plugin.") {
            return failure(UNIMPLEMENTED);
        }
        if CHANGING.contains(&method) && !self.launcher.surroundings.may_change {
            backend::complain(&format!(
                "the relay has refused `{method}`, since this command may change nothing"
            ));
            return failure(PERMISSION_DENIED);
        }
        if let Some(message) = self.cached_answer(method) {
            return success(message);
        }

        let backend = if STOP.contains(&method) && !own.initialized() {
            return success(&[]);
        } else if let Some(own) = own.get() {
            own.clone()
        } else if STATELESS.contains(&method) || method.starts_with("Validate") {
            self.spare(false).await
        } else {
            own.get_or_init(|| self.spare(true)).await.clone()
        };
        let Some(backend) = backend else {
            return failure(UNAVAILABLE);
        };

        let request = request.map(|body| body.map_err(Into::into).boxed());
        match backend.send(request).await {
            Ok(response) => response.map(|body| {
                Reply {
                    body: Some(body),
                    backend,
                }
                .boxed()
            }),
            Err(_) => {
                backend.mourn().await;
                failure(UNAVAILABLE)
            }
        }
    }

    fn description(&self) -> Option<&Description> {
        let read = || {
            let whole = Description::read(&self.provider.description)?;
            Some(match &self.provider.schemas {
                Schemas::Of(types) => whole.cut_down(|name| types.contains(name)),
                Schemas::Whole | Schemas::Live => whole,
            })
        };
        self.description.get_or_init(read).as_ref()
    }

    fn cached_answer(&self, method: &str) -> Option<&[u8]> {
        match method {
            _ if matches!(self.provider.schemas, Schemas::Live) => None,
            _ if GET_SCHEMAS.contains(&method) => Some(&self.description()?.schemas),
            _ if GET_IDENTITIES.contains(&method) => Some(&self.description()?.identities),
            _ => None,
        }
    }

    /// Returns the spare process, after starting it if need be. Once it `is_taken`, it is no longer spare.
    async fn spare(&self, is_taken: bool) -> Started {
        let mut spare = self.spare.lock().await;
        if is_taken {
            let taken = spare.take();
            drop(spare);
            return match taken {
                Some(taken) => taken,
                None => self.start().await,
            };
        }
        if spare.is_none() {
            *spare = Some(self.start().await);
        }
        spare.clone().flatten()
    }

    async fn start(&self) -> Started {
        let ServedProvider {
            name,
            program,
            protocol,
            ..
        } = &self.provider;
        let must_be_asked = self.description().is_none_or(Description::must_be_asked);
        let started = self
            .launcher
            .start(name, program, &self.provider.variables, must_be_asked)
            .await;
        let backend = started
            .inspect_err(|report| backend::complain(report))
            .ok()?;
        if must_be_asked {
            // If this fails, so does the call that is waiting.
            let _ = backend.ask(protocol.path(GET_SCHEMAS)).await;
        }
        Some(backend)
    }
}

/// A provider's reply as it comes. If it breaks off, the CLI is told so in gRPC's own way.
struct Reply {
    body: Option<Incoming>,
    backend: Arc<Backend>,
}

impl hyper::body::Body for Reply {
    type Data = Bytes;
    type Error = <Body as hyper::body::Body>::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let Some(body) = &mut self.body else {
            return Poll::Ready(None);
        };
        let frame = ready!(Pin::new(body).poll_frame(context)).map(|frame| {
            Ok(frame.unwrap_or_else(|_| {
                self.body = None;
                let backend = self.backend.clone();
                tokio::spawn(async move { backend.mourn().await });
                Frame::trailers(status(UNAVAILABLE))
            }))
        });
        Poll::Ready(frame)
    }

    /// An error has only headers, and gRPC takes those for its status only if they end the stream.
    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(Incoming::is_end_stream)
    }
}

fn success(message: &[u8]) -> Response<Body> {
    response(
        HeaderMap::new(),
        backend::body_of(message, Some(status(OK))),
    )
}

fn failure(code: &'static str) -> Response<Body> {
    response(
        status(code),
        Empty::new().map_err(|never| match never {}).boxed(),
    )
}

fn response(mut headers: HeaderMap, body: Body) -> Response<Body> {
    headers.insert("content-type", HeaderValue::from_static("application/grpc"));
    let mut response = Response::new(body);
    *response.headers_mut() = headers;
    response
}

fn status(code: &'static str) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(STATUS, HeaderValue::from_static(code));
    headers
}
