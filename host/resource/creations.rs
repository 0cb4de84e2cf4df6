//! The creations that were begun, and whose end is not on record. Each is a file, which is on the
//! disk before the provider is called: a service may carry out a request that nobody waits for any
//! more.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::record::{VERSION, file_name};
use crate::os::{INTENTS, disk, files_in};
use crate::report::{Result, suggest};
use crate::{Error, ErrorKind};

const REMEDY: &str =
    "give each that exists its import id, or delete it; then delete that directory";

/// The directory of creations whose outcome is not on record.
pub(super) struct PendingCreations {
    dir: PathBuf,
    /// The creations that earlier runs began, and for which there is no record.
    unresolved: Vec<Creation>,
}

#[derive(Serialize, Deserialize)]
struct Creation {
    version: u32,
    id: String,
    r#type: String,
}

impl PendingCreations {
    /// Reads the pending creations. One whose resource has a record in `state_dir` is removed,
    /// since the record can only have been written later.
    pub fn open(state_dir: &Path) -> Result<Self> {
        let dir = state_dir.join(INTENTS);
        let mut unresolved = Vec::new();
        for path in files_in(&dir) {
            let bytes = disk::read(&path, disk::MAX_TEXT_BYTES)
                .map_err(|cause| Error::file("read", &path, cause))?;
            let creation: Creation = disk::parse_versioned(&path, &bytes, VERSION, REMEDY)?;
            if state_dir.join(file_name(&creation.id)).exists() {
                disk::remove(&path)?;
            } else {
                unresolved.push(creation);
            }
        }
        Ok(Self { dir, unresolved })
    }

    /// Returns an error that names the resources that may exist, leaving out each id that
    /// `is_settled`.
    pub fn doubt(&self, is_settled: impl Fn(&str) -> bool) -> Option<Error> {
        let ids: Vec<_> = self
            .unresolved
            .iter()
            .map(|creation| &*creation.id)
            .filter(|id| !is_settled(id))
            .collect();
        if ids.is_empty() {
            return None;
        }

        let message = format!(
            "an apply was cut short, so {} may exist outside the state, as {} says",
            suggest::some_of(&ids),
            self.dir.display()
        );
        let kind = ErrorKind::MayExist {
            record: self.dir.clone(),
        };
        Some(Error::new(kind, message).with_help(REMEDY))
    }

    /// The ids of the resources of this type that may exist.
    pub fn of_type<'a>(&'a self, r#type: &'a str) -> impl Iterator<Item = &'a str> {
        self.unresolved
            .iter()
            .filter(move |creation| creation.r#type == r#type)
            .map(|creation| &*creation.id)
    }

    /// Notes that a creation begins. The note is on the disk when this returns.
    pub async fn record(&self, entry: &Entry) -> Result<()> {
        let creation = Creation {
            version: VERSION,
            id: entry.id.clone(),
            r#type: entry.r#type.clone(),
        };
        let path = self.dir.join(file_name(&entry.id));
        let text = serde_json::to_vec(&creation).expect("every key is a string");
        disk::off_executor(move || disk::save_private(&path, &text)).await?
    }

    /// Removes the note for a resource that now has a record, or is known not to have been made.
    pub fn resolve(&self, id: &str) -> Result<()> {
        disk::remove(&self.dir.join(file_name(id)))
    }
}
