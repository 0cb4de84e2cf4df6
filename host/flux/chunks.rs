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

/// What upstream's runner stores for a resource whose plans have no file.
pub(super) const DUMMY: &[u8] = b"dummy plan";

const KEY: &str = "tfplan";
const ID: &str = "savedPlan";
const NAME_LABEL: &str = "infra.contrib.fluxcd.io/plan-name";
const WORKSPACE_LABEL: &str = "infra.contrib.fluxcd.io/plan-workspace";
const FULL_NAME: &str = "infra.contrib.fluxcd.io/plan-full-name";
const FULL_WORKSPACE: &str = "infra.contrib.fluxcd.io/plan-full-workspace";
const CHUNK: &str = "infra.contrib.fluxcd.io/plan-chunk";
const HASH: &str = "infra.contrib.fluxcd.io/plan-hash";

/// The copies that are kept of a plan.
#[derive(Clone, Copy)]
pub(super) enum PlanCopy {
    /// The CLI's file, in Secrets. For a resource whose plans have no file it is a dummy.
    Binary,
    /// The CLI's file where `Binary` is a dummy, in Secrets.
    ForApproval,
    /// What `show` prints, in ConfigMaps.
    Text,
    /// What `show -json` prints, in Secrets.
    Json,
}

/// Where one copy of a resource's plan is kept.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub cluster: &'a Cluster,
    pub owner: Owner<'a>,
    pub workspace: &'a str,
    pub copy: PlanCopy,
}

impl Slot<'_> {
    /// The slot of another copy of the same plan.
    pub fn of(self, copy: PlanCopy) -> Self {
        Self { copy, ..self }
    }

    pub fn base_name(&self) -> String {
        format!("tfplan-{}-{}", self.workspace, self.name())
    }

    /// Whether the plan `id` of this resource is stored for another workspace.
    pub async fn is_stored_elsewhere(&self, id: &str) -> Result<bool> {
        let mut labels = self.labels()?;
        labels.remove(WORKSPACE_LABEL);
        let all = self.cluster.list::<Secret>(self.owner.namespace, &labels);
        let is_elsewhere = |secret: &Secret| !self.holds(secret) && self.owner.may_write(secret);
        Ok(all
            .await?
            .iter()
            .any(|secret| id_of(secret) == id && is_elsewhere(secret)))
    }

    pub async fn clear<K: Object>(&self) -> Result<()> {
        for object in self.find::<K>().await? {
            self.cluster.delete(self.owner.namespace, &object).await?;
        }
        Ok(())
    }

    /// Finds the objects that hold the plan, by their labels or else by the base name.
    pub async fn find<K: Object>(&self) -> Result<Vec<K>> {
        let cluster = self.cluster;
        let namespace = self.owner.namespace;
        let mut objects = match self.owner.version {
            Version::V0_9 => Vec::new(),
            Version::V0_13 | Version::V0_16 => cluster.list(namespace, &self.labels()?).await?,
        };
        objects.retain(|object| self.holds(object));

        if objects.is_empty() {
            objects.extend(
                cluster
                    .find(namespace, &self.base_name())
                    .await?
                    .filter(|object| self.holds(object)),
            );
        }
        Ok(objects)
    }

    /// Stores a plan in place of the old one. Each object is replaced in one step, and only once
    /// all their names are known to be free. A reader who finds the chunks of two plans is stopped
    /// by gzip's checksum.
    pub async fn save<K: Object>(&self, uid: &str, id: &str, content: &[u8]) -> Result<()> {
        let cluster = self.cluster;
        let namespace = self.owner.namespace;
        let mut old: BTreeMap<_, K> = self
            .find()
            .await?
            .into_iter()
            .map(|object: K| (object.name_any(), object))
            .collect();

        let mut objects = self.lay_out::<K>(uid, id, content)?;
        for object in &mut objects {
            let existing = match old.remove(&object.name_any()) {
                None => cluster.find::<K>(namespace, &object.name_any()).await?,
                Some(object) => Some(object),
            };
            if let Some(other) = existing.as_ref().filter(|&object| !self.holds(object)) {
                return Err(self.owner.refuse(other));
            }
            object.meta_mut().resource_version =
                existing.and_then(|object| object.resource_version());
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

        let mut chunks = BTreeMap::new();
        let mut whole_hash = None;
        for mut secret in secrets {
            let name = secret.name_any();
            let data = secret
                .take_data()
                .remove(KEY)
                .ok_or_else(|| damaged(&name, "it has no `tfplan`"))?;

            let annotation = |key| {
                secret
                    .annotations()
                    .get(key)
                    .filter(|value| !value.is_empty())
            };
            match (annotation(CHUNK), annotation(HASH)) {
                (None, hash) => whole_hash = hash.cloned(),
                (Some(_), Some(hash)) if *hash != disk::digest(&data) => {
                    return Err(damaged(&name, "it does not match its hash"));
                }
                (Some(_), _) => {}
            }

            let index = annotation(CHUNK).map_or(Ok(0), |index| index.parse::<usize>());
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

        let name = self.base_name();
        let joined = chunks.into_values().collect::<Vec<_>>().concat();
        let plan = disk::read_at_most(MultiGzDecoder::new(&joined[..]), MAX_PLAN_BYTES);
        let plan = plan.map_err(|cause| damaged(&name, &cause.to_string()))?;
        if whole_hash.is_some_and(|hash| hash != disk::digest(&plan)) {
            return Err(damaged(&name, "it does not match its hash"));
        }
        Ok(plan)
    }

    /// Returns the objects that hold `content`. Controller 0.9 knows neither labels nor chunks.
    fn lay_out<K: Object>(&self, uid: &str, id: &str, content: &[u8]) -> Result<Vec<K>> {
        let is_secret = K::kind(&()) == "Secret";
        let payload = if is_secret {
            gzip(content)
        } else {
            content.to_vec()
        };

        let is_labelled = self.owner.version != Version::V0_9;
        let chunks = if is_labelled {
            cut(&payload, !is_secret)
        } else {
            vec![&payload[..]]
        };
        let labels = if is_labelled {
            Some(self.labels()?)
        } else {
            None
        };

        let object = |(index, chunk): (usize, &&[u8])| {
            let mut name = self.base_name();
            let mut annotations = vec![(ID, id.to_owned())];
            if is_secret {
                annotations.push(("encoding", "gzip".to_owned()));
            }
            if is_labelled {
                annotations.extend([
                    (FULL_NAME, self.name()),
                    (FULL_WORKSPACE, self.workspace.to_owned()),
                ]);
                annotations.push((
                    HASH,
                    disk::digest(if chunks.len() > 1 { chunk } else { content }),
                ));
            }
            if chunks.len() > 1 {
                name = format!("{name}-{index}");
                annotations.push((CHUNK, index.to_string()));
            }

            let metadata = ObjectMeta {
                name: Some(name),
                labels: labels.clone(),
                annotations: Some(
                    annotations
                        .into_iter()
                        .map(|(key, value)| (key.to_owned(), value))
                        .collect(),
                ),
                owner_references: Some(vec![self.owner.reference(uid)]),
                ..ObjectMeta::default()
            };
            K::with_data(metadata, Data::from([(KEY.to_owned(), chunk.to_vec())]))
        };
        Ok(chunks.iter().enumerate().map(object).collect())
    }

    /// Whether `object` holds a part of this slot's plan. Its name alone cannot tell: the first
    /// chunk of `app` has the same name as the plan of `app-0`.
    fn holds(&self, object: &impl Object) -> bool {
        let agrees = |key, ours: &str| {
            object
                .annotations()
                .get(key)
                .is_none_or(|value| value == ours)
        };
        self.owner.may_write(object)
            && agrees(FULL_NAME, &self.name())
            && agrees(FULL_WORKSPACE, self.workspace)
    }

    fn name(&self) -> String {
        let suffix = match self.copy {
            PlanCopy::Binary | PlanCopy::Text => "",
            PlanCopy::ForApproval => ".tfbox",
            PlanCopy::Json => ".json",
        };
        format!("{}{suffix}", self.owner.name)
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

/// Cuts bytes into chunks that each fit in an object. A text is cut between its characters.
fn cut(mut rest: &[u8], is_text: bool) -> Vec<&[u8]> {
    let mut chunks = Vec::new();
    while rest.len() > CHUNK_BYTES {
        let begins_character = |&end: &usize| !is_text || rest[end] & 0xc0 != 0x80;
        let end = (CHUNK_BYTES - 3..=CHUNK_BYTES)
            .rfind(begins_character)
            .unwrap_or(CHUNK_BYTES);
        let (chunk, after) = rest.split_at(end);
        chunks.push(chunk);
        rest = after;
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
        let sizes = |bytes, is_text| -> Vec<_> {
            cut(bytes, is_text)
                .iter()
                .map(|chunk| chunk.len())
                .collect()
        };
        assert_eq!(sizes(text.as_bytes(), true), [CHUNK_BYTES - 1, 2]);
        assert_eq!(sizes(text.as_bytes(), false), [CHUNK_BYTES, 1]);
        assert_eq!(sizes(&text.as_bytes()[1..], true), [CHUNK_BYTES]);
    }
}
