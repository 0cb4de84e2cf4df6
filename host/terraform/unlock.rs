//! `force-unlock`.

use super::Cli;
use super::running::Invocation;
use crate::report::Result;

impl Cli {
    pub async fn unlock(&self, lock_id: &str) -> Result<()> {
        self.require_workspace().await?;
        let mut invocation = Invocation::new(["force-unlock", "-force", "-no-color"]);
        self.add_variables(&mut invocation).await?;
        invocation
            .args
            .extend(["--".to_owned(), lock_id.to_owned()]);
        self.capture(invocation).await.map(drop)
    }
}
