//! A runner for Flux's tofu-controller: the gRPC service `runner.Runner`, over the same pipeline as
//! every other front. It serves `tfbox serve`, and is no stable API. `docs/flux.md` is the guide.

mod applying;
mod approval;
mod blob;
mod break_glass;
mod chunks;
mod cluster;
mod commands;
mod connections;
mod credentials;
mod derived;
mod environment;
mod inputs;
mod instance;
mod inventory;
mod journal;
mod options;
mod outputs;
mod planning;
mod plans;
mod readable;
mod references;
mod rescue;
mod resource;
mod root;
mod runner;
mod service;
mod setup;
mod source;
mod start;
mod status;
mod stored;
mod tls;
mod turns;
mod variables;
mod version;
mod wire;

use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::Path;
use std::sync::Arc;

use cluster::Cluster;
use connections::Counted;
pub use options::{Log, Options};
use runner::Runner;
use serde_json::json;
use service::Service;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_stream::StreamExt;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use turns::Turns;

use crate::{Control, Error, Runtime};

/// Serves until `shutdown` is stopped, and then until the CLI has saved state and unlocked, and the
/// controller has made its last call.
pub async fn serve(options: Options, shutdown: &Control) -> Result<(), Error> {
    let runtime = Runtime::new()?;
    let connecting = async {
        let cluster = Cluster::connect(
            &runtime.host.environment,
            &options.namespace,
            &options.tls_secret,
        )
        .await?;
        let identity = tls::Identity::from_secret(cluster.tls_data().await?)?;
        Ok::<_, Error>((cluster, identity))
    };
    let (cluster, identity) = shutdown.unless_stopped(connecting).await??;
    let mut server = Server::builder()
        .tls_config(identity.config)
        .map_err(tls::unfit)?;

    let failed = |cause| Error::system(&format!("listen on port {}", options.port), cause);
    let everywhere = [Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()];
    let addresses = options
        .address
        .as_ref()
        .map_or(&everywhere[..], std::slice::from_ref);
    let addresses: Vec<_> = addresses
        .iter()
        .map(|&address| (address, options.port).into())
        .collect();
    let listener = TcpListener::bind::<&[_]>(&addresses)
        .await
        .map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;

    let runner = Runner::new(runtime, cluster, &options, shutdown);
    let turns = Arc::new(Turns::new(runner));
    let service = Service::new(turns.clone(), identity.name, &options);
    let version = env!("CARGO_PKG_VERSION");
    (options.log)(json!({ "type": "listening", "address": address, "tfbox": version }));

    let clients = watch::Sender::new(0);
    let incoming = TcpIncoming::from(listener)
        .with_nodelay(Some(true))
        .map(|stream| stream.map(|stream| Counted::new(stream, &clients)));
    server = server.http2_adaptive_window(Some(true));

    let released = async {
        shutdown.stopped().await;
        turns.until_released(&clients).await;
    };
    let served = tokio::select! {
        served = server.serve_with_incoming(service, incoming) => served,
        () = released => Ok(()),
    };
    turns.close().await;
    served.map_err(|cause| Error::system("serve", cause))
}

/// Compiles the built-in steps into `dir`, for any processor of this architecture.
pub fn precompile(dir: &Path) -> Result<(), Error> {
    crate::sandbox::precompile(dir, crate::builtin::ALL.map(|(_, component)| component))
}
