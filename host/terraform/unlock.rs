//! `force-unlock`.

use super::Cli;
use crate::report::Result;

impl Cli {
    pub async fn unlock(&self, lock_id: &str) -> Result<()> {
        self.require_workspace().await?;
        let invocation = self
            .invocation(&["force-unlock", "-force", "-no-color"], &["--", lock_id])
            .await?;
        self.capture(invocation).await.map(drop)
    }
}
