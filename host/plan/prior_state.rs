//! The state from which a plan starts, after its refresh.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::raw::RawPlan;
use crate::Json;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document<'a> {
    #[serde(borrow)]
    values: PriorState<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PriorState<'a> {
    pub outputs: BTreeMap<String, StateOutput>,
    #[serde(borrow)]
    root_module: StateModule<'a>,
}

#[derive(Deserialize)]
pub(super) struct StateOutput {
    pub sensitive: Option<Json>,
    pub value: Option<Json>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateModule<'a> {
    address: Option<String>,
    #[serde(borrow)]
    resources: Vec<StateResource<'a>>,
    #[serde(borrow)]
    child_modules: Vec<StateModule<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StateResource<'a> {
    pub address: String,
    pub mode: String,
    pub r#type: String,
    pub name: String,
    pub index: Option<Json>,
    pub provider_name: String,
    #[serde(borrow)]
    pub values: Option<&'a RawValue>,
    pub sensitive_values: Option<Json>,
}

impl RawPlan {
    /// The prior state, which is empty if the plan has none, and `None` if it cannot be read.
    pub(super) fn prior_state(&self) -> Option<PriorState<'_>> {
        let text = self.prior_state.as_ref().map_or("{}", |state| state.get());
        let document: Document<'_> = serde_json::from_str(text).ok()?;
        Some(document.values)
    }
}

impl<'a> PriorState<'a> {
    /// The resources and data sources of all modules, each with its module's address.
    pub fn resources(&self) -> Vec<(Option<&str>, &StateResource<'a>)> {
        let mut resources = Vec::new();
        let mut pending = vec![&self.root_module];
        while let Some(module) = pending.pop() {
            let address = module.address.as_deref();
            resources.extend(module.resources.iter().map(|resource| (address, resource)));
            pending.extend(module.child_modules.iter().rev());
        }
        resources
    }
}
