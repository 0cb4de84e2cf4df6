//! `apply`, always of a plan file.

use super::running::Invocation;
use super::{Cli, PlanFile, StateOutputs};
use crate::error::Result;

impl Cli {
    /// Returns the new outputs if the CLI printed all of them, which saves reading the state.
    pub async fn apply(&self, plan: PlanFile) -> Result<Option<StateOutputs>> {
        self.require_no_rescued_state()?;
        let mut invocation = Invocation::new(["apply", "-json", "-input=false"]);
        invocation.args.extend(plan.pace);
        self.add_variables_for_saved_plan(&mut invocation).await?;
        invocation.file("", &plan.file);

        let mut running = self.start(invocation)?;
        let gathered = self.follow(&mut running).await?;
        self.rescue_state(gathered.state.as_deref().map(|state| state.get()))?;
        running.finish(&[0]).await?;
        // A sensitive output has no value here, and so does not parse.
        Ok(gathered.outputs.and_then(|outputs| serde_json::from_str(outputs.get()).ok()))
    }
}
