//! What is known of a stack's resources: a file for each, so that saving one costs the same however
//! many there are.

use std::path::{Path, PathBuf};

use super::creations::PendingCreations;
use super::record::{MAX_BYTES, Record, file_name};
use super::whereabouts;
use crate::config::StackDirs;
use crate::os::lock::Lock;
use crate::os::{HostSettings, RESCUED_RESOURCES, RecordDirs, disk};
use crate::report::Result;
use crate::{Error, ErrorKind, Stack};

/// The name of a file that tells an empty state from a lost one.
const MARKER: &str = "begun";

/// A stack's directory of records, locked for as long as this value lives.
pub(super) struct ResourceState {
    pub dirs: StackDirs,
    pub creations: PendingCreations,
    /// Whether anything was ever applied with it.
    pub is_begun: bool,
    _lock: Lock,
}

impl ResourceState {
    /// Locks the state, and reads all of its records, in the order of their ids.
    pub fn open(
        host: &HostSettings,
        stack: &Stack,
        dirs: StackDirs,
    ) -> Result<(Self, Vec<Record>)> {
        let dir = dirs.resources.clone();
        disk::create_private_dir(&dir).map_err(|cause| Error::file("create", &dir, cause))?;
        let _lock = Lock::take(&dir)?;
        take_in_rescued(&dirs.records, &dir)?;

        let creations = PendingCreations::open(&dir)?;
        let is_begun = dir.join(MARKER).exists();
        let state = Self {
            dirs,
            creations,
            is_begun,
            _lock,
        };

        let records = state.read_records()?;
        let is_begun = state.is_begun || !records.is_empty();
        if records.is_empty() {
            whereabouts::require_none_elsewhere(host, stack, &state.dirs)?;
        }
        Ok((Self { is_begun, ..state }, records))
    }

    fn read_records(&self) -> Result<Vec<Record>> {
        let unreadable = |cause| Error::file("read", &self.dirs.resources, cause);
        let mut records = Vec::new();
        for file in self.dirs.resources.read_dir().map_err(unreadable)? {
            let path = file.map_err(unreadable)?.path();
            if disk::is_half_written(&path) {
                disk::remove(&path)?;
            } else if path
                .extension()
                .is_some_and(|extension| extension == "json")
            {
                let record = Record::read(&path)?;
                let wanted = self.path_of(&record.id);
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

        records.sort_by(|left, right| left.id.cmp(&right.id));
        Ok(records)
    }

    /// Marks the state as begun. Call this before any change: it shows that the state can be
    /// written.
    pub async fn begin(&self, stack: &Stack) -> Result<()> {
        whereabouts::leave_pointer(stack, &self.dirs);
        let path = self.dirs.resources.join(MARKER);
        let write = move || {
            disk::write_private(&path, b"")
                .and_then(|()| sync_dirs_above(&path))
                .map_err(|cause| Error::file("write", &path, cause))
        };
        disk::off_executor(write).await?
    }

    /// Writes `record`, which is on the disk when this returns. If it cannot be written here, it is
    /// rescued to a place where the next run finds it.
    pub async fn save(&self, record: Record) -> Result<()> {
        let path = self.path_of(&record.id);
        let records = self.dirs.records.clone();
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
        self.creations.resolve(&id)
    }

    pub async fn remove(&self, id: &str) -> Result<()> {
        let dir = self.dirs.resources.clone();
        let path = self.path_of(id);
        disk::off_executor(move || {
            disk::remove(&path)?;
            std::fs::File::open(&dir)
                .and_then(|handle| handle.sync_all())
                .map_err(|cause| Error::file("write to", &dir, cause))
        })
        .await?
    }

    fn path_of(&self, id: &str) -> PathBuf {
        self.dirs.resources.join(file_name(id))
    }
}

/// Syncs the two directories above the state's own, which may itself be new.
fn sync_dirs_above(marker: &Path) -> std::io::Result<()> {
    for dir in marker.ancestors().skip(2).take(2) {
        std::fs::File::open(dir)?.sync_all()?;
    }
    Ok(())
}

/// Moves into `dir` the records that an earlier run had to [`rescue`].
fn take_in_rescued(records: &RecordDirs, dir: &Path) -> Result<()> {
    for rescued in records.shelters(RESCUED_RESOURCES) {
        let record = Record::read(&rescued)?;
        let content = disk::read(&rescued, MAX_BYTES)
            .map_err(|cause| Error::file("read", &rescued, cause))?;
        disk::save_private(&dir.join(file_name(&record.id)), &content)?;
        disk::remove(&rescued)?;
    }
    Ok(())
}

/// Writes elsewhere a record that could not be saved, and returns `error` with the remedy added.
fn rescue(records: &RecordDirs, id: &str, text: &[u8], error: Error) -> Error {
    let write = |dir: &Path| {
        let path = dir.join(file_name(id));
        disk::write_private(&path, text).map(|()| path)
    };
    let Ok(rescued) = records.shelter(RESCUED_RESOURCES, write) else {
        return error.with_help("it has changed all the same; import it again");
    };

    // The remedy goes in the message, because of several errors only the first one's help is shown.
    let remedy = format!("the next run takes it from {}", rescued.display());
    error.reword(ErrorKind::StateNotSaved { rescued }, |cause| {
        format!("{cause}; {remedy}")
    })
}
