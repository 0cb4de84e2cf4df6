//! Turns HTTP/2 requests into calls of the runner: who may make one, how large it may be, and its log.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use bytes::Bytes;
use serde_json::json;
use tokio::sync::oneshot;
use tonic::body::Body;
use tonic::server::Grpc;
use tonic::transport::server::{TcpConnectInfo, TlsConnectInfo};
use tonic::{Code, Request, Response, Status};

use super::options::{Log, Options};
use super::tls;
use super::turns::Turns;
use crate::http::BytesCodec;
use crate::printable;

const PREFIX: &str = "/runner.Runner/";

#[derive(Clone)]
pub(super) struct Service(Arc<Shared>);

struct Shared {
    turns: Arc<Turns>,
    /// The name that a client's certificate must be for.
    client_name: String,
    max_message_bytes: usize,
    log: Log,
}

impl Service {
    pub fn new(turns: Arc<Turns>, client_name: String, options: &Options) -> Self {
        Self(Arc::new(Shared {
            turns,
            client_name,
            max_message_bytes: options.max_message_bytes,
            log: options.log.clone(),
        }))
    }

    async fn respond(self, request: http::Request<Body>) -> http::Response<Body> {
        let path = request.uri().path();
        let rpc = format!(
            "{:.64}",
            printable(path.strip_prefix(PREFIX).unwrap_or(path))
        );
        let refuse = |status: Status| {
            self.0.log_call(&rpc, Instant::now(), Some(&status));
            status.into_http()
        };

        let peer = request.extensions().get::<TlsConnectInfo<TcpConnectInfo>>();
        let chain = peer
            .and_then(TlsConnectInfo::peer_certs)
            .unwrap_or_default();
        if !chain
            .first()
            .is_some_and(|certificate| tls::names(certificate).contains(&self.0.client_name))
        {
            return refuse(Status::permission_denied(
                "the certificate is for another namespace",
            ));
        }

        let call = tower::service_fn(|request: Request<Bytes>| {
            self.clone().spawn_call(rpc.clone(), request.into_inner())
        });
        let mut grpc = Grpc::new(BytesCodec).max_decoding_message_size(self.0.max_message_bytes);
        let response = grpc.unary(call, request).await;

        // Only tonic's check of the size gives `OutOfRange`. Go's server has another code for that.
        match Status::from_header_map(response.headers())
            .filter(|certificate| certificate.code() == Code::OutOfRange)
        {
            Some(status) => {
                let size = status
                    .message()
                    .split(' ')
                    .find(|word| word.parse::<u64>().is_ok());
                refuse(self.0.too_large("request", size.unwrap_or("more")))
            }
            None => response,
        }
    }

    /// Runs the call in a task of its own, since this future is dropped when the client cancels.
    async fn spawn_call(self, rpc: String, request: Bytes) -> Result<Response<Vec<u8>>, Status> {
        let (mut sender, reply) = oneshot::channel();
        tokio::spawn(async move {
            let shared = &self.0;
            let start = Instant::now();
            let reply = shared.turns.call(&rpc, request, sender.closed()).await;
            let reply = reply.and_then(|reply| match reply.len() {
                size if size > shared.max_message_bytes => Err(shared.too_large("reply", size)),
                _ => Ok(Response::new(reply)),
            });

            // Failures are logged too: the controller panics on some, so they never reach the
            // resource.
            shared.log_call(&rpc, start, reply.as_ref().err());
            let _ = sender.send(reply);
        });
        reply
            .await
            .unwrap_or_else(|_| Err(Status::internal("tfbox panicked; see the runner's log")))
    }
}

impl Shared {
    fn too_large(&self, what: &str, bytes: impl std::fmt::Display) -> Status {
        Status::resource_exhausted(format!(
            "the {what} has {bytes} bytes, and the limit is {} MiB; raise the controller's \
             `--runner-grpc-max-message-size`, which sets the runner's `--grpc-max-message-size`",
            self.max_message_bytes >> 20
        ))
    }

    fn log_call(&self, rpc: &str, start: Instant, failure: Option<&Status>) {
        (self.log)(json!({
            "type": "call",
            "rpc": rpc,
            "milliseconds": start.elapsed().as_millis() as u64,
            "code": failure.map_or(Code::Ok, Status::code) as i32,
            "error": failure.map(Status::message),
        }));
    }
}

impl tower::Service<http::Request<Body>> for Service {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let responding = self.clone().respond(request);
        Box::pin(async move { Ok(responding.await) })
    }
}
