//! A built-in step that a front calls for itself, before any run.

use std::path::Path;

use super::ready::ReadyStep;
use super::set::Steps;
use crate::config::steps::StepSpec;
use crate::control::Reporter;
use crate::report::Result;
use crate::sandbox::{Assigned, PendingFile, ProtectedPaths};
use crate::{Runtime, Stack};

pub(crate) struct StandaloneStep {
    steps: Steps,
    step: ReadyStep,
}

impl Runtime {
    /// Loads a step with no stack around it.
    pub(crate) async fn load_standalone(
        &self,
        dir: &Path,
        spec: &StepSpec,
        reporter: &Reporter,
    ) -> Result<StandaloneStep> {
        let stack = Stack::from_dir(dir)
            .trusted()
            .config(&serde_json::json!({}))
            .open()?;

        let protected_paths = ProtectedPaths {
            root: stack.dir.clone(),
            ..ProtectedPaths::default()
        };
        let steps = Steps::new(self, &stack, protected_paths, reporter);
        let step = steps.load(&stack, spec).await?;
        Ok(StandaloneStep { steps, step })
    }
}

impl StandaloneStep {
    pub async fn vars(self) -> Result<Vec<Assigned>> {
        self.steps.vars(&self.step, &[], |_| Ok(())).await
    }

    pub async fn files(self) -> Result<Vec<PendingFile>> {
        self.steps.files(&self.step, &[]).await
    }
}
