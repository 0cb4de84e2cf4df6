//! `.tfbox/written.json`: what earlier runs left in the directory.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::PRIVATE_DIR;
use crate::error::Result;
use crate::{Error, StepKind, disk};

const NAME: &str = "written.json";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Ledger {
    version: u32,
    /// Whether the CLI remembers backend settings that a step gave it.
    pub backend_settings: bool,
    /// By the path from the stack's directory.
    pub files: BTreeMap<String, Entry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub kind: StepKind,
    pub sha256: String,
    /// Such a file stays unreadable to steps, even once the step that wrote it is gone.
    pub secret: bool,
}

impl Ledger {
    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(PRIVATE_DIR).join(NAME);
        match disk::read(&path, MAX_BYTES) {
            Ok(bytes) => Self::parse(&bytes),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Ok(Self { version: VERSION, backend_settings: false, files: BTreeMap::new() })
            }
            Err(cause) => Err(Error::file("read", &path, cause)),
        }
    }

    pub fn save(&self, dir: &Path) -> Result<()> {
        let path = dir.join(PRIVATE_DIR).join(NAME);
        let saved = serde_json::to_vec_pretty(self)
            .map_err(io::Error::from)
            .and_then(|it| disk::write_private(&path, &it));
        saved.map_err(|cause| Error::file("write", &path, cause))
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let damaged = |cause| {
            Error::invalid(format!("{PRIVATE_DIR}/{NAME} is damaged: {cause}"))
                .with_hint("delete it, and any files that steps wrote and no longer write")
        };
        match serde_json::from_slice(bytes).map_err(damaged)? {
            Versioned { version: VERSION } => serde_json::from_slice(bytes).map_err(damaged),
            Versioned { version } => Err(Error::invalid(format!(
                "{PRIVATE_DIR}/{NAME} has the format {version}, which this tfbox does not know"
            ))
            .with_hint("upgrade tfbox")),
        }
    }
}
