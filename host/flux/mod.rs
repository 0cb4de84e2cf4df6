//! A runner for Flux's tofu-controller: the gRPC service `runner.Runner`, over the same pipeline as
//! every other front. It serves `tfbox serve`, and is no stable API. `docs/flux.md` is the guide.

mod blob;
mod break_glass;
mod chunks;
mod cluster;
mod commands;
mod credentials;
mod environment;
mod inputs;
mod instance;
mod inventory;
mod journal;
mod options;
mod outputs;
mod plans;
mod references;
mod rescue;
mod resource;
mod runner;
mod service;
mod setup;
mod source;
mod start;
mod status;
mod tls;
mod variables;
mod version;
mod wire;

use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::Path;
use std::time::Duration;

use cluster::Cluster;
pub use options::{Log, Options};
use runner::Runner;
use serde_json::json;
use service::Service;
use tokio::net::TcpListener;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

use crate::{Control, Error, Runtime};

/// How long the last reply may take to leave, once no work is left.
const LAST_REPLY_TIME: Duration = Duration::from_millis(500);

/// Serves until `shutdown` is stopped, and then until the CLI has saved state and unlocked.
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

    let runner = Runner::new(runtime, cluster, &options);
    let service = Service::new(runner, identity.name, &options, shutdown);
    (options.log)(json!({ "type": "listening", "address": address }));
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    server = server.http2_adaptive_window(Some(true));

    let serving =
        server.serve_with_incoming_shutdown(service.clone(), incoming, shutdown.stopped());
    // A client that never hangs up must not keep the process.
    let ended = async {
        shutdown.stopped().await;
        service.close().await;
        tokio::time::sleep(LAST_REPLY_TIME).await;
    };
    let served = tokio::select! {
        served = serving => served,
        () = ended => Ok(()),
    };
    service.close().await;
    served.map_err(|cause| Error::system("serve", cause))
}

/// Compiles the built-in steps into `dir`, for any processor of this architecture.
pub fn precompile(dir: &Path) -> Result<(), Error> {
    crate::sandbox::precompile(dir, crate::builtin::ALL.map(|(_, component)| component))
}
