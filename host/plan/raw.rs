//! The one model behind every plan, in the shape of `show -json`. It holds secrets in the clear.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use bytes::Bytes;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Action;
use crate::literal::address;
use crate::report::Result;
use crate::{Error, ErrorKind, Json};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct RawPlan {
    pub(super) format_version: String,
    pub(super) terraform_version: String,
    pub(super) resource_changes: Vec<ResourceChange>,
    pub(super) resource_drift: Vec<ResourceChange>,
    pub(super) output_changes: BTreeMap<String, RawChange>,
    pub(super) action_invocations: Vec<Invocation>,
    pub(super) variables: BTreeMap<String, Variable>,
    pub(super) configuration: Option<Configuration>,
    pub(super) checks: Option<Vec<Check>>,
    pub(super) timestamp: Option<String>,
    /// Whether an apply would leave nothing for another plan to do.
    pub complete: Option<bool>,
    pub applyable: Option<bool>,
    pub(super) prior_state: Option<Box<RawValue>>,
    /// Secrets that a legacy plan marks outside its changes.
    #[serde(skip)]
    pub(super) other_secrets: Vec<Json>,
    /// The resources whose marks alone change. They are among the changes as no-ops.
    #[serde(skip)]
    pub remarked: HashSet<String>,
    /// Whether an output's mark alone changes.
    #[serde(skip)]
    pub(super) has_remarked_outputs: bool,
    #[serde(skip)]
    pub added_marks: AddedMarks,
    /// Whether planning failed, so that the plan stops short.
    pub errored: Option<bool>,
    pub(super) planned_values: Option<IgnoredAny>,
    pub(super) values: Option<IgnoredAny>,
    pub(super) lineage: Option<IgnoredAny>,
    #[serde(flatten)]
    pub(super) other_keys: BTreeMap<String, IgnoredAny>,
    /// All that `show -json` printed, for the parts that only some review steps ask for. A plan that
    /// no such CLI made has none.
    #[serde(skip)]
    pub(super) document: Option<Bytes>,
}

/// What in the root module is sensitive only because tfbox marks it while the CLI plans.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct AddedMarks {
    pub variables: BTreeSet<String>,
    /// The outputs that the module leaves unmarked, whether or not those variables reach them.
    pub outputs: BTreeSet<String>,
}

impl AddedMarks {
    pub fn is_empty(&self) -> bool {
        self.variables.is_empty()
    }
}

#[derive(Deserialize, PartialEq)]
pub(super) struct ResourceChange {
    pub address: String,
    pub previous_address: Option<String>,
    /// For a resource that is forgotten, the address that takes over its object.
    pub next_address: Option<String>,
    pub module_address: Option<String>,
    pub mode: String,
    pub r#type: String,
    pub name: String,
    pub index: Option<Json>,
    #[serde(default)]
    pub provider_name: String,
    pub deposed: Option<String>,
    pub action_reason: Option<String>,
    pub change: RawChange,
}

#[derive(Default, Deserialize, PartialEq)]
pub(super) struct RawChange {
    pub actions: Vec<String>,
    #[serde(default, deserialize_with = "Json::from_borrowed")]
    pub before: Option<Json>,
    #[serde(default, deserialize_with = "Json::from_borrowed")]
    pub after: Option<Json>,
    #[serde(default, deserialize_with = "Json::from_borrowed")]
    pub after_unknown: Option<Json>,
    #[serde(default, deserialize_with = "Json::from_borrowed")]
    pub before_sensitive: Option<Json>,
    #[serde(default, deserialize_with = "Json::from_borrowed")]
    pub after_sensitive: Option<Json>,
    pub replace_paths: Option<Json>,
    pub importing: Option<Json>,
    pub before_identity: Option<Json>,
    pub after_identity: Option<Json>,
    pub generated_config: Option<IgnoredAny>,
    /// Marks what an old plan does not say to be either sensitive or not.
    #[serde(skip)]
    pub unvouched: Option<Json>,
}

#[derive(Deserialize, PartialEq)]
pub(super) struct Invocation {
    pub address: String,
    #[serde(default)]
    pub r#type: String,
    #[serde(default)]
    pub provider_name: String,
}

/// The conditions of one `check` block, resource, output or variable.
#[derive(Deserialize)]
pub(super) struct Check {
    pub address: BTreeMap<String, Json>,
    #[serde(default)]
    pub status: String,
    #[serde(default)]
    pub instances: Vec<Check>,
    #[serde(default)]
    pub problems: Vec<Problem>,
}

#[derive(Deserialize)]
pub(super) struct Problem {
    pub message: String,
}

#[derive(Deserialize)]
pub(super) struct Variable {
    pub value: Option<Json>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Configuration {
    pub root_module: ConfiguredModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ConfiguredModule {
    pub resources: Vec<ConfiguredResource>,
    pub module_calls: BTreeMap<String, ModuleCall>,
    pub variables: BTreeMap<String, Declaration>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ConfiguredResource {
    pub address: String,
    pub expressions: BTreeMap<String, IgnoredAny>,
    pub provisioners: Vec<Provisioner>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Provisioner {
    pub r#type: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ModuleCall {
    pub module: ConfiguredModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Declaration {
    sensitive: bool,
    ephemeral: bool,
    pub default: Option<Json>,
}

impl Declaration {
    pub fn is_secret(&self) -> bool {
        self.sensitive || self.ephemeral
    }
}

impl RawPlan {
    /// Reads what `show -json` prints. No error quotes the text, and each completes "the plan ..."
    /// or "FILE ...".
    pub fn parse(json: Bytes) -> Result<Self, String> {
        Ok(Self {
            document: Some(json.clone()),
            ..Self::parse_changes(&json)?
        })
    }

    /// As [`parse`](Self::parse), for a document whose other parts are not for review steps to see.
    pub fn parse_changes(json: &[u8]) -> Result<Self, String> {
        let json = str::from_utf8(json).map_err(|cause| match cause.error_len() {
            Some(_) => "is not UTF-8",
            None => "is truncated",
        })?;
        let mut plan: Self =
            serde_json::from_str(json).map_err(|cause| match cause.to_string() {
                _ if cause.is_eof() => "is truncated".to_owned(),
                text if cause.is_syntax() || text.starts_with("missing field") => {
                    format!("is not a plan in JSON: {text}")
                }
                _ => format!(
                    "is not a plan in JSON, from line {}, column {}",
                    cause.line(),
                    cause.column()
                ),
            })?;
        plan.check_is_whole_plan()?;

        if plan.format_version.starts_with("0.") {
            plan.doubt_unmarked_credentials(json);
        }
        plan.drop_changes_of_marks();
        plan.find_successors();
        plan.restore_output_marks();
        Ok(plan)
    }

    /// Refuses a state, and a plan that this version cannot show in full.
    fn check_is_whole_plan(&self) -> Result<(), String> {
        let version = &self.format_version;
        if self.lineage.is_some() || self.values.is_some() {
            return Err("is a state, not a plan".to_owned());
        } else if version.is_empty() {
            return Err("is JSON, but not a plan: it has no `format_version`".to_owned());
        } else if version.split('.').next() != Some("1") && !matches!(&**version, "0.1" | "0.2") {
            return Err(format!(
                "has the format version {version:.20}, and this tfbox reads only 0.1, 0.2 and 1.x"
            ));
        } else if self.planned_values.is_none()
            && self.resource_changes.is_empty()
            && self.output_changes.is_empty()
            && !self.has_failed()
        {
            // An empty state would pass every review.
            return Err("is not a plan; an empty state looks like this".to_owned());
        }

        // What cannot be shown whole is not shown at all.
        if let Some(change) = self.changes().find(|change| change.action().is_err()) {
            return Err(format!(
                "has the action {:.40}, which this tfbox does not know",
                change.actions.join("+")
            ));
        }
        Ok(())
    }

    /// Gives the `output` of each `terraform_data` the marks of its `input`, which the CLI loses.
    fn restore_output_marks(&mut self) {
        let resources = self
            .resource_changes
            .iter_mut()
            .chain(&mut self.resource_drift);
        for resource in resources.filter(|resource| resource.r#type == "terraform_data") {
            if let Some(marks) = &mut resource.change.before_sensitive {
                mark_output_as_input(marks);
            }
            if let Some(marks) = &mut resource.change.after_sensitive {
                mark_output_as_input(marks);
            }
        }
    }

    /// Parses a plan that the CLI has just printed, so that a problem is reported as the CLI's.
    pub fn from_cli(json: Bytes) -> Result<Self> {
        Self::parse(json)
            .map_err(|problem| Error::new(ErrorKind::Cli, format!("the plan {problem}")))
    }

    pub fn has_failed(&self) -> bool {
        self.errored == Some(true)
    }

    /// Refuses a plan that stops short. It can be shown, but no review could vouch for it.
    pub fn require_success(&self) -> Result<()> {
        if self.has_failed() {
            let message = "the plan is incomplete, since planning failed";
            return Err(Error::new(ErrorKind::PlanFile, message));
        }
        Ok(())
    }

    /// The root module and all below it, each with the start of its resources' addresses.
    pub(super) fn modules(&self) -> Vec<(String, &ConfiguredModule)> {
        let configuration = self.configuration.as_ref();
        configuration.map_or_else(Vec::new, |configuration| configuration.root_module.all())
    }

    /// The block of each resource, by its address without keys.
    pub(super) fn resource_blocks(&self) -> HashMap<String, &ConfiguredResource> {
        let mut blocks = HashMap::new();
        for (prefix, module) in self.modules() {
            for resource in &module.resources {
                blocks.insert(format!("{prefix}{}", resource.address), resource);
            }
        }
        blocks
    }

    /// Whether the plan's own code has a provisioner that runs a command.
    pub fn runs_commands(&self) -> bool {
        let blocks = self.resource_blocks();
        let mut provisioners = blocks.values().flat_map(|block| &block.provisioners);
        provisioners.any(|provisioner| provisioner.r#type == "local-exec")
    }

    pub(super) fn changes(&self) -> impl Iterator<Item = &RawChange> {
        let resources = self.resource_changes.iter().chain(&self.resource_drift);
        resources
            .map(|resource| &resource.change)
            .chain(self.output_changes.values())
    }

    /// Every resource's address, without keys.
    pub fn resource_names(&self) -> HashSet<String> {
        self.resource_changes
            .iter()
            .map(|resource| address::without_keys(&resource.address))
            .collect()
    }

    pub fn variable(&self, name: &str) -> Option<&Json> {
        self.variables.get(name)?.value.as_ref()
    }

    /// The values of the variables that the root module declares sensitive.
    pub fn sensitive_variables(&self) -> impl Iterator<Item = &Json> {
        let declared = self
            .configuration
            .iter()
            .flat_map(|configuration| &configuration.root_module.variables);
        declared
            .filter(|(_, declaration)| declaration.sensitive)
            .filter_map(|(name, _)| self.variable(name))
    }

    pub fn does_the_same_as(&self, other: &Self) -> bool {
        self.resource_changes == other.resource_changes
            && self.output_changes == other.output_changes
            && self.action_invocations == other.action_invocations
    }
}

fn mark_output_as_input(marks: &mut Json) {
    let Some(input) = marks.node().member("input").map(|mark| mark.to_json()) else {
        return;
    };

    let others = marks
        .node()
        .members()
        .into_iter()
        .filter(|(name, _)| name != "output");
    let others: Vec<_> = others
        .map(|(name, mark)| (name.into_owned(), mark.to_json()))
        .collect();
    *marks = Json::object(
        others
            .iter()
            .map(|(name, mark)| (&**name, mark))
            .chain([("output", &input)]),
    );
}

impl RawChange {
    /// The action is `Ok(None)` if nothing happens, and `Err` if tfbox does not know it.
    pub fn action(&self) -> Result<Option<Action>, ()> {
        let actions: Vec<_> = self.actions.iter().map(String::as_str).collect();
        Ok(Some(match actions[..] {
            // OpenTofu lists the opening of an ephemeral resource, which changes nothing.
            ["no-op" | "open"] => return Ok(None),
            ["create"] => Action::Create,
            ["update"] => Action::Update,
            ["delete" | "forget", "create"] | ["create", "delete" | "forget"] => Action::Replace,
            ["delete"] => Action::Delete,
            ["read"] => Action::Read,
            ["forget"] => Action::Forget,
            _ => return Err(()),
        }))
    }
}

impl ResourceChange {
    pub fn moved_from(&self) -> Option<&str> {
        self.previous_address
            .as_deref()
            .filter(|&previous| previous != self.address)
    }

    /// The most drastic thing that happens to the resource.
    pub fn action(&self) -> Option<Action> {
        let importing = self.change.importing.as_ref().map(|_| Action::Import);
        self.change
            .action()
            .ok()?
            .or(importing)
            .or(self.moved_from().map(|_| Action::Move))
    }
}

impl ConfiguredModule {
    fn all(&self) -> Vec<(String, &Self)> {
        let mut modules = vec![(String::new(), self)];
        let mut done = 0;
        while let Some((prefix, module)) = modules.get(done).cloned() {
            modules.extend(
                module
                    .module_calls
                    .iter()
                    .map(|(name, call)| (format!("{prefix}module.{name}."), &call.module)),
            );
            done += 1;
        }
        modules
    }
}
