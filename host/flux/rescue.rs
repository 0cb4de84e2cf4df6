//! Keeps state that a backend would not take in Secrets, since a pod's disk goes with the pod.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::ObjectMeta;

use super::chunks::{CHUNK_BYTES, gzip};
use super::cluster::{self, Cluster, Data, Object};
use super::source::Source;
use crate::Error;
use crate::os::disk;
use crate::report::Result;

/// How long to keep trying to store one Secret.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

const LABEL: &str = "tfbox/rescued-from";
const FORMAT: (&str, &str) = ("tfbox/format", "1");
const KEY: &str = "tfstate.gz";

/// Fails if a rescued state is waiting. An apply would create again what only that state knows of.
pub(super) async fn require_none(cluster: &Cluster, source: &Source) -> Result<()> {
    let waiting = cluster
        .list::<Secret>(&source.namespace, &labels(source)?)
        .await?;
    if waiting.is_empty() {
        return Ok(());
    }
    Err(waiting_in(
        &waiting
            .iter()
            .map(ResourceExt::name_any)
            .collect::<Vec<_>>(),
    ))
}

/// Moves the file `rescued` into Secrets, and returns the error to report. The Secrets have no
/// owner, so that they outlast the resource.
pub(super) async fn keep(cluster: &Cluster, source: &Source, rescued: &Path) -> Error {
    let keeping = async {
        let state =
            gzip(&std::fs::read(rescued).map_err(|cause| Error::file("read", rescued, cause))?);
        let time = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs();

        let mut names = Vec::new();
        for (index, chunk) in state.chunks(CHUNK_BYTES).enumerate() {
            names.push(format!(
                "tfstate-rescued-{}-{time}-{index:03}",
                cluster::label(&source.name)?
            ));
            let metadata = ObjectMeta {
                name: names.last().cloned(),
                labels: Some(labels(source)?),
                annotations: Some([(FORMAT.0.to_owned(), FORMAT.1.to_owned())].into()),
                ..ObjectMeta::default()
            };
            let secret =
                Secret::with_data(metadata, Data::from([(KEY.to_owned(), chunk.to_vec())]));
            put_patiently(cluster, source, &secret).await?;
        }
        disk::remove(rescued).map(|()| names)
    };

    match keeping.await {
        Ok(names) => waiting_in(&names),
        Err(error) => error.at(&format!(
            "state that never reached the backend is only in the pod's {}",
            rescued.display()
        )),
    }
}

/// Keeps trying to store `secret`, since the outage that the backend met may be the API server's.
/// No stop ends this wait.
async fn put_patiently(cluster: &Cluster, source: &Source, secret: &Secret) -> Result<()> {
    let start = Instant::now();
    let mut pause = Duration::from_millis(250);
    loop {
        let Err(error) = cluster.put(&source.namespace, secret).await else {
            return Ok(());
        };

        // The Secret may have been stored, and only the answer lost.
        let stored = cluster
            .find::<Secret>(&source.namespace, &secret.name_any())
            .await;
        if stored.is_ok_and(|stored| stored.is_some_and(|stored| stored.data == secret.data)) {
            return Ok(());
        } else if start.elapsed() > PATIENCE {
            return Err(error);
        }

        source
            .reporter
            .warn("the rescued state is not stored yet", error.to_string());
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(10));
    }
}

fn labels(source: &Source) -> Result<BTreeMap<String, String>> {
    Ok([(LABEL.to_owned(), cluster::label(&source.name)?)].into())
}

fn waiting_in(names: &[String]) -> Error {
    Error::invalid(format!(
        "state that never reached the backend is in the Secrets {}",
        names.join(", ")
    ))
    .with_help(format!(
        "join their `{KEY}` in that order, unzip it, `state push` it, and delete them"
    ))
}
