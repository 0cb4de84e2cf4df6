//! What is known of a stack's resources: a file for each, so that saving one costs the same however
//! many there are.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use crate::error::Result;
use crate::lock::Lock;
use crate::provider::{StoredObject, Value};
use crate::{Error, ErrorKind, Json, disk};

pub(super) const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 30;

/// Tells a state that holds nothing from one that was lost.
const MARKER: &str = "begun";

pub(super) struct State {
    dir: PathBuf,
    /// Whether anything was ever applied with it.
    pub is_begun: bool,
    _lock: Lock,
}

/// It holds secrets in the clear.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub version: u32,
    pub id: String,
    /// The name of the spec that listed it last.
    pub spec: String,
    /// The ids of what must outlast it.
    pub needs: Vec<String>,
    /// As they were written, so with the names of secrets. They say how to delete it.
    pub extensions: Json,
    /// The same of the spec's `context`, less its credentials.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub context: BTreeMap<String, String>,
    pub object: StoredObject,
    /// The values in `object` that hold a secret, though its schema does not say so.
    pub secrets: Vec<Json>,
}

impl Record {
    /// As it was listed, less its attributes.
    pub fn entry(&self) -> Result<Entry> {
        Ok(Entry::of(&self.id, &Value::from_json(&self.extensions)?)?)
    }

    /// The error never quotes it.
    fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let bytes =
            disk::read(path, MAX_BYTES).map_err(|cause| Error::file("read", path, cause))?;
        let damaged = |cause: serde_json::Error| {
            Error::invalid(format!(
                "{} is damaged at line {}, column {}",
                path.display(),
                cause.line(),
                cause.column()
            ))
            .with_hint("restore it; or remove it, and import its resource again")
        };
        let Versioned { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if version != VERSION {
            return Err(Error::invalid(format!(
                "{} has format {version}, and this tfbox reads {VERSION}",
                path.display()
            ))
            .with_hint("upgrade tfbox"));
        }
        serde_json::from_slice(&bytes).map_err(damaged)
    }
}

impl State {
    /// Locks it, and reads all of its records, in the order of their ids.
    pub fn open(dir: PathBuf) -> Result<(Self, Vec<Record>)> {
        disk::create_private_dir(&dir).map_err(|cause| Error::file("create", &dir, cause))?;
        let state = Self { _lock: Lock::take(&dir)?, is_begun: dir.join(MARKER).exists(), dir };
        let (mut records, unreadable) =
            (Vec::new(), |cause| Error::file("read", &state.dir, cause));
        for file in state.dir.read_dir().map_err(unreadable)? {
            let path = file.map_err(unreadable)?.path();
            if path.extension().is_some_and(|it| it == "json") {
                let record = Record::read(&path)?;
                let wanted = state.path_of(&record.id);
                if path != wanted {
                    return Err(Error::invalid(format!(
                        "{} should be {}",
                        path.display(),
                        wanted.display()
                    ))
                    .with_hint("rename it, or remove it if it is a copy"));
                }
                records.push(record);
            }
        }
        records.sort_by(|one, other| one.id.cmp(&other.id));
        Ok((Self { is_begun: state.is_begun || !records.is_empty(), ..state }, records))
    }

    /// Comes before any change, and shows that the state can be written.
    pub async fn begin(&self) -> Result<()> {
        let path = self.dir.join(MARKER);
        let write = move || {
            // The directory itself may be new.
            let above = path.ancestors().skip(2).take(2);
            let synced =
                |()| above.into_iter().try_for_each(|it| std::fs::File::open(it)?.sync_all());
            disk::write_private(&path, b"")
                .and_then(synced)
                .map_err(|cause| Error::file("write", &path, cause))
        };
        disk::off_executor(write).await?
    }

    /// It is on the disk when this returns. If it cannot be, it goes to the temporary directory.
    pub async fn save(&self, record: Record) -> Result<()> {
        let path = self.path_of(&record.id);
        disk::off_executor(move || {
            let text = serde_json::to_vec_pretty(&record).expect("every key is a string");
            disk::write_private(&path, &text)
                .map_err(|cause| rescue(&text, Error::file("write", &path, cause)))
        })
        .await?
    }

    pub async fn remove(&self, id: &str) -> Result<()> {
        let (dir, path) = (self.dir.clone(), self.path_of(id));
        disk::off_executor(move || {
            disk::remove(&path)?;
            std::fs::File::open(&dir)
                .and_then(|it| it.sync_all())
                .map_err(|cause| Error::file("write to", &dir, cause))
        })
        .await?
    }

    /// The digest keeps apart ids that differ only in case, or in what a file's name cannot have.
    fn path_of(&self, id: &str) -> PathBuf {
        let name = id
            .rsplit(':')
            .next()
            .unwrap_or(id)
            .chars()
            .filter(|it| it.is_ascii_alphanumeric() || *it == '_');
        self.dir.join(format!(
            "{}-{}.json",
            String::from_iter(name.take(60)),
            &disk::digest(id.as_bytes())[..32]
        ))
    }
}

fn rescue(text: &[u8], error: Error) -> Error {
    let keep = || {
        let mut file =
            tempfile::Builder::new().prefix("tfbox-resource-").suffix(".json").tempfile()?;
        file.write_all(text).and_then(|()| file.as_file().sync_all())?;
        Ok::<_, std::io::Error>(file.keep()?.1)
    };
    let Ok(rescued) = keep() else {
        return error.with_hint("it has changed all the same; import it again");
    };
    // Of several errors, only the first one's help is shown.
    let remedy = format!("move {} there before the next run", rescued.display());
    error.reword(ErrorKind::StateNotSaved { rescued }, |cause| format!("{cause}; {remedy}"))
}
