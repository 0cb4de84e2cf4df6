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
use crate::run::each_error;

/// How long to keep trying to store one Secret.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

const LABEL: &str = "tfbox/rescued-from";
const FORMAT: (&str, &str) = ("tfbox/format", "1");
const KEY: &str = "tfstate.gz";

/// This annotation has the backend's reason, for the statuses of later reconciliations.
const CAUSE: &str = "tfbox/cause";
const MAX_CAUSE_CHARACTERS: usize = 1000;

/// What must happen before a push can work, by words in the backend's reason.
const REMEDIES: [(&[&str], &str); 3] = [
    (
        &[
            "too long",
            "too large",
            "toolarge",
            "code: 413",
            "error: 413",
        ],
        "this backend cannot hold a state of that size, so give the resource another with `backendConfig.customConfiguration`",
    ),
    (
        &["quota", "no space"],
        "make room in the backend, or raise its quota",
    ),
    (
        &[
            "forbidden",
            "denied",
            "unauthorized",
            "expired",
            "code: 40",
            "error: 40",
            "requires auth",
            "invalid auth",
        ],
        "give the runner valid credentials that may write the state",
    ),
];

/// The error to report if a rescued state of the resource `name` is waiting.
pub(super) async fn waiting(
    cluster: &Cluster,
    namespace: &str,
    name: &str,
) -> Result<Option<Error>> {
    let secrets = cluster.list::<Secret>(namespace, &labels(name)?).await?;
    let names: Vec<_> = secrets.iter().map(ResourceExt::name_any).collect();
    let cause = secrets
        .iter()
        .find_map(|secret| secret.annotations().get(CAUSE));
    Ok((!names.is_empty()).then(|| waiting_in(&names, cause.map(String::as_str))))
}

/// Moves the file `rescued` into Secrets, and returns the error to report in place of `failure`. The
/// Secrets have no owner, so that they outlast the resource.
pub(super) async fn keep(
    cluster: &Cluster,
    source: &Source,
    rescued: &Path,
    failure: &Error,
) -> Error {
    let cause = cause_of(failure).map(|cause| {
        let masked = source.reporter.secrets.clean(&cause);
        format!("{masked:.MAX_CAUSE_CHARACTERS$}")
    });
    let mut annotations = BTreeMap::from([(FORMAT.0.to_owned(), FORMAT.1.to_owned())]);
    annotations.extend(cause.clone().map(|cause| (CAUSE.to_owned(), cause)));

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
                labels: Some(labels(&source.name)?),
                annotations: Some(annotations.clone()),
                ..ObjectMeta::default()
            };
            let secret =
                Secret::with_data(metadata, Data::from([(KEY.to_owned(), chunk.to_vec())]));
            put_patiently(cluster, source, &secret).await?;
        }
        disk::remove(rescued).map(|()| names)
    };

    match keeping.await {
        Ok(names) => waiting_in(&names, cause.as_deref()),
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

fn labels(name: &str) -> Result<BTreeMap<String, String>> {
    Ok([(LABEL.to_owned(), cluster::label(name)?)].into())
}

/// What the backend said to the CLI. Its other errors may quote the state.
fn cause_of(failure: &Error) -> Option<String> {
    each_error(failure.cli_errors()?).iter().find_map(|error| {
        let cause = error
            .trim()
            .strip_prefix("Error: Failed to save state")?
            .trim();
        let cause = cause.strip_prefix("Error saving state:").unwrap_or(cause);
        Some(cause.trim().to_owned())
    })
}

fn waiting_in(names: &[String], cause: Option<&str>) -> Error {
    let said = cause.unwrap_or_default().to_lowercase();
    let remedy = REMEDIES
        .iter()
        .find(|(words, _)| words.iter().any(|word| said.contains(word)))
        .map_or("see that the backend takes writes", |(_, remedy)| remedy);
    let cause = cause.map(|cause| format!("\nthe backend refused it: {cause}"));
    Error::invalid(format!(
        "state that never reached the backend is in the Secrets {}{}",
        names.join(", "),
        cause.unwrap_or_default()
    ))
    .with_help(format!(
        "{remedy}; then join their `{KEY}` in that order, unzip it, `state push` it, and delete them"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advice_fits_the_cause() {
        for (cause, advice) in [
            (
                r#"Secret "tfstate-default-a" is invalid: data: Too long: may not be more than 1048576 bytes"#,
                "give the resource another",
            ),
            (
                r#"secrets "a" is forbidden: exceeded quota: objects"#,
                "raise its quota",
            ),
            (
                "PutObject, StatusCode: 403, api error AccessDenied",
                "valid credentials",
            ),
            ("dial tcp 10.0.0.1:443: connection refused", "takes writes"),
        ] {
            let error = waiting_in(&["a".to_owned()], Some(cause));
            assert!(error.help().unwrap().contains(advice), "{cause}");
        }
    }
}
