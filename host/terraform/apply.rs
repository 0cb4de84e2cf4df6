//! `apply`, always of a plan file.

use super::running::Invocation;
use super::{Cli, SealedPlan, StateOutputs};
use crate::error::Result;
use crate::{Error, ErrorKind};

impl Cli {
    /// Returns the new outputs if the CLI printed all of them, which saves reading the state.
    pub async fn apply(&self, plan: SealedPlan) -> Result<Option<StateOutputs>> {
        self.site.require_no_rescued_state()?;
        let mut invocation = Invocation::new(["apply", "-json", "-input=false"]);
        invocation.args.extend(self.pace());
        self.add_variables_for_saved_plan(&mut invocation).await?;
        invocation.file("", &plan.file);

        let mut running = self.start(invocation)?;
        let gathered = self.follow(&mut running).await?;
        self.site.rescue_state(gathered.state.as_deref().map(|state| state.get()))?;
        let is_stale = ["Saved plan is stale", "Saved plan does not match the given state"]
            .map(|it| running.complained_of(it));
        running.finish(&[0]).await.map_err(|error| match is_stale {
            [false, false] => error,
            [true, _] => Error::new(
                ErrorKind::PlanFile,
                "the plan is stale: the state has changed since it was made",
            )
            .with_hint("plan again")
            .explaining(error),
            [_, true] => Error::new(ErrorKind::PlanFile, "the plan was made for another state")
                .with_hint("plan again")
                .explaining(error),
        })?;
        // A sensitive output has no value here, and so does not parse.
        Ok(gathered.outputs.and_then(|outputs| serde_json::from_str(outputs.get()).ok()))
    }
}
