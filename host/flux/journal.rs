//! Keeps the journal of applies in a Secret, since a pod's disk goes with the pod. The Secret has
//! no owner, so that it outlasts the resource.

use flate2::read::GzDecoder;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;

use super::chunks::gzip;
use super::cluster::{self, Cluster, Data, Object};
use super::source::Source;
use crate::os::disk;
use crate::report::Result;
use crate::run::{Draft, Journal};
use crate::{Error, ErrorKind, Run};

const KEY: &str = "journal.jsonl.gz";

/// Reviews and applies `draft`, with what it creates on record in the cluster.
pub(super) async fn apply(
    cluster: &Cluster,
    source: &Source,
    run: &Run,
    draft: Draft,
) -> Result<()> {
    let name = format!("tfbox-journal-{}", cluster::label(&source.name)?);
    let path = run.journal_path();
    let unreadable = |cause| Error::system(&format!("read the Secret {name}"), cause);
    match cluster
        .find::<Secret>(&source.namespace, &name)
        .await?
        .and_then(|mut secret| secret.take_data().remove(KEY))
    {
        Some(zipped) => {
            let journal = disk::read_at_most(GzDecoder::new(&*zipped), disk::MAX_TEXT_BYTES);
            disk::save_private(&path, &journal.map_err(unreadable)?)?;
        }
        None => Journal::discard(&path)?,
    }

    let journal = run
        .journal_for(&draft)
        .map_err(|error| match error.kind().clone() {
            ErrorKind::MayExist { record } if record == path => {
                let file = disk::relative(&source.dir, &path);
                let secret = format!("the Secret {name}");
                let help = format!("import or delete each that exists, then delete {secret}");
                error
                    .reword(ErrorKind::MayExist { record }, |text| {
                        text.replace(&file, &secret)
                    })
                    .with_help(help)
            }
            _ => error,
        });

    let applied = match journal {
        Ok(journal) => apply_on_record(cluster, source, &name, run, draft, journal).await,
        Err(error) => Err(error),
    };
    Journal::discard(&path)?;
    applied
}

async fn apply_on_record(
    cluster: &Cluster,
    source: &Source,
    name: &str,
    run: &Run,
    draft: Draft,
    journal: Journal,
) -> Result<()> {
    store(cluster, source, name, journal.to_bytes()).await?;
    let applied = run.review_and_apply(draft).await;

    // If this fails, the earlier journal stays in the Secret, and that only says that more may
    // exist.
    let remaining = std::fs::read(run.journal_path()).ok();
    if let Err(error) = store(cluster, source, name, remaining).await {
        source.reporter.warn(
            format!("the Secret {name} is out of date"),
            error.to_string(),
        );
    }
    applied
}

/// Writes the journal to the Secret `name`, or deletes that Secret if there is no journal.
async fn store(
    cluster: &Cluster,
    source: &Source,
    name: &str,
    journal: Option<Vec<u8>>,
) -> Result<()> {
    let namespace = &source.namespace;
    let is_ours = |secret: &Secret| {
        secret
            .data
            .as_ref()
            .is_some_and(|data| data.contains_key(KEY))
    };

    match (cluster.find::<Secret>(namespace, name).await?, journal) {
        (existing, Some(journal)) => {
            let new = || ObjectMeta {
                name: Some(name.to_owned()),
                ..ObjectMeta::default()
            };
            if existing.as_ref().is_some_and(|secret| !is_ours(secret)) {
                return Err(Error::invalid(format!(
                    "the Secret `{name}` belongs to something else, so it was left alone"
                )));
            }
            let metadata = existing.map_or_else(new, |secret| secret.metadata);
            cluster
                .put(
                    namespace,
                    &Secret::with_data(metadata, Data::from([(KEY.to_owned(), gzip(&journal))])),
                )
                .await
        }
        (Some(existing), None) if is_ours(&existing) => cluster.delete(namespace, &existing).await,
        (_, None) => Ok(()),
    }
}
