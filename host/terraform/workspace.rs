//! `workspace list`.

use super::Cli;
use super::data_dir::initialised_backend;
use crate::Error;
use crate::report::{Result, suggest};

impl Cli {
    /// Fails if the run's workspace does not exist. All but a plan and an apply check this, since most
    /// backends would create a misspelt workspace.
    pub async fn require_workspace(&self) -> Result<()> {
        let Some((wanted, names)) = self.missing_workspace().await? else {
            return Ok(());
        };
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        Err(Error::invalid(format!("there is no workspace `{wanted}`"))
            .with_help(suggest::one_of(wanted, &names)))
    }

    pub async fn has_workspace(&self) -> Result<bool> {
        Ok(self.missing_workspace().await?.is_none())
    }

    /// If the run's workspace does not exist, returns its name and the names of those that do.
    async fn missing_workspace(&self) -> Result<Option<(&str, Vec<String>)>> {
        let Some(wanted) = self.workspace.as_deref().filter(|&name| name != "default") else {
            return Ok(None);
        };
        let names = self.workspaces().await?;
        Ok(names
            .iter()
            .all(|name| name != wanted)
            .then_some((wanted, names)))
    }

    /// Whether the backend can hold any workspace but the default one.
    pub fn has_workspaces(&self) -> bool {
        !initialised_backend(&self.work_dir.data_dir).is_ok_and(|backend| backend.r#type == "http")
    }

    pub async fn workspaces(&self) -> Result<Vec<String>> {
        let mut invocation = self
            .invocation(&["workspace", "list", "-no-color"], &[])
            .await?;
        invocation.in_workspace = false;

        let printed = self.capture(invocation).await?;
        let printed = String::from_utf8_lossy(&printed);
        let names = printed
            .lines()
            .filter_map(|line| line.strip_prefix("* ").or(line.strip_prefix("  ")));
        Ok(names.map(str::to_owned).collect())
    }
}
