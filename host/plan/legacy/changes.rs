//! Converts a legacy plan's diffs to the model that every plan shares.

use std::collections::{BTreeMap, HashMap};

use super::Plan;
use super::config::{Mode, Resource};
use super::diff::InstanceDiff;
use super::flatmap::{self, Flat, Leaf};
use super::state::ResourceState;
use crate::Json;
use crate::plan::raw::{RawChange, RawPlan, ResourceChange};

/// How these versions write an unknown value inside a string.
const UNKNOWN: &str = "74D93920-ED26-11E3-AC10-0800200C9A66";

impl Plan {
    pub(in crate::plan) fn to_raw(&self) -> RawPlan {
        let states: HashMap<_, _> = self
            .state
            .modules
            .iter()
            .map(|module| (&module.path, module))
            .collect();

        let mut resource_changes = Vec::new();
        for module in &self.diff.modules {
            let names = module.path.get(1..).unwrap_or_default();
            let tree = names
                .iter()
                .try_fold(&self.module, |tree, name| tree.children.get(name));
            let blocks = tree.map_or(&[][..], |tree| &tree.config.resources);
            let blocks: HashMap<_, _> = blocks
                .iter()
                .map(|block| {
                    (
                        (block.mode == Mode::Data, &*block.r#type, &*block.name),
                        block,
                    )
                })
                .collect();

            for (key, diff) in &module.resources {
                let instance = Instance::from_key(names, key);
                let state = states
                    .get(&module.path)
                    .and_then(|module| module.resources.get(key));
                let block = blocks
                    .get(&(instance.is_data, instance.r#type, instance.name))
                    .copied();
                resource_changes.extend(instance.change(diff, state, block));
            }
        }

        let outputs = self
            .state
            .modules
            .iter()
            .flat_map(|module| module.outputs.values());
        RawPlan {
            terraform_version: self.terraform_version.clone(),
            other_secrets: outputs
                .filter(|output| output.sensitive)
                .filter_map(|output| output.value.clone())
                .collect(),
            resource_changes,
            ..RawPlan::default()
        }
    }
}

struct Instance<'a> {
    modules: &'a [String],
    is_data: bool,
    r#type: &'a str,
    name: &'a str,
    index: Option<u64>,
}

impl<'a> Instance<'a> {
    /// Reads a key of the form `[data.]TYPE.NAME[.INDEX]`.
    fn from_key(modules: &'a [String], key: &'a str) -> Self {
        let plain = key.strip_prefix("data.").unwrap_or(key);
        let (r#type, rest) = plain.split_once('.').unwrap_or((plain, ""));
        let indexed = rest
            .rsplit_once('.')
            .and_then(|(name, index)| Some((name, Some(index.parse().ok()?))));
        let (name, index) = indexed.unwrap_or((rest, None));
        Self {
            modules,
            is_data: plain.len() < key.len(),
            r#type,
            name,
            index,
        }
    }

    /// The actions as `show -json` would list them, or `None` for what `terraform show` leaves out.
    fn actions(
        &self,
        diff: &InstanceDiff,
        block: Option<&Resource>,
    ) -> Option<&'static [&'static str]> {
        let is_new = diff.destroy_tainted
            || diff
                .attributes
                .values()
                .any(|attribute| attribute.requires_new);
        if is_new && (diff.destroy || diff.destroy_tainted) {
            let creates_first = block.is_some_and(|block| block.lifecycle.create_before_destroy);
            if creates_first {
                Some(&["create", "delete"])
            } else {
                Some(&["delete", "create"])
            }
        } else if diff.destroy || diff.destroy_deposed {
            if self.is_data {
                None
            } else {
                Some(&["delete"])
            }
        } else if is_new {
            Some(if self.is_data { &["read"] } else { &["create"] })
        } else if diff.attributes.is_empty() {
            None
        } else {
            Some(&["update"])
        }
    }

    fn change(
        &self,
        diff: &InstanceDiff,
        state: Option<&ResourceState>,
        block: Option<&Resource>,
    ) -> Option<ResourceChange> {
        let actions = self.actions(diff, block)?;
        let is_deposed = actions == ["delete"] && !diff.destroy;
        let object = state.and_then(|state| {
            if is_deposed {
                state.deposed.first()
            } else {
                state.primary.as_ref()
            }
        });

        let modules: String = self
            .modules
            .iter()
            .map(|name| format!("module.{name}."))
            .collect();
        let (mode, prefix) = if self.is_data {
            ("data", "data.")
        } else {
            ("managed", "")
        };
        let index = self
            .index
            .map(|index| format!("[{index}]"))
            .unwrap_or_default();

        let provider = [
            block.map(|block| &*block.provider),
            state.and_then(|state| state.provider.rsplit("provider.").next()),
            self.r#type.split('_').next(),
        ];
        let provider = provider
            .into_iter()
            .flatten()
            .find(|name| !name.is_empty())
            .and_then(|name| name.split('.').next());

        Some(ResourceChange {
            next_address: None,
            address: format!("{modules}{prefix}{}.{}{index}", self.r#type, self.name),
            previous_address: None,
            module_address: modules.strip_suffix('.').map(str::to_owned),
            mode: mode.to_owned(),
            r#type: self.r#type.to_owned(),
            name: self.name.to_owned(),
            index: self
                .index
                .map(|index| Json::from_compact(index.to_string())),
            provider_name: provider.unwrap_or_default().to_owned(),
            // These versions give a deposed object no key.
            deposed: is_deposed.then(String::new),
            action_reason: diff
                .destroy_tainted
                .then(|| "replace_because_tainted".to_owned()),
            change: values(actions, diff, object.map(|object| &object.attributes)),
        })
    }
}

/// Rebuilds both sides of a change from its diff and the attributes in the state.
fn values(
    actions: &[&str],
    diff: &InstanceDiff,
    stored: Option<&BTreeMap<String, String>>,
) -> RawChange {
    let has_before = !matches!(actions, ["create" | "read"]);
    let before = match stored {
        Some(stored) if has_before => leaves_before(diff, stored),
        _ => BTreeMap::new(),
    };
    let after = leaves_after(diff, before.clone());
    let before = has_before.then(|| flatmap::expand(before));
    let after = (actions != ["delete"]).then(|| flatmap::expand(after));

    // Terraform adds `id` to the causes of every replacement.
    let forcing = diff
        .attributes
        .iter()
        .filter(|(key, attribute)| attribute.requires_new && *key != "id");
    let mut forcing: Vec<_> = forcing
        .filter_map(|(key, _)| Some(Json::list(&[Json::string(key.split('.').next()?)])))
        .collect();
    forcing.dedup();

    RawChange {
        actions: actions.iter().map(|&action| action.to_owned()).collect(),
        before: before.as_ref().map(flatmap::Value::to_json),
        after: after.as_ref().map(flatmap::Value::to_json),
        after_unknown: after
            .as_ref()
            .map(|value| value.flags(|leaf| leaf.text.is_none())),
        before_sensitive: before
            .as_ref()
            .map(|value| value.flags(|leaf| leaf.sensitive)),
        after_sensitive: after
            .as_ref()
            .map(|value| value.flags(|leaf| leaf.sensitive)),
        unvouched: before
            .as_ref()
            .map(|value| value.flags(|leaf| leaf.unvouched)),
        replace_paths: (actions.len() == 2).then(|| Json::list(&forcing)),
        ..RawChange::default()
    }
}

fn leaves_before<'a>(diff: &InstanceDiff, stored: &'a BTreeMap<String, String>) -> Flat<'a> {
    let mut leaves = BTreeMap::new();
    for (key, text) in stored {
        let attribute = diff.attributes.get(key);
        let leaf = Leaf {
            text: Some(text),
            sensitive: attribute.is_some_and(|attribute| attribute.sensitive),
            unvouched: attribute.is_none(),
        };
        leaves.insert(&**key, leaf);
    }
    leaves
}

/// Applies `diff` to the leaves from before the change.
fn leaves_after<'a>(diff: &'a InstanceDiff, mut leaves: Flat<'a>) -> Flat<'a> {
    for (key, attribute) in &diff.attributes {
        if attribute.new_removed {
            leaves.remove(&**key);
            continue;
        }
        let is_known = !attribute.new_computed && !attribute.new.contains(UNKNOWN);
        let leaf = Leaf {
            text: is_known.then_some(&*attribute.new),
            sensitive: attribute.sensitive,
            unvouched: false,
        };
        leaves.insert(key, leaf);
    }
    leaves
}
