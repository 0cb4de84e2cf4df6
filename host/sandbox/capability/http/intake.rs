//! Takes requests from `wasi:http`, and hands each on once it is whole.
//!
//! wasmtime sends a request from a task of its own, while the step may still be writing the body.
//! That task only collects the body. The call's own task does all the rest, so that a request is
//! judged, recorded, limited and cancelled as any other call to the host is.

use bytes::{Bytes, BytesMut};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use tokio::sync::{mpsc, oneshot};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::message::Asked;
use super::traffic::ByteBudget;
use crate::sandbox::limits::Exceeded;

/// Each body that is being written can hold two such chunks, and a step can hold hundreds of bodies.
const CHUNK_BYTES: usize = 64 << 10;

/// A whole request, with the way back for its reply.
pub(in crate::sandbox) struct Waiting {
    pub(super) asked: Asked,
    pub(super) reply_to: oneshot::Sender<Result<Response<Bytes>, Error>>,
}

/// The requests of one call. A body that passes the limit arrives as that limit.
pub(in crate::sandbox) type Queue = mpsc::Receiver<Result<Waiting, Exceeded>>;

#[derive(Clone)]
pub(in crate::sandbox) struct Intake {
    queue: mpsc::Sender<Result<Waiting, Exceeded>>,
    budget: ByteBudget,
}

type Completion = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl Intake {
    pub fn new(budget: ByteBudget) -> (Self, Queue) {
        let (queue, receiver) = mpsc::channel(1);
        (Self { queue, budget }, receiver)
    }

    async fn hand_on(
        &self,
        request: Request<WasiBody>,
        options: RequestOptions,
    ) -> Result<Response<Bytes>, Error> {
        let (head, mut stream) = request.into_parts();
        let mut body = BytesMut::new();
        while let Some(frame) = stream.frame().await {
            let chunk = frame?.into_data().unwrap_or_default();
            if let Err(limit) = self.budget.spend(chunk.len()) {
                let _ = self.queue.send(Err(limit)).await;
                // The call ends now, and must not be mistaken for one that has failed by itself.
                return std::future::pending().await;
            }
            body.extend_from_slice(&chunk);
        }

        let connecting = options.connect_timeout.unwrap_or_default();
        let asked = Asked {
            method: head.method,
            uri: head.uri,
            headers: head.headers,
            body: body.freeze(),
            patience: options
                .first_byte_timeout
                .map(|time| time.saturating_add(connecting)),
        };
        let (reply_to, reply) = oneshot::channel();
        let _ = self.queue.send(Ok(Waiting { asked, reply_to })).await;
        reply.await.unwrap_or(Err(Error::ConnectionTerminated))
    }
}

impl WasiHttpHooks for Intake {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Completion,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Completion), Error>> + Send> {
        let intake = self.clone();
        Box::new(async move {
            let response = intake.hand_on(request, options.unwrap_or_default()).await?;
            let whole = |body| {
                Full::new(body)
                    .map_err(|never| match never {})
                    .boxed_unsync()
            };
            Ok((
                response.map(whole),
                Box::new(async { Ok(()) }) as Completion,
            ))
        })
    }

    /// The client names the host, which the step may know only as a placeholder.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        CHUNK_BYTES
    }
}
