//! `backend.json`: the backend that a stack last had, for runs that start with a new data directory,
//! where the CLI cannot notice a change by itself.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::StackDirs;
use crate::os::{HostSettings, disk};
use crate::report::Result;
use crate::terraform::{self, BACKEND_RECORD, BackendConfig};
use crate::{BackendChange, Error, RunOptions, Stack};

const NAME: &str = "backend.json";
const VERSION: u32 = 1;

pub(crate) struct BackendMemory {
    path: PathBuf,
    /// The last backend. `None` leaves it to the CLI, which finds default local state anywhere.
    last: Option<BackendRecord>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct BackendRecord {
    version: u32,
    r#type: String,
    /// A digest of each setting, less the login.
    settings: BTreeMap<String, String>,
}

impl BackendRecord {
    fn new(backend: &BackendConfig) -> Self {
        Self {
            version: VERSION,
            r#type: backend.r#type.clone(),
            settings: backend.digests(),
        }
    }

    /// `None` if there is no such file.
    fn read(path: &Path) -> Result<Option<Self>> {
        let remedy = "delete it, once you have checked the stack's backend";
        match disk::read(path, disk::MAX_TEXT_BYTES) {
            Ok(bytes) => disk::parse_versioned(path, &bytes, VERSION, remedy).map(Some),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(Error::file("read", path, cause)),
        }
    }

    /// `None` for default local state.
    fn unless_default(self) -> Option<Self> {
        (self.r#type != "local" || !self.settings.is_empty()).then_some(self)
    }
}

impl BackendMemory {
    /// `None` where the CLI remembers, and where nothing says that two runs are of one stack.
    pub fn open(
        host: &HostSettings,
        stack: &Stack,
        dirs: &StackDirs,
        options: &RunOptions,
    ) -> Result<Option<Self>> {
        let forgets = stack.trust.module_policy().is_some() || stack.is_copy();
        if !forgets
            || options.relaxed.forget_backend
            || (stack.is_copy() && stack.state_dir.is_none())
        {
            return Ok(None);
        }

        let path = dirs.records.own.join(NAME);
        let before_move = || {
            let dir = dirs.records.before_move.as_ref()?;
            BackendRecord::read(&dir.join(NAME)).ok()?
        };
        let last = BackendRecord::read(&path)?
            .or_else(before_move)
            .or_else(|| from_trusted_run(host, stack));
        Ok(Some(Self {
            path,
            last: last.and_then(BackendRecord::unless_default),
        }))
    }

    /// What to tell `init`, which could copy only from a state file in the source.
    pub fn change_for_init(&self, asked: BackendChange) -> BackendChange {
        if self.last.is_some() {
            BackendChange::Refuse
        } else {
            asked
        }
    }

    /// After `init`: fails if the backend has changed, unless the caller `asked` to leave the state behind.
    pub fn update(self, initialised: &BackendConfig, asked: BackendChange) -> Result<()> {
        let now = BackendRecord::new(initialised).unless_default();
        if self.last.is_some() && self.last != now && asked != BackendChange::Reconfigure {
            let help = "this run keeps no login for the old one, so `--migrate-state` cannot copy from it: copy the state yourself, and then add `--reconfigure`, which uses the new backend as it is";
            return Err(terraform::backend_changed().with_help(help));
        }

        // Default local state needs a record only to supersede another.
        if self.last == now && (now.is_none() || self.path.exists()) {
            return Ok(());
        }
        disk::save_private(
            &self.path,
            &serde_json::to_vec_pretty(&BackendRecord::new(initialised))
                .expect("every key is a string"),
        )
    }
}

/// What the CLI recorded in the source. A tenant that forges it can only stop its own run.
fn from_trusted_run(host: &HostSettings, stack: &Stack) -> Option<BackendRecord> {
    let data_dir = terraform::data_dir(&host.environment, &stack.dir);
    if stack.is_copy() || stack.check_given(data_dir.join(BACKEND_RECORD)).is_err() {
        return None;
    }
    Some(BackendRecord::new(
        &terraform::initialised_backend(&data_dir).ok()?,
    ))
}
