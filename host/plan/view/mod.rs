//! The plan as a review step gets it. It is a new document, written field by field: nothing of the
//! CLI's JSON passes unless it is named in this module.

mod changes;
mod configuration;
mod members;
mod planned_values;
mod secrecy;
mod values;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock};

use changes::{ChangeView, Changes, ResourceView};
use secrecy::Secrecy;
use serde::Serialize;
use serde_json::value::RawValue;

use super::raw::{Check, RawPlan, ResourceChange};
use crate::sandbox::Sections;
use crate::secret::{MASK, Secrets};
use crate::{Json, printable};

/// The parts that can be as large as the changes. Each is masked when a step first asks for it.
const SECTIONS: [&str; 3] = ["variables", "planned_values", "configuration"];

#[derive(Serialize)]
struct View<'a> {
    format_version: &'a str,
    terraform_version: &'a str,
    plan_values: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    applyable: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    complete: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    errored: Option<bool>,
    resource_changes: ResourceViews<'a>,
    resource_drift: ResourceViews<'a>,
    data_sources: Vec<ResourceView<'a>>,
    output_changes: BTreeMap<&'a str, ChangeView<'a>>,
    action_invocations: Vec<InvocationView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    checks: Option<Vec<CheckView<'a>>>,
    sections: Vec<&'static str>,
    /// The other keys of the CLI's JSON, so that a policy which reads one need not take it for absent.
    withheld: Vec<&'a str>,
}

/// Makes each resource's view only as it is written, so that they are never all in memory.
struct ResourceViews<'a>(&'a Changes<'a>, &'a [ResourceChange]);

impl Serialize for ResourceViews<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(changes, resources) = self;
        serializer.collect_seq(resources.iter().map(|resource| changes.resource(resource)))
    }
}

#[derive(Serialize)]
struct InvocationView<'a> {
    address: String,
    r#type: &'a str,
    provider_name: &'a str,
}

#[derive(Serialize)]
struct CheckView<'a> {
    address: BTreeMap<&'a str, Json>,
    status: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    instances: Vec<CheckView<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<ProblemView<'a>>,
}

#[derive(Serialize)]
struct ProblemView<'a> {
    message: &'a str,
}

/// Shows one plan to any number of steps.
pub(crate) struct Viewer {
    plan: Arc<RawPlan>,
    secrecy: Secrecy,
    sections: [OnceLock<Option<Json>>; SECTIONS.len()],
}

impl Viewer {
    pub fn new(plan: &Arc<RawPlan>, secrets: &Secrets) -> Self {
        Self {
            plan: plan.clone(),
            secrecy: Secrecy::new(plan, secrets),
            sections: Default::default(),
        }
    }

    /// Writes the plan as JSON. Returns `None` if values are wanted, and too many are sensitive to
    /// tell which can be shown.
    pub fn view(&self, has_values: bool) -> Option<String> {
        let plan = &*self.plan;
        let mask = &self.secrecy.mask;
        if has_values && mask.overflowed {
            return None;
        }

        let changes = Changes {
            secrecy: &self.secrecy,
            has_values,
        };
        // The prior state has what was read while planning, and the changes have what will be read.
        let state = plan.prior_state().unwrap_or_default();
        let deferred = plan
            .resource_changes
            .iter()
            .filter(|resource| resource.mode == "data");
        let deferred: HashSet<_> = deferred.map(|resource| &resource.address).collect();
        let mut data_sources = state.resources();
        data_sources
            .retain(|(_, source)| source.mode == "data" && !deferred.contains(&source.address));

        let invocations = plan
            .action_invocations
            .iter()
            .map(|invocation| InvocationView {
                address: mask.address(&invocation.address),
                r#type: &invocation.r#type,
                provider_name: &invocation.provider_name,
            });
        let view = View {
            format_version: Some(&*plan.format_version)
                .filter(|text| !text.is_empty())
                .unwrap_or("1.2"),
            terraform_version: &plan.terraform_version,
            plan_values: has_values,
            timestamp: plan.timestamp.as_deref(),
            applyable: plan.applyable,
            complete: plan.complete,
            errored: plan.errored,
            resource_changes: ResourceViews(&changes, &plan.resource_changes),
            resource_drift: ResourceViews(&changes, &plan.resource_drift),
            data_sources: data_sources
                .into_iter()
                .map(|(module, source)| changes.data_source(module, source))
                .collect(),
            output_changes: plan
                .output_changes
                .iter()
                .map(|(name, change)| (&**name, changes.output(change)))
                .collect(),
            action_invocations: invocations.collect(),
            checks: plan
                .checks
                .as_ref()
                .map(|checks| self.checks(checks, has_values)),
            sections: self.section_names(),
            withheld: self.withheld_keys(),
        };
        serde_json::to_string(&view).ok()
    }

    /// Returns the function that gives a step with `plan_values` each large part by its name.
    pub fn into_sections(self: Arc<Self>) -> Sections {
        Arc::new(move |name| self.section(name))
    }

    fn section(&self, name: &str) -> Option<Json> {
        let index = SECTIONS.iter().position(|&section| section == name)?;
        let mask = || {
            let document = self.plan.document.as_ref()?;
            let parts: BTreeMap<String, &RawValue> = serde_json::from_slice(document).ok()?;
            let text = parts.get(name)?.get();
            let section = Json::parse(text).ok()?;
            Some(match name {
                "variables" => configuration::variables(&self.plan, &self.secrecy, section.node()),
                "planned_values" => {
                    planned_values::masked(&self.plan, &self.secrecy, section.node())
                }
                _ => configuration::masked(&self.plan, &self.secrecy, section.node()),
            })
        };
        self.sections[index].get_or_init(mask).clone()
    }

    fn section_names(&self) -> Vec<&'static str> {
        let plan = &self.plan;
        let is_present = [
            !plan.variables.is_empty(),
            plan.planned_values.is_some(),
            plan.configuration.is_some(),
        ];
        let sections = SECTIONS.into_iter().zip(is_present);
        let sections = sections.filter(|&(_, is_present)| is_present && plan.document.is_some());
        sections.map(|(name, _)| name).collect()
    }

    fn withheld_keys(&self) -> Vec<&str> {
        let plan = &self.plan;
        let mut keys: Vec<_> = plan.other_keys.keys().map(String::as_str).collect();
        keys.retain(|key| !self.secrecy.mask.hides_text(key));
        if plan.prior_state.is_some() || plan.document.is_none() {
            keys.push("prior_state");
        }
        if plan.document.is_none() {
            keys.extend(SECTIONS);
        }
        keys
    }

    /// A check's message can quote any value, so it needs `has_values`.
    fn checks<'a>(&self, checks: &'a [Check], has_values: bool) -> Vec<CheckView<'a>> {
        let mask = &self.secrecy.mask;
        let address_part = |(key, value): (&'a String, &Json)| {
            let masked = match &**key {
                "kind" | "mode" | "type" | "name" => value.clone(),
                "to_display" | "module" => Json::string(&mask.address(&value.to_text())),
                "instance_key" => self.secrecy.key(value.node()),
                _ => return None,
            };
            Some((&**key, masked))
        };

        let view = |check: &'a Check| {
            let messages = check
                .problems
                .iter()
                .filter(|_| has_values)
                .map(|problem| &*problem.message);
            let problems = messages.map(|message| ProblemView {
                message: if mask.text(message) != printable(message) {
                    MASK
                } else {
                    message
                },
            });
            CheckView {
                address: check.address.iter().filter_map(address_part).collect(),
                status: &check.status,
                instances: self.checks(&check.instances, has_values),
                problems: problems.collect(),
            }
        };
        checks.iter().map(view).collect()
    }
}
