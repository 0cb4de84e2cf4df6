//! From a legacy plan's diffs to the model that every plan shares.

use std::collections::{BTreeMap, HashMap};

use super::Plan;
use super::config::{Mode, Resource};
use super::diff::InstanceDiff;
use super::flatmap::{self, Leaf};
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
            let blocks = tree.iter().flat_map(|tree| &tree.config.resources);
            let blocks: HashMap<_, _> = blocks
                .map(|it| ((it.mode == Mode::Data, &*it.r#type, &*it.name), it))
                .collect();
            for (key, diff) in &module.resources {
                let instance = Instance::named(names, key);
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
                .filter(|it| it.sensitive)
                .filter_map(|it| it.value.clone())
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
    fn named(modules: &'a [String], key: &'a str) -> Self {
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

    /// `None` for what `terraform show` leaves out.
    fn actions(
        &self,
        diff: &InstanceDiff,
        block: Option<&Resource>,
    ) -> Option<&'static [&'static str]> {
        let is_new = diff.destroy_tainted || diff.attributes.values().any(|it| it.requires_new);
        Some(if is_new && (diff.destroy || diff.destroy_tainted) {
            let creates_first = block.is_some_and(|it| it.lifecycle.create_before_destroy);
            if creates_first {
                &["create", "delete"]
            } else {
                &["delete", "create"]
            }
        } else if diff.destroy || diff.destroy_deposed {
            (!self.is_data).then_some(&["delete"])?
        } else if is_new {
            if self.is_data { &["read"] } else { &["create"] }
        } else {
            (!diff.attributes.is_empty()).then_some(&["update"])?
        })
    }

    fn change(
        &self,
        diff: &InstanceDiff,
        state: Option<&ResourceState>,
        block: Option<&Resource>,
    ) -> Option<ResourceChange> {
        let actions = self.actions(diff, block)?;
        let is_deposed = actions == ["delete"] && !diff.destroy;
        let object = state.and_then(|it| {
            if is_deposed {
                it.deposed.first()
            } else {
                it.primary.as_ref()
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
            block.map(|it| &*it.provider),
            state.and_then(|it| it.provider.rsplit("provider.").next()),
            self.r#type.split('_').next(),
        ];
        let provider = provider
            .into_iter()
            .flatten()
            .find(|it| !it.is_empty())
            .and_then(|it| it.split('.').next());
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
            change: values(actions, diff, object.map(|it| &it.attributes)),
        })
    }
}

fn values(
    actions: &[&str],
    diff: &InstanceDiff,
    stored: Option<&BTreeMap<String, String>>,
) -> RawChange {
    let mut before = BTreeMap::new();
    for (key, text) in stored
        .into_iter()
        .flatten()
        .filter(|_| !matches!(actions, ["create" | "read"]))
    {
        let attribute = diff.attributes.get(key);
        let sensitive = attribute.is_some_and(|it| it.sensitive);
        before.insert(
            &**key,
            Leaf {
                text: Some(text),
                sensitive,
                unvouched: attribute.is_none(),
            },
        );
    }
    let mut after = before.clone();
    for (key, attribute) in &diff.attributes {
        let text =
            Some(&*attribute.new).filter(|text| !attribute.new_computed && !text.contains(UNKNOWN));
        match attribute.new_removed {
            true => after.remove(&**key),
            false => after.insert(
                key,
                Leaf {
                    text,
                    sensitive: attribute.sensitive,
                    unvouched: false,
                },
            ),
        };
    }
    let before = (!matches!(actions, ["create" | "read"])).then(|| flatmap::expand(before));
    let after = (actions != ["delete"]).then(|| flatmap::expand(after));

    // Terraform adds `id` to the causes of every replacement.
    let forcing = diff
        .attributes
        .iter()
        .filter(|(key, it)| it.requires_new && *key != "id");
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
            .map(|it| it.flags(|leaf| leaf.text.is_none())),
        before_sensitive: before.as_ref().map(|it| it.flags(|leaf| leaf.sensitive)),
        after_sensitive: after.as_ref().map(|it| it.flags(|leaf| leaf.sensitive)),
        unvouched: before.as_ref().map(|it| it.flags(|leaf| leaf.unvouched)),
        replace_paths: (actions.len() == 2).then(|| Json::list(&forcing)),
        importing: None,
    }
}
