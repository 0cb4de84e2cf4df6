//! `get`, which downloads modules so that they can be looked at before `init`.

use std::path::PathBuf;

use serde::Deserialize;

use super::Cli;
use crate::module::is_local;
use crate::os::disk;
use crate::report::Result;
use crate::{Error, ErrorKind};

/// A module that the CLI will load.
pub(crate) struct InstalledModule {
    /// The module's resolved directory.
    pub dir: PathBuf,
    pub is_downloaded: bool,
    /// Whether only a test calls it.
    pub is_test: bool,
}

impl Cli {
    pub async fn get(&self) -> Result<()> {
        let mut invocation = self.invocation(&["get", "-no-color"], &[]).await?;
        invocation.needs_programs = true;

        self.capture(invocation).await.map(drop)
    }

    /// The modules that `get` or `init` has installed, as the CLI's own record lists them.
    pub fn installed_modules(&self) -> Result<Vec<InstalledModule>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Record {
            modules: Vec<Entry>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Entry {
            key: String,
            source: String,
            dir: String,
        }
        const NAME: &str = "modules/modules.json";

        if !self.work_dir.data_dir.join(NAME).exists() {
            return Ok(Vec::new());
        }
        let record: Record = serde_json::from_str(&disk::read_text(&self.work_dir.data_dir, NAME)?)
            .map_err(|cause| {
                Error::new(
                    ErrorKind::Cli,
                    format!("cannot read the CLI's {NAME}: {cause}"),
                )
            })?;

        // The children of a module called `test` have the same keys as tests' modules.
        let can_tell = record.modules.iter().all(|entry| entry.key != "test");
        let installed = |Entry { key, source, dir }| InstalledModule {
            is_test: can_tell && key.starts_with("test."),
            dir: disk::locate(&self.work_dir.dir, dir),
            is_downloaded: !source.is_empty() && !is_local(&source),
        };
        Ok(record.modules.into_iter().map(installed).collect())
    }
}
