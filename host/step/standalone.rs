//! A built-in step that a front calls for itself, before any run.

use std::collections::BTreeMap;
use std::path::Path;

use super::set::{ReadyStep, Steps};
use crate::config::StepSpec;
use crate::control::Reporter;
use crate::report::Result;
use crate::sandbox::{Assigned, PendingFile, ProtectedPaths, Scope};
use crate::{Json, Runtime, Stack, StepKind};

pub(crate) struct StandaloneStep(Steps);

impl Runtime {
    /// The step may have a placeholder for each of `secrets`.
    pub(crate) async fn load_standalone(
        &self,
        dir: &Path,
        mut spec: StepSpec,
        secrets: BTreeMap<String, Json>,
        reporter: &Reporter,
    ) -> Result<StandaloneStep> {
        let stack = Stack::from_dir(dir)
            .trusted()
            .config(&serde_json::json!({}))
            .open()?;
        spec.grants.secrets = secrets.keys().cloned().collect();
        let protected_paths = ProtectedPaths {
            root: stack.dir.clone(),
            ..ProtectedPaths::default()
        };
        Ok(StandaloneStep(Steps {
            loaded: vec![ReadyStep::load(&self.sandbox, &stack, &spec, false, reporter).await?],
            scope: Scope {
                protected_paths,
                stack: stack.name.clone(),
                workspace: String::new(),
                secrets,
                known_secrets: reporter.secrets.clone(),
            }
            .into(),
            sandbox: self.sandbox.clone(),
            reporter: reporter.clone(),
            recorder: None,
        }))
    }
}

impl StandaloneStep {
    pub async fn vars(self) -> Result<Vec<Assigned>> {
        let Steps {
            sandbox,
            scope,
            loaded,
            ..
        } = &self.0;
        let call = sandbox.vars(&loaded[0].step, scope, &[]);
        Ok(self
            .0
            .settle(&loaded[0], StepKind::Vars, call, |_| Ok(()))
            .await?
            .value)
    }

    pub async fn files(self) -> Result<Vec<PendingFile>> {
        let Steps {
            sandbox,
            scope,
            loaded,
            ..
        } = &self.0;
        let call = sandbox.files(&loaded[0].step, scope, &[]);
        Ok(self
            .0
            .settle(&loaded[0], StepKind::Files, call, |()| Ok(()))
            .await?
            .files)
    }
}
