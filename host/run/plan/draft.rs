//! A plan that has not been reviewed yet.

use crate::Run;
use crate::plan::RawPlan;
use crate::report::Result;
use crate::terraform::SealedPlan;

/// A plan, with what the CLI says of it.
pub(crate) struct Draft {
    pub sealed: SealedPlan,
    /// What `show -json` prints, with every secret in the clear.
    pub json: Vec<u8>,
    pub raw: RawPlan,
    /// The resources that are to get their marks after the apply, since this plan cannot give them.
    pub(in crate::run) marks_owed: Vec<String>,
}

impl Draft {
    pub fn has_changes(&self) -> bool {
        self.raw.has_changes(self.sealed.has_changes)
    }

    pub fn does_the_same_as(&self, other: &Self) -> bool {
        self.raw.does_the_same_as(&other.raw)
    }
}

impl Run {
    pub(crate) async fn read_plan(&self, binary: &[u8]) -> Result<Draft> {
        self.describe(SealedPlan::holding(&self.runtime.host, binary)?)
            .await
    }

    pub(in crate::run) async fn describe(&self, sealed: SealedPlan) -> Result<Draft> {
        let json = self.cli.show(&sealed).await?;
        Ok(Draft {
            raw: RawPlan::from_cli(&json)?,
            sealed,
            json,
            marks_owed: Vec::new(),
        })
    }
}
