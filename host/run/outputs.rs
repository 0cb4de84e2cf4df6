//! The outputs stage, which also runs by itself.

use tracing::instrument;

use crate::report::Result;
use crate::step::through_steps;
use crate::terraform::StateOutputs;
use crate::{Operation, Outputs, Run};

impl Run {
    /// Reads the outputs from the state, and takes them through the `outputs` steps. If the state
    /// is empty those are not called, so that their files stay as they are.
    pub async fn outputs(self) -> Result<Outputs> {
        self.outputs_if_any().await.map(Option::unwrap_or_default)
    }

    #[instrument(name = "outputs", skip_all, parent = &self.span)]
    pub(crate) async fn outputs_if_any(mut self) -> Result<Option<Outputs>> {
        self.begin(Operation::Output);
        let outputs = async {
            self.cli.require_workspace().await?;
            let Some(from_state) = self.cli.outputs().await? else {
                self.cli
                    .reporter
                    .warn("the state is empty, so there are no outputs", None);
                return Ok(None);
            };
            through_steps(from_state, &mut self.steps, Some(&mut self.generated))
                .await
                .map(Some)
        };
        let outputs = Box::pin(outputs).await;
        self.cli.reporter.clean(outputs)
    }

    /// Reads the outputs for another stack's input, and changes no file. `None` if there is no
    /// state.
    pub(crate) async fn peek_outputs(&mut self) -> Result<Option<Outputs>> {
        let operation = self
            .steps
            .scope_mut()
            .context
            .operation
            .replace(Operation::Read);
        let outputs = async {
            let from_state = if self.cli.has_workspace().await? {
                self.cli.outputs().await?
            } else {
                None
            };
            let Some(from_state) = from_state else {
                return Ok(None);
            };
            through_steps(from_state, &mut self.steps, None)
                .await
                .map(Some)
        };
        let outputs = Box::pin(outputs).await;
        self.steps.scope_mut().context.operation = operation;
        self.cli.reporter.clean(outputs)
    }

    /// `printed` has the outputs from the apply, if it printed them all.
    pub(super) async fn outputs_after_apply(
        &mut self,
        printed: Option<StateOutputs>,
    ) -> Result<Outputs> {
        let from_state = match printed {
            Some(outputs) => outputs,
            None => self.cli.outputs().await?.unwrap_or_default(),
        };
        through_steps(from_state, &mut self.steps, Some(&mut self.generated)).await
    }
}
