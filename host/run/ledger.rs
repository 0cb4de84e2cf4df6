//! `written.json`: what earlier runs left in the directory.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::{Error, Stack, StepKind, disk};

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
    pub fn read(stack: &Stack) -> Result<Self> {
        let path = stack.private_dir.join(NAME);
        match disk::read(&path, MAX_BYTES) {
            Ok(bytes) => Self::parse(&disk::relative(&stack.dir, &path), &bytes),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Ok(Self { version: VERSION, backend_settings: false, files: BTreeMap::new() })
            }
            Err(cause) => Err(Error::file("read", &path, cause)),
        }
    }

    pub fn save(&self, private_dir: &Path) -> Result<()> {
        let path = private_dir.join(NAME);
        disk::create_private_dir(private_dir)
            .map_err(|cause| Error::file("create", private_dir, cause))?;
        let saved = serde_json::to_vec_pretty(self)
            .map_err(io::Error::from)
            .and_then(|it| disk::write_private(&path, &it));
        saved.map_err(|cause| Error::file("write", &path, cause))
    }

    fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let damaged = |cause| {
            Error::invalid(format!("{name} is damaged: {cause}"))
                .with_hint("delete it, and any files that steps wrote and no longer write")
        };
        match serde_json::from_slice(bytes).map_err(damaged)? {
            Versioned { version: VERSION } => serde_json::from_slice(bytes).map_err(damaged),
            Versioned { version } => Err(Error::invalid(format!(
                "{name} has the format {version}, which this tfbox does not know"
            ))
            .with_hint("upgrade tfbox")),
        }
    }
}
