//! `workspace list`.

use super::Cli;
use super::running::Invocation;
use crate::error::Result;
use crate::{Error, suggest};

impl Cli {
    /// For work that only reads: most backends would create a misspelt workspace.
    pub async fn require_workspace(&self) -> Result<()> {
        let Some(wanted) = self.workspace.as_deref().filter(|&name| name != "default") else {
            return Ok(());
        };
        let mut invocation = Invocation::new(["workspace", "list", "-no-color"]);
        invocation.in_workspace = false;
        self.add_variables(&mut invocation).await?;
        let printed = self.capture(invocation).await?;
        let printed = String::from_utf8_lossy(&printed);
        let names: Vec<_> = printed
            .lines()
            .filter_map(|line| line.strip_prefix("* ").or(line.strip_prefix("  ")))
            .collect();
        if names.contains(&wanted) {
            return Ok(());
        }
        Err(Error::invalid(format!("there is no workspace `{wanted}`"))
            .with_help(suggest::one_of(wanted, &names)))
    }
}
