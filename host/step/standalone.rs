//! A built-in step that a front calls for itself, before any run.

use std::collections::BTreeMap;
use std::path::Path;

use super::set::{Loaded, Steps};
use crate::config::StepSpec;
use crate::control::Reporter;
use crate::report::Result;
use crate::sandbox::{Assigned, Boundary, PendingFile, Scope};
use crate::{Json, Runtime, Stack, StepKind};

pub(crate) struct Aside(Steps);

impl Runtime {
    /// The step may have a placeholder for each of `secrets`.
    pub(crate) async fn load_aside(
        &self,
        dir: &Path,
        mut spec: StepSpec,
        secrets: BTreeMap<String, Json>,
        reporter: &Reporter,
    ) -> Result<Aside> {
        let stack = Stack::from_dir(dir)
            .trusted()
            .config(&serde_json::json!({}))
            .open()?;
        spec.grants.secrets = secrets.keys().cloned().collect();
        let boundary = Boundary {
            root: stack.dir.clone(),
            ..Boundary::default()
        };
        Ok(Aside(Steps {
            loaded: vec![Loaded::load(&self.sandbox, &stack, &spec, false, reporter).await?],
            scope: Scope {
                boundary,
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

impl Aside {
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
