//! The version of a run's CLI, which decides the flags that it takes.

use std::path::Path;

use super::Cli;
use crate::program::Version;
use crate::report::Result;

impl Cli {
    /// Asks the program for its version, unless that is known already.
    pub async fn version(&self) -> Result<&Version> {
        if let Some(version) = self.version.get() {
            return Ok(version);
        }

        // A version manager's stand-in looks at its directory, which must not be a tenant's.
        let dir = if self.work_dir.scratch.is_some() {
            Path::new("/")
        } else {
            &self.work_dir.dir
        };
        let version = self
            .reporter
            .control
            .unless_stopped(self.program.version(&self.work_dir.host, dir))
            .await??;
        Ok(self.version.get_or_init(|| version))
    }

    pub(super) async fn is_at_least(&self, release: (u32, u32)) -> Result<bool> {
        Ok(self.version().await?.release >= release)
    }
}
