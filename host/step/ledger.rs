//! `written.json`: what earlier runs left in the directory.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::config::StackDirs;
use crate::os::disk;
use crate::report::Result;
use crate::{Error, Stack, StepKind};

const NAME: &str = "written.json";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    version: u32,
    /// Whether the CLI remembers backend settings that a step gave it.
    pub backend_settings: bool,
    /// The files that steps have written, by the path from the stack's directory.
    pub files: BTreeMap<String, Entry>,
}

/// One file that a step has written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub kind: StepKind,
    pub sha256: String,
    /// Whether the file holds a secret. If so, it stays unreadable to steps, even once the step that
    /// wrote it is gone.
    pub secret: bool,
}

impl Ledger {
    pub fn empty() -> Self {
        Self {
            version: VERSION,
            backend_settings: false,
            files: BTreeMap::new(),
        }
    }

    /// Reads the stack's ledger, which is empty if there is no file yet.
    pub fn read(stack: &Stack, dirs: &StackDirs) -> Result<Self> {
        let path = dirs.private.join(NAME);
        match disk::read(&path, MAX_BYTES) {
            Ok(bytes) => {
                let remedy = "delete it, and the files that steps wrote";
                disk::parse_versioned(
                    disk::relative(&stack.dir, &path).as_ref(),
                    &bytes,
                    VERSION,
                    remedy,
                )
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Self::empty()),
            Err(cause) => Err(Error::file("read", &path, cause)),
        }
    }

    /// Whether a run wrote `name` with this `digest` before the stack moved, or gained or lost a policy.
    pub fn lists_elsewhere(dirs: &StackDirs, name: &str, digest: &str) -> bool {
        let paths = dirs.records.elsewhere().map(|dir| dir.join(NAME));
        let files = paths.filter(|path| {
            path.symlink_metadata()
                .is_ok_and(|metadata| metadata.is_file())
        });
        let mut ledgers = files.filter_map(|path| {
            serde_json::from_slice::<Self>(&disk::read(&path, MAX_BYTES).ok()?).ok()
        });
        ledgers.any(|ledger| {
            ledger
                .files
                .get(name)
                .is_some_and(|entry| entry.sha256 == digest)
        })
    }

    /// The files that steps of this kind have written.
    pub fn paths_of(&self, kind: StepKind) -> impl Iterator<Item = &String> {
        self.files
            .iter()
            .filter(move |(_, entry)| entry.kind == kind)
            .map(|(path, _)| path)
    }

    pub fn save(&self, private_dir: &Path) -> Result<()> {
        disk::save_private(
            &private_dir.join(NAME),
            &serde_json::to_vec_pretty(self).expect("every key is a string"),
        )
    }
}
