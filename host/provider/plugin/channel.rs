//! gRPC over a provider's socket.

use std::path::Path;

use bytes::Bytes;
use tonic::client::Grpc;
use tonic::transport::{self, Endpoint};
use tonic::{Request, Status};

use crate::http::BytesCodec;
use crate::plugin::handshake::PRINTS;

/// A large provider's schemas take 20 MiB.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub(super) struct Channel(Grpc<transport::Channel>);

impl Channel {
    pub async fn connect(socket: &Path) -> Result<Self, transport::Error> {
        let channel = Endpoint::from_shared(format!("unix://{}", socket.display()))?
            .connect()
            .await?;
        Ok(Self(
            Grpc::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES),
        ))
    }

    pub async fn call(mut self, path: &str, request: Vec<u8>) -> Result<Bytes, Status> {
        let path = self.ready(path).await?;
        Ok(self
            .0
            .unary(Request::new(request), path, BytesCodec)
            .await?
            .into_inner())
    }

    /// Reads and drops what a provider's own code prints. That output comes over this stream, and
    /// the provider blocks unless it is read.
    pub async fn discard_prints(mut self) -> Result<(), Status> {
        let path = self.ready(PRINTS).await?;
        let mut prints = self
            .0
            .server_streaming(Request::new(Vec::new()), path, BytesCodec)
            .await?
            .into_inner();
        while prints.message().await?.is_some() {}
        Ok(())
    }

    async fn ready(&mut self, path: &str) -> Result<http::uri::PathAndQuery, Status> {
        self.0
            .ready()
            .await
            .map_err(|cause| Status::unavailable(cause.to_string()))?;
        Ok(path.parse().expect("the paths are valid"))
    }
}
