//! The file in which the state keeps one resource.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use crate::os::disk;
use crate::provider::{StoredObject, Value};
use crate::report::Result;
use crate::{Error, Json};

pub(super) const VERSION: u32 = 1;
pub(super) const MAX_BYTES: u64 = 1 << 30;

/// All that is stored of one resource. It holds secrets in the clear.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub version: u32,
    pub id: String,
    /// The name of the spec that listed it last.
    pub spec: String,
    /// The ids of the resources that must outlast this one.
    pub needs: Vec<String>,
    /// The extensions as written, so with the names of secrets. They say how to delete the object.
    pub extensions: Json,
    /// The spec's `context` as written, without its credentials.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub context: BTreeMap<String, String>,
    pub object: StoredObject,
    /// The values in `object` that hold a secret, though its schema does not say so.
    pub secrets: Vec<Json>,
}

impl Record {
    /// The entry as it was listed, without its attributes.
    pub fn entry(&self) -> Result<Entry> {
        Ok(Entry::from_extensions(
            &self.id,
            &Value::from_json(&self.extensions)?,
        )?)
    }

    /// Reads a record. An error never quotes the content, which may hold secrets.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes =
            disk::read(path, MAX_BYTES).map_err(|cause| Error::file("read", path, cause))?;
        disk::parse_versioned(
            path,
            &bytes,
            VERSION,
            "restore it; or remove it, and import its resource again",
        )
    }
}

/// The name of the file for the resource `id`. The digest keeps apart ids that differ only in case,
/// or in characters that a file's name cannot have.
pub(super) fn file_name(id: &str) -> String {
    let name = id.rsplit(':').next().unwrap_or(id);
    let plain: String = name
        .chars()
        .filter(|character| character.is_ascii_alphanumeric() || *character == '_')
        .take(60)
        .collect();
    format!("{plain}-{}.json", &disk::digest(id.as_bytes())[..32])
}
