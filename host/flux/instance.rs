//! What `NewTerraform` begins: one run of the pipeline, and the plans that it holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::resource::Resource;
use super::status::{Reply, unknown};
use super::version::Version;
use crate::run::{Draft, Setting};
use crate::{Flavor, Json, Run, RunOptions};

/// The plan that the controller saves, loads and applies.
pub(super) const PLAN_FILE: &str = "tfplan";

pub(super) struct Instance {
    pub id: String,
    pub version: Version,
    pub flavor: Flavor,
    /// Controller 0.9 sends the resource only with `GenerateVarsForTF`.
    pub resource: Arc<Resource>,
    pub environment: BTreeMap<String, String>,
    pub variables: Option<BTreeMap<String, GeneratedVariable>>,
    /// What `Init` asked for.
    pub init: Option<RunOptions>,
    run: Option<Run>,
    pub has_workspace: bool,
    /// The plans that were made or loaded, by the name of their file.
    pub plans: BTreeMap<String, HeldPlan>,
}

/// One of the resource's variables.
pub(super) struct GeneratedVariable {
    pub setting: Setting,
    /// The value with placeholders where it has secrets.
    pub plain: Json,
}

pub(super) struct HeldPlan {
    pub bytes: Vec<u8>,
    /// This is `None` until the CLI has read the plan.
    pub draft: Option<Draft>,
    /// Whether this run made the plan.
    pub is_own: bool,
}

impl HeldPlan {
    pub fn foreign(bytes: Vec<u8>) -> Self {
        Self {
            bytes,
            draft: None,
            is_own: false,
        }
    }
}

impl Instance {
    /// The ID of every instance of controller 0.9.
    pub const OLD_ID: &str = "1";

    pub fn new(id: &str, version: Version, flavor: Flavor, resource: Resource) -> Self {
        Self {
            id: id.to_owned(),
            resource: resource.into(),
            environment: BTreeMap::new(),
            variables: None,
            init: None,
            run: None,
            has_workspace: false,
            plans: BTreeMap::new(),
            version,
            flavor,
        }
    }

    /// Drops the run and its plans. Once its files or settings change, what was checked and planned
    /// no longer holds.
    pub fn forget_run(&mut self) {
        self.run = None;
        self.has_workspace = false;
        self.plans.clear();
    }

    pub fn set_run(&mut self, run: Option<Run>) {
        self.run = run;
    }

    /// The run, once `Init` has succeeded.
    pub fn initialised(&mut self) -> Reply<&mut Run> {
        self.run
            .as_mut()
            .ok_or_else(|| unknown("Init must come first, and succeed"))
    }

    /// The run, once it has the resource's variables and workspace too.
    pub fn run(&mut self) -> Reply<&mut Run> {
        self.initialised()?;

        let spec = &self.resource.spec;
        let has_no_variables =
            spec.vars.is_empty() && spec.vars_from.is_empty() && spec.values.is_none();
        if self.variables.is_none() && !has_no_variables {
            return Err(unknown("GenerateVarsForTF must come first, and succeed"));
        }
        if !self.has_workspace && self.resource.workspace() != "default" {
            return Err(unknown("SelectWorkspace must come first, and succeed"));
        }

        self.initialised()
    }

    /// The plan in the file `name`, as the CLI has read it.
    pub async fn draft(&mut self, name: &str) -> Reply<(&Run, &Draft)> {
        self.run()?;
        let (Some(run), Some(held)) = (&self.run, self.plans.get_mut(name)) else {
            return Err(unknown(format!("no plan `{name}` was made or loaded")));
        };

        let draft = match held.draft.take() {
            Some(draft) => draft,
            None => run.read_plan(&held.bytes, None).await?,
        };
        Ok((run, held.draft.insert(draft)))
    }
}
