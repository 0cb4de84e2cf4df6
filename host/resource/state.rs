//! What is known of a stack's resources: a file for each, so that saving one costs the same however
//! many there are.

use std::path::{Path, PathBuf};

use super::intents::Intents;
use super::record::{MAX_BYTES, Record, file_name};
use super::whereabouts;
use crate::os::lock::Lock;
use crate::os::{RESCUED_RESOURCES, RecordDirs, disk};
use crate::report::Result;
use crate::{Error, ErrorKind, Stack};

/// Tells a state that holds nothing from one that was lost.
const MARKER: &str = "begun";

pub(super) struct State {
    dir: PathBuf,
    records: RecordDirs,
    pub intents: Intents,
    /// Whether anything was ever applied with it.
    pub is_begun: bool,
    _lock: Lock,
}

impl State {
    /// Locks it, and reads all of its records, in the order of their ids.
    pub fn open(stack: &Stack) -> Result<(Self, Vec<Record>)> {
        let dir = stack.resource_dir.clone();
        disk::create_private_dir(&dir).map_err(|cause| Error::file("create", &dir, cause))?;
        let _lock = Lock::take(&dir)?;
        for rescued in stack.records.shelters(RESCUED_RESOURCES) {
            let (record, content) = (Record::read(&rescued)?, disk::read(&rescued, MAX_BYTES));
            let content = content.map_err(|cause| Error::file("read", &rescued, cause))?;
            disk::save_private(&dir.join(file_name(&record.id)), &content)?;
            disk::remove(&rescued)?;
        }
        let (intents, is_begun) = (Intents::open(&dir)?, dir.join(MARKER).exists());
        let state = Self {
            dir,
            records: stack.records.clone(),
            intents,
            is_begun,
            _lock,
        };

        let (mut records, unreadable) =
            (Vec::new(), |cause| Error::file("read", &state.dir, cause));
        for file in state.dir.read_dir().map_err(unreadable)? {
            let path = file.map_err(unreadable)?.path();
            if disk::is_half_written(&path) {
                disk::remove(&path)?;
            } else if path.extension().is_some_and(|it| it == "json") {
                let record = Record::read(&path)?;
                let wanted = state.path_of(&record.id);
                if path != wanted {
                    return Err(Error::invalid(format!(
                        "{} should be {}",
                        path.display(),
                        wanted.display()
                    ))
                    .with_help("rename it, or remove it if it is a copy"));
                }
                records.push(record);
            }
        }
        records.sort_by(|one, other| one.id.cmp(&other.id));
        let is_begun = state.is_begun || !records.is_empty();
        if records.is_empty() {
            whereabouts::require_none_elsewhere(stack)?;
        }
        Ok((Self { is_begun, ..state }, records))
    }

    /// Comes before any change, and shows that the state can be written.
    pub async fn begin(&self, stack: &Stack) -> Result<()> {
        whereabouts::leave_pointer(stack);
        let path = self.dir.join(MARKER);
        let write = move || {
            // The directory itself may be new.
            let above = path.ancestors().skip(2).take(2);
            let synced = |()| {
                above
                    .into_iter()
                    .try_for_each(|it| std::fs::File::open(it)?.sync_all())
            };
            disk::write_private(&path, b"")
                .and_then(synced)
                .map_err(|cause| Error::file("write", &path, cause))
        };
        disk::off_executor(write).await?
    }

    /// It is on the disk when this returns. If it cannot be here, it is where the next run finds it.
    pub async fn save(&self, record: Record) -> Result<()> {
        let (path, records) = (self.path_of(&record.id), self.records.clone());
        let id = record.id.clone();
        disk::off_executor(move || {
            let text = serde_json::to_vec_pretty(&record).expect("every key is a string");
            disk::write_private(&path, &text).map_err(|cause| {
                rescue(
                    &records,
                    &record.id,
                    &text,
                    Error::file("write", &path, cause),
                )
            })
        })
        .await??;
        self.intents.resolve(&id)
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

    fn path_of(&self, id: &str) -> PathBuf {
        self.dir.join(file_name(id))
    }
}

fn rescue(records: &RecordDirs, id: &str, text: &[u8], error: Error) -> Error {
    let write = |dir: &Path| {
        let path = dir.join(file_name(id));
        disk::write_private(&path, text).map(|()| path)
    };
    let Ok(rescued) = records.shelter(RESCUED_RESOURCES, write) else {
        return error.with_help("it has changed all the same; import it again");
    };
    // Of several errors, only the first one's help is shown.
    let remedy = format!("the next run takes it from {}", rescued.display());
    error.reword(ErrorKind::StateNotSaved { rescued }, |cause| {
        format!("{cause}; {remedy}")
    })
}
