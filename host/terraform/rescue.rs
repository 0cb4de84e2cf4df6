//! Keeps the state that a backend would not take.
//!
//! The CLI leaves it in `errored.tfstate`, readable by all and overwritten by the next failure. If
//! it cannot write that either, it leaves a part of it, and prints the state.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::state::MAX_LOCAL_BYTES;
use super::{Cli, WorkDir, selected_workspace};
use crate::os::{POINTER, PRIVATE_DIR, RESCUED, RecordDirs, disk, files_in};
use crate::report::Result;
use crate::{Error, ErrorKind};

pub(crate) const ERRORED: &str = "errored.tfstate";

/// An error for each rescued state that awaits its user.
pub(crate) fn rescued_states(dir: &Path, records: &RecordDirs, is_tenants: bool) -> Vec<Error> {
    let describe = |rescued: PathBuf| {
        let path = disk::relative(dir, &rescued);
        if read_whole(&rescued).is_none() {
            return incomplete(rescued, &path);
        }
        let message = format!("{path} holds state that never reached the backend");
        Error::new(ErrorKind::StateNotSaved { rescued }, message)
            .with_help(remedy(&path, is_tenants))
    };
    let mut waiting: Vec<_> = records
        .shelters(RESCUED)
        .into_iter()
        .map(describe)
        .collect();

    let before_move = records.before_move.as_ref().map(|dir| dir.join(RESCUED));
    if let Some(rescued) = before_move.filter(|path| !files_in(path).is_empty()) {
        let message = format!(
            "{} holds state that never reached the backend",
            rescued.display()
        );
        let help = format!(
            "if it is this stack's, from another place, push it and delete it; if not, delete {PRIVATE_DIR}/{POINTER}"
        );
        waiting.push(Error::new(ErrorKind::StateNotSaved { rescued }, message).with_help(help));
    }

    let in_source = records
        .in_source
        .as_ref()
        .map(|private| private.join(RESCUED));
    if let Some(rescued) =
        in_source.filter(|path| disk::resolve(path) == *path && !files_in(path).is_empty())
    {
        let message = format!(
            "the source's {} holds state that never reached the backend",
            disk::relative(dir, &rescued)
        );
        let help =
            "if a run of yours with no policy left it, push it as that run said; then delete it";
        waiting.push(Error::new(ErrorKind::StateNotSaved { rescued }, message).with_help(help));
    }
    waiting
}

/// The help for a rescued state. A tenant's differs, since that stack must not run with no policy.
fn remedy(path: &str, is_tenants: bool) -> String {
    let push = if is_tenants {
        format!("`state push` {path} from a module of your own with the same backend")
    } else {
        format!("run `tfbox tf --unreviewed -- state push {path}`")
    };
    format!("before applying again, {push}, then delete that file")
}

/// The error for a state file that was cut short.
fn incomplete(record: PathBuf, path: &str) -> Error {
    let message =
        format!("{path} is a state that was cut short, so objects may exist that no state has");
    Error::new(ErrorKind::MayExist { record }, message)
        .with_help("import or delete what the last apply made, then delete that file")
}

/// Reads the file at `path`; `None` unless it holds a complete JSON document.
fn read_whole(path: &Path) -> Option<Vec<u8>> {
    if !path.is_file() {
        return None;
    }
    let content = disk::read(path, MAX_LOCAL_BYTES).ok();
    content.filter(|content| serde_json::from_slice::<IgnoredAny>(content).is_ok())
}

impl Cli {
    /// Rescues any state that an apply could not save, and then fails. `printed` is the state, if the
    /// CLI printed it.
    pub(crate) fn rescue_state(&self, printed: Option<&str>) -> Result<()> {
        let workspace = self.workspace.clone().unwrap_or_else(|| {
            selected_workspace(&self.work_dir.host.environment, &self.work_dir.dir)
        });
        let local = self.work_dir.local_state(&workspace).ok().flatten();
        self.work_dir.rescue_state(printed, local.as_deref())
    }
}

impl WorkDir {
    /// An error for each rescued state. This first rescues what a killed run's CLI has left.
    pub fn rescued_states(&self) -> Vec<Error> {
        let failure = if self.has_errored_state() {
            self.move_errored_state(None).err()
        } else {
            None
        };

        let mut waiting = rescued_states(&self.dir, &self.records, self.scratch.is_some());
        waiting.extend(failure);
        waiting
    }

    /// Whether the CLI has left `errored.tfstate`. A link does not count: it is not the CLI's work,
    /// and could lead to someone else's state.
    pub(super) fn has_errored_state(&self) -> bool {
        self.module_dir
            .join(ERRORED)
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_file())
    }

    /// Fails if a rescued state waits. An apply would create again what only that state knows of.
    pub fn require_no_rescued_state(&self) -> Result<()> {
        self.rescued_states().pop().map_or(Ok(()), Err)
    }

    /// `local` is where a local state belongs.
    fn rescue_state(&self, printed: Option<&str>, local: Option<&Path>) -> Result<()> {
        let errored = self.module_dir.join(ERRORED);
        let rescued = match printed {
            Some(state) => {
                let kept = self.keep(state.as_bytes(), local)?;
                if self.has_errored_state() {
                    disk::remove(&errored)?;
                }
                kept
            }
            None if !self.has_errored_state() => return Ok(()),
            None => match self.move_errored_state(local) {
                Err(error) if matches!(error.kind(), ErrorKind::MayExist { .. }) => {
                    return Err(error);
                }
                moved => moved.unwrap_or(errored),
            },
        };

        let path = disk::relative(&self.dir, &rescued);
        let message = format!("the backend did not take the new state, which is now in {path}");
        Err(Error::new(ErrorKind::StateNotSaved { rescued }, message)
            .with_help(remedy(&path, self.scratch.is_some())))
    }

    /// Moves `errored.tfstate` among the rescued states, and returns its new path.
    pub(super) fn move_errored_state(&self, local: Option<&Path>) -> Result<PathBuf> {
        let errored = self.module_dir.join(ERRORED);
        let state = read_whole(&errored).ok_or_else(|| incomplete(errored.clone(), ERRORED))?;
        let kept = self.keep(&state, local)?;
        disk::remove(&errored).map(|()| kept)
    }

    /// Saves `state` as a rescued state, named after the time, and returns its path.
    fn keep(&self, state: &[u8], local: Option<&Path>) -> Result<PathBuf> {
        let advanced = local
            .and_then(read_whole)
            .and_then(|stored| ahead_of(state, &stored));
        let state = advanced.as_deref().unwrap_or(state);

        let time = humantime::format_rfc3339_millis(SystemTime::now())
            .to_string()
            .replace(':', "");
        let write = |dir: &Path| {
            let path = dir.join(format!("{time}.tfstate"));
            disk::write_private(&path, state).map(|()| path)
        };
        let kept = self.records.shelter(RESCUED, write);
        kept.map_err(|cause| Error::system("save the state that the backend did not take", cause))
    }
}

/// The local backend can fail before it counts the serial up, and `state push` then refuses the
/// state. Returns it with the next serial, if it has that of the `stored` one.
fn ahead_of(state: &[u8], stored: &[u8]) -> Option<Vec<u8>> {
    type Members<'a> = BTreeMap<String, &'a RawValue>;
    let serial = |members: &Members<'_>| members.get("serial")?.get().parse::<u64>().ok();

    let ours: Members<'_> = serde_json::from_slice(state).ok()?;
    let theirs: Members<'_> = serde_json::from_slice(stored).ok()?;
    // In an encrypted state the serial is only a copy.
    if serial(&ours)? != serial(&theirs)? || !ours.contains_key("resources") {
        return None;
    }

    let next = RawValue::from_string((serial(&ours)? + 1).to_string()).ok()?;
    let mut advanced = ours.clone();
    advanced.insert("serial".to_owned(), &next);
    serde_json::to_vec(&advanced).ok()
}
