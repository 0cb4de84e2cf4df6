//! What `NewTerraform` begins: one run of the pipeline, and the plans that it holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::resource::Resource;
use super::version::Version;
use crate::plan::RawPlan;
use crate::report::Result;
use crate::run::{Draft, Setting};
use crate::{Error, Flavor, Json, PlanOptions, Review, Run, RunOptions};

/// The plan that the controller saves, loads and applies.
pub(super) const PLAN_FILE: &str = "tfplan";

pub(super) struct Instance {
    pub id: String,
    pub version: Version,
    /// The name of the CLI's program, which need not be what that program is.
    pub cli_name: Flavor,
    /// Controller 0.9 sends the resource only with `GenerateVarsForTF`.
    pub resource: Arc<Resource>,
    pub environment: BTreeMap<String, String>,
    pub variables: Option<BTreeMap<String, GeneratedVariable>>,
    /// What `Init` asked for.
    pub init: Option<RunOptions>,
    run: Option<Run>,
    pub has_workspace: bool,
    /// The plans that were made or loaded, by the name of their file. One that the controller wanted
    /// no file of is held as [`PLAN_FILE`].
    pub plans: BTreeMap<String, HeldPlan>,
    /// How the last plan was made, if it has no file and the controller has not yet shown what it is
    /// for. Such a drift check looks like any other plan, until no `SaveTFPlan` follows.
    pub undeclared_plan: Option<PlanOptions>,
    /// The id that `LoadTFPlan` has named, for a resource whose plans have no file.
    pub pending_id: Option<String>,
    /// What was approved when this reconciliation began, once that has been looked up.
    pub approval: Option<Approval>,
    /// Whether each output is sensitive, as `Output` last told the controller.
    pub sensitive_outputs: BTreeMap<String, bool>,
}

/// What an approval covers.
#[derive(Clone)]
pub(super) enum Approval {
    /// Whatever the revision gives, since no plan of it was stored.
    Revision,
    Plan(Arc<RawPlan>),
}

/// One of the resource's variables.
pub(super) struct GeneratedVariable {
    pub setting: Setting,
    /// The value with other letters and digits where it has secrets.
    pub decoy: Json,
}

pub(super) struct HeldPlan {
    pub bytes: Vec<u8>,
    /// This is `None` until the CLI has read the plan.
    pub draft: Option<Draft>,
    /// How this run made the plan, if it did.
    pub made_with: Option<PlanOptions>,
    /// What the reviews said when the plan was offered.
    pub review: Review,
}

impl HeldPlan {
    pub fn foreign(bytes: Vec<u8>) -> Self {
        Self {
            bytes,
            draft: None,
            made_with: None,
            review: Review::default(),
        }
    }

    pub fn own(draft: Draft, options: &PlanOptions) -> Result<Self> {
        Ok(Self {
            bytes: draft.sealed.bytes()?,
            draft: Some(draft),
            made_with: Some(options.clone()),
            review: Review::default(),
        })
    }
}

impl Instance {
    /// The ID of every instance of controller 0.9.
    pub const OLD_ID: &str = "1";

    pub fn new(id: &str, version: Version, cli_name: Flavor, resource: Resource) -> Self {
        Self {
            id: id.to_owned(),
            resource: resource.into(),
            environment: BTreeMap::new(),
            variables: None,
            init: None,
            run: None,
            has_workspace: false,
            plans: BTreeMap::new(),
            undeclared_plan: None,
            pending_id: None,
            approval: None,
            sensitive_outputs: BTreeMap::new(),
            version,
            cli_name,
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
    pub fn initialised(&self) -> Result<&Run> {
        self.run.as_ref().ok_or_else(|| too_early("Init"))
    }

    /// The run, once it has the resource's variables and workspace too.
    pub fn run(&self) -> Result<&Run> {
        let run = self.initialised()?;

        let spec = &self.resource.spec;
        let has_no_variables =
            spec.vars.is_empty() && spec.vars_from.is_empty() && spec.values.is_none();
        if self.variables.is_none() && !has_no_variables {
            return Err(too_early("GenerateVarsForTF"));
        }
        if !self.has_workspace && self.resource.workspace() != "default" {
            return Err(too_early("SelectWorkspace"));
        }
        Ok(run)
    }

    pub fn run_mut(&mut self) -> Result<&mut Run> {
        self.run()?;
        self.run.as_mut().ok_or_else(|| too_early("Init"))
    }

    /// Whether a service that runs the CLI may plan and apply by itself, since nobody reads the plan.
    pub fn needs_no_saved_plan(&self) -> Result<bool> {
        Ok(self.run()?.applies_remotely() && self.resource.readable_form().is_none())
    }

    /// The plan in the file `name`, as the CLI has read it.
    pub async fn draft(&mut self, name: &str) -> Result<Draft> {
        let run = self.run()?;
        let draft = match self.plans.get(name) {
            Some(HeldPlan {
                draft: Some(draft), ..
            }) => return Ok(draft.clone()),
            Some(held) => run.read_plan(&held.bytes, None).await?,
            None => {
                return Err(Error::invalid(format!(
                    "no plan `{name}` was made or loaded"
                )));
            }
        };
        if let Some(held) = self.plans.get_mut(name) {
            held.draft = Some(draft.clone());
        }
        Ok(draft)
    }
}

fn too_early(rpc: &str) -> Error {
    Error::invalid(format!("{rpc} must come first, and succeed"))
}
