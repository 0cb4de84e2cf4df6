//! The layout of one stored plan, which upstream's runner, `tfctl` and the branch planner read too.

use std::collections::BTreeMap;
use std::io::Write;

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::ObjectMeta;

use super::cluster::{self, Cluster, Data, Object, Owner};
use super::version::Version;
use crate::Error;
use crate::os::disk;
use crate::report::Result;

/// The most that Kubernetes keeps in one object.
pub(super) const CHUNK_BYTES: usize = 1 << 20;
pub(super) const MAX_PLAN_BYTES: u64 = 512 << 20;

const KEY: &str = "tfplan";
const ID: &str = "savedPlan";
const NAME_LABEL: &str = "infra.contrib.fluxcd.io/plan-name";
const WORKSPACE_LABEL: &str = "infra.contrib.fluxcd.io/plan-workspace";
const FULL_NAME: &str = "infra.contrib.fluxcd.io/plan-full-name";
const FULL_WORKSPACE: &str = "infra.contrib.fluxcd.io/plan-full-workspace";
const CHUNK: &str = "infra.contrib.fluxcd.io/plan-chunk";
const HASH: &str = "infra.contrib.fluxcd.io/plan-hash";

/// Where one copy of a resource's plan is kept.
pub(super) struct Slot<'a> {
    pub cluster: &'a Cluster,
    pub owner: Owner<'a>,
    pub workspace: &'a str,
    /// Follows the owner's name.
    pub suffix: &'a str,
}

impl Slot<'_> {
    pub fn base_name(&self) -> String {
        format!("tfplan-{}-{}", self.workspace, self.name())
    }

    /// The objects that hold it, by their labels or else by the base name.
    pub async fn find<K: Object>(&self) -> Result<Vec<K>> {
        let (cluster, namespace) = (self.cluster, self.owner.namespace);
        let mut found = match self.owner.version {
            Version::V0_9 => Vec::new(),
            Version::V0_16 => cluster.list(namespace, &self.labels()?).await?,
        };
        found.retain(|it| self.holds(it));
        if found.is_empty() {
            found.extend(
                cluster
                    .find(namespace, &self.base_name())
                    .await?
                    .filter(|it| self.holds(it)),
            );
        }
        Ok(found)
    }

    /// Each object is replaced in one step, and only once all their names are known to be free.
    /// A reader who finds the chunks of two plans is stopped by gzip's checksum.
    pub async fn save<K: Object>(&self, uid: &str, id: &str, content: &[u8]) -> Result<()> {
        let (cluster, namespace) = (self.cluster, self.owner.namespace);
        let mut old: BTreeMap<_, K> = self
            .find()
            .await?
            .into_iter()
            .map(|it: K| (it.name_any(), it))
            .collect();
        let mut objects = self.lay_out::<K>(uid, id, content)?;
        for object in &mut objects {
            let existing = match old.remove(&object.name_any()) {
                None => cluster.find::<K>(namespace, &object.name_any()).await?,
                known => known,
            };
            if let Some(other) = existing.as_ref().filter(|&it| !self.holds(it)) {
                return Err(self.owner.refuse(other));
            }
            object.meta_mut().resource_version = existing.and_then(|it| it.resource_version());
        }
        for object in &objects {
            cluster.put(namespace, object).await?;
        }
        for object in old.values() {
            cluster.delete(namespace, object).await?;
        }
        Ok(())
    }

    /// Returns the plan that the Secrets from [`find`](Self::find) hold.
    pub fn join(&self, secrets: Vec<Secret>) -> Result<Vec<u8>> {
        let damaged = |name: &str, why: &str| {
            Error::invalid(format!("the plan in `{name}` is damaged: {why}"))
        };
        let (mut chunks, mut whole_hash) = (BTreeMap::new(), None);
        for mut secret in secrets {
            let name = secret.name_any();
            let data = secret
                .take_data()
                .remove(KEY)
                .ok_or_else(|| damaged(&name, "it has no `tfplan`"))?;
            let note = |key| secret.annotations().get(key).filter(|it| !it.is_empty());
            match (note(CHUNK), note(HASH)) {
                (None, hash) => whole_hash = hash.cloned(),
                (Some(_), Some(hash)) if *hash != disk::digest(&data) => {
                    return Err(damaged(&name, "it does not match its hash"));
                }
                (Some(_), _) => {}
            }
            let index = note(CHUNK).map_or(Ok(0), |it| it.parse::<usize>());
            let index = index.map_err(|_| damaged(&name, "its index is no number"))?;
            if chunks.insert(index, data).is_some() {
                return Err(damaged(&name, "another chunk has its index"));
            }
        }
        if let Some(gap) = (0..chunks.len()).find(|index| !chunks.contains_key(index)) {
            return Err(Error::invalid(format!(
                "missing chunk {gap} for terraform {}",
                self.owner.name
            )));
        }
        let (name, joined) = (
            self.base_name(),
            chunks.into_values().collect::<Vec<_>>().concat(),
        );
        let plan = disk::read_at_most(MultiGzDecoder::new(&joined[..]), MAX_PLAN_BYTES);
        let plan = plan.map_err(|cause| damaged(&name, &cause.to_string()))?;
        if whole_hash.is_some_and(|hash| hash != disk::digest(&plan)) {
            return Err(damaged(&name, "it does not match its hash"));
        }
        Ok(plan)
    }

    fn lay_out<K: Object>(&self, uid: &str, id: &str, content: &[u8]) -> Result<Vec<K>> {
        let is_secret = K::kind(&()) == "Secret";
        let payload = if is_secret {
            gzip(content)
        } else {
            content.to_vec()
        };
        let is_labelled = self.owner.version == Version::V0_16;
        let chunks = if is_labelled {
            cut(&payload, !is_secret)
        } else {
            vec![&payload[..]]
        };
        let labels = is_labelled.then(|| self.labels()).transpose()?;
        let object = |(index, chunk): (usize, &&[u8])| {
            let (mut name, mut notes) = (self.base_name(), vec![(ID, id.to_owned())]);
            notes.extend(is_secret.then(|| ("encoding", "gzip".to_owned())));
            if is_labelled {
                notes.extend([
                    (FULL_NAME, self.name()),
                    (FULL_WORKSPACE, self.workspace.to_owned()),
                ]);
                notes.push((
                    HASH,
                    disk::digest(if chunks.len() > 1 { chunk } else { content }),
                ));
            }
            if chunks.len() > 1 {
                name = format!("{name}-{index}");
                notes.push((CHUNK, index.to_string()));
            }
            let metadata = ObjectMeta {
                name: Some(name),
                labels: labels.clone(),
                annotations: Some(
                    notes
                        .into_iter()
                        .map(|(key, it)| (key.to_owned(), it))
                        .collect(),
                ),
                owner_references: Some(vec![self.owner.reference(uid)]),
                ..ObjectMeta::default()
            };
            K::holding(metadata, Data::from([(KEY.to_owned(), chunk.to_vec())]))
        };
        Ok(chunks.iter().enumerate().map(object).collect())
    }

    /// Names collide, as do the first chunk of `app` and the plan of `app-0`.
    fn holds(&self, object: &impl Object) -> bool {
        let agrees = |key, ours: &str| object.annotations().get(key).is_none_or(|it| it == ours);
        self.owner.owns(object)
            && agrees(FULL_NAME, &self.name())
            && agrees(FULL_WORKSPACE, self.workspace)
    }

    fn name(&self) -> String {
        format!("{}{}", self.owner.name, self.suffix)
    }

    fn labels(&self) -> Result<BTreeMap<String, String>> {
        Ok(BTreeMap::from([
            (NAME_LABEL.to_owned(), cluster::label(&self.name())?),
            (WORKSPACE_LABEL.to_owned(), cluster::label(self.workspace)?),
        ]))
    }
}

pub(super) fn id_of(secret: &Secret) -> &str {
    secret.annotations().get(ID).map_or("", String::as_str)
}

pub(super) fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder
        .write_all(content)
        .and_then(|()| encoder.finish())
        .expect("a vector takes any bytes")
}

/// A text is cut between its characters.
fn cut(mut rest: &[u8], is_text: bool) -> Vec<&[u8]> {
    let mut chunks = Vec::new();
    while rest.len() > CHUNK_BYTES {
        let begins_character = |&end: &usize| !is_text || rest[end] & 0xc0 != 0x80;
        let end = (CHUNK_BYTES - 3..=CHUNK_BYTES)
            .rfind(begins_character)
            .unwrap_or(CHUNK_BYTES);
        chunks.extend(rest.split_off(..end));
    }
    chunks.push(rest);
    chunks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_is_cut_short_of_the_limit() {
        let text = format!("{}é", "a".repeat(CHUNK_BYTES - 1));
        let sizes = |bytes, is_text| Vec::from_iter(cut(bytes, is_text).iter().map(|it| it.len()));
        assert_eq!(sizes(text.as_bytes(), true), [CHUNK_BYTES - 1, 2]);
        assert_eq!(sizes(text.as_bytes(), false), [CHUNK_BYTES, 1]);
        assert_eq!(sizes(&text.as_bytes()[1..], true), [CHUNK_BYTES]);
    }
}
