//! Which values of a Secret are secrets. Outputs can reach another resource only through a Secret, so
//! the runner that writes one notes on it which of them were not sensitive.

use std::collections::BTreeSet;

use kube::api::ObjectMeta;

use super::cluster::{Data, Object, Owner};
use super::credentials;
use crate::os::disk;

/// A key with this suffix holds the Terraform type of the key without it.
pub(super) const TYPE_SUFFIX: &str = "__type";

/// This annotation lists `KEY=DIGEST` for each output that was not sensitive. Upstream's runner
/// replaces the data and leaves the annotation, so an entry holds only for the value with that digest.
const PLAIN_OUTPUTS: &str = "tfbox/plain-outputs";

/// Kubernetes allows 256 KiB for all of an object's annotations.
const MAX_ANNOTATION_BYTES: usize = 128 << 10;

/// The data of a Secret or a ConfigMap.
#[derive(Default)]
pub(super) struct Stored {
    pub data: Data,
    secret_keys: BTreeSet<String>,
}

impl Stored {
    pub fn new<K: Object>(mut object: K) -> Self {
        let data = object.take_data();
        let annotation = object.meta().annotations.as_ref();
        let annotation = annotation.and_then(|annotations| annotations.get(PLAIN_OUTPUTS));
        let vouched: BTreeSet<_> = annotation.iter().flat_map(|list| list.split(',')).collect();

        // An output's own resource has said whether it is sensitive, so its name does not count.
        let mut owners = object.meta().owner_references.iter().flatten();
        let has_outputs = annotation.is_some() || owners.any(|owner| owner.kind == Owner::KIND);
        let is_plain = |key: &str, value: &[u8]| {
            if has_outputs {
                value.is_empty() || vouched.contains(&*entry(key, value))
            } else {
                credentials::is_plain_setting(key, &String::from_utf8_lossy(value))
            }
        };
        let is_secret =
            |&(key, value): &(&str, &[u8])| K::kind(&()) == "Secret" && !is_plain(key, value);
        let secret_keys = values(&data)
            .filter(is_secret)
            .map(|(key, _)| key.to_owned());
        Self {
            secret_keys: secret_keys.collect(),
            data,
        }
    }

    pub fn is_secret(&self, key: &str) -> bool {
        self.secret_keys.contains(key)
    }
}

/// Each key and value, less those that only give the type of another.
pub(super) fn values(data: &Data) -> impl Iterator<Item = (&str, &[u8])> {
    let is_type = |key: &str| {
        key.strip_suffix(TYPE_SUFFIX)
            .is_some_and(|typed| data.contains_key(typed))
    };
    data.iter()
        .map(|(key, value)| (&**key, &**value))
        .filter(move |(key, _)| !is_type(key))
}

/// The annotation's text for these keys of `data`. Keys that do not fit stay secrets.
pub(super) fn vouch_for(keys: &[&str], data: &Data) -> String {
    let mut room = MAX_ANNOTATION_BYTES;
    let entries = keys.iter().map(|&key| entry(key, &data[key]));
    let fitting = entries.map_while(|entry| {
        room = room.checked_sub(entry.len() + 1)?;
        Some(entry)
    });
    fitting.collect::<Vec<_>>().join(",")
}

/// Sets the annotation to the text from [`vouch_for`]. An empty one is needed only to say that a
/// Secret with no owner holds outputs.
pub(super) fn set_plain_keys(metadata: &mut ObjectMeta, vouched: String) {
    if !vouched.is_empty() || metadata.owner_references.is_none() {
        let annotations = metadata.annotations.get_or_insert_default();
        annotations.insert(PLAIN_OUTPUTS.to_owned(), vouched);
    } else if let Some(annotations) = &mut metadata.annotations {
        annotations.remove(PLAIN_OUTPUTS);
    }
}

fn entry(key: &str, value: &[u8]) -> String {
    format!("{key}={:.16}", disk::digest(value))
}
