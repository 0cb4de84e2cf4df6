//! The plan as a review step gets it. It is a new document, written field by field: nothing of the
//! CLI's JSON passes unless it is named here.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use serde::de::IgnoredAny;

use super::Action;
use super::mask::Mask;
use super::raw::{RawChange, RawPlan, ResourceChange};
use super::sides::{Key, Sides};
use super::view_values::{IsDerived, ValuesView};
use crate::Json;
use crate::literal::address;
use crate::secret::{MASK, Secrets};
use crate::value::json::Node;

/// Attributes that never count as derived from a secret. Providers merge them from what users
/// wrote, and policies depend on them.
const LABELS: [&str; 5] = [
    "tags",
    "tags_all",
    "labels",
    "effective_labels",
    "terraform_labels",
];

#[derive(Serialize)]
struct View<'a> {
    format_version: &'static str,
    terraform_version: &'a str,
    plan_values: bool,
    resource_changes: Vec<ResourceView<'a>>,
    resource_drift: Vec<ResourceView<'a>>,
    output_changes: BTreeMap<&'a str, ChangeView<'a>>,
    action_invocations: Vec<InvocationView<'a>>,
}

#[derive(Serialize)]
struct ResourceView<'a> {
    address: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    module_address: Option<String>,
    mode: &'a str,
    r#type: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<Json>,
    provider_name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    deposed: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action_reason: Option<&'a str>,
    #[serde(serialize_with = "or_no_op")]
    action: Option<Action>,
    change: ChangeView<'a>,
}

#[derive(Serialize)]
struct ChangeView<'a> {
    actions: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    changed: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replace_paths: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    importing: Option<Json>,
    #[serde(flatten)]
    values: Option<ValuesView>,
}

#[derive(Serialize)]
struct InvocationView<'a> {
    address: String,
    r#type: &'a str,
    provider_name: &'a str,
}

fn or_no_op<S: serde::Serializer>(
    action: &Option<Action>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match action {
        Some(action) => action.serialize(serializer),
        None => serializer.serialize_str("no-op"),
    }
}

struct Viewer<'a> {
    mask: Mask<'a>,
    has_values: bool,
    /// The attributes that the module sets, by the resource's address without keys.
    configured: HashMap<String, &'a BTreeMap<String, IgnoredAny>>,
}

impl RawPlan {
    /// Writes the plan as JSON for a review step. Returns `None` if values are wanted, and too many
    /// are sensitive to tell which can be shown.
    pub fn view(&self, secrets: &Secrets, has_values: bool) -> Option<String> {
        let modules = self.configuration.root_module.all();
        let configured = modules.iter().flat_map(|(prefix, module)| {
            module.resources.iter().map(move |resource| {
                (
                    format!("{prefix}{}", resource.address),
                    &resource.expressions,
                )
            })
        });
        let mut viewer = Viewer {
            mask: Mask::new(self, secrets),
            has_values,
            configured: configured.collect(),
        };
        viewer.mask.learn_prior_state(self);
        viewer.learn_digests(self);
        if has_values && viewer.mask.overflowed {
            return None;
        }

        let invocations = self
            .action_invocations
            .iter()
            .map(|invocation| InvocationView {
                address: viewer.mask.address(&invocation.address),
                r#type: &invocation.r#type,
                provider_name: &invocation.provider_name,
            });
        let outputs = self
            .output_changes
            .iter()
            .map(|(name, change)| (&**name, viewer.output(change)));
        let view = View {
            format_version: "1.2",
            terraform_version: &self.terraform_version,
            plan_values: has_values,
            resource_changes: self
                .resource_changes
                .iter()
                .map(|resource| viewer.resource(resource))
                .collect(),
            resource_drift: self
                .resource_drift
                .iter()
                .map(|resource| viewer.resource(resource))
                .collect(),
            output_changes: outputs.collect(),
            action_invocations: invocations.collect(),
        };
        serde_json::to_string(&view).ok()
    }
}

impl Viewer<'_> {
    /// A digest of a secret stays hidden when another resource or an output takes it up.
    fn learn_digests(&mut self, plan: &RawPlan) {
        let is_digest = |name: &str| {
            ["sha1", "sha256", "sha512", "md5", "hash", "digest"]
                .iter()
                .any(|word| name.contains(word))
        };
        let changes = plan.resource_changes.iter().chain(&plan.resource_drift);
        // Look for these words first, since the search for secrets costs far more.
        let holders: Vec<_> = changes
            .map(|resource| Sides::from_change(&resource.change))
            .filter(|&sides| {
                sides.values().any(|value| is_digest(value.as_str())) && self.holds_secret(sides, 0)
            })
            .collect();

        for (name, value) in holders
            .into_iter()
            .flat_map(Sides::values)
            .flat_map(Node::members)
        {
            if is_digest(&name) && value.is_string() && value.as_str().len() > 16 {
                self.mask.add(value);
            }
        }
    }

    /// Whether a change has a secret in its values. A mark on a null does not count: providers mark
    /// every password that could be set.
    fn holds_secret(&self, sides: Sides<'_>, depth: usize) -> bool {
        if sides.values().any(|value| self.mask.hides(value)) {
            return true;
        }
        if !sides.is_marked_within() {
            return false;
        }

        let children = sides.children(depth);
        if children.is_empty() {
            return sides.values().next().is_some();
        }
        children
            .into_values()
            .any(|child| child.is_marked_within() && self.holds_secret(child, depth + 1))
    }

    fn resource<'a>(&self, resource: &'a ResourceChange) -> ResourceView<'a> {
        let holds_secret =
            self.has_values && self.holds_secret(Sides::from_change(&resource.change), 0);
        let configured = if holds_secret {
            self.configured
                .get(&address::without_keys(&resource.address))
        } else {
            None
        };
        let is_derived = |name: &str| {
            holds_secret
                && !LABELS.contains(&name)
                && configured.is_none_or(|expressions| !expressions.contains_key(name))
        };

        let index = resource.index.as_ref();
        ResourceView {
            address: self.mask.address(&resource.address),
            previous_address: resource
                .moved_from()
                .map(|address| self.mask.address(address)),
            next_address: resource
                .next_address
                .as_ref()
                .map(|address| self.mask.address(address)),
            module_address: resource
                .module_address
                .as_ref()
                .map(|address| self.mask.address(address)),
            mode: &resource.mode,
            r#type: &resource.r#type,
            name: &resource.name,
            index: index.map(|index| {
                if index.node().is_string() && self.mask.hides(index.node()) {
                    Json::string(MASK)
                } else {
                    index.clone()
                }
            }),
            provider_name: &resource.provider_name,
            deposed: resource.deposed.as_deref(),
            action_reason: resource.action_reason.as_deref(),
            action: resource.action(),
            change: self.change(&resource.change, holds_secret, Some(&is_derived)),
        }
    }

    fn output<'a>(&self, change: &'a RawChange) -> ChangeView<'a> {
        self.change(
            change,
            self.has_values && self.holds_secret(Sides::from_change(change), 0),
            None,
        )
    }

    /// `is_derived` is `None` for an output.
    fn change<'a>(
        &self,
        change: &'a RawChange,
        holds_secret: bool,
        is_derived: Option<IsDerived<'_>>,
    ) -> ChangeView<'a> {
        let sides = Sides::from_change(change);
        let changed = is_derived.map(|_| changed_attributes(sides));

        let is_plain = self.has_values && !holds_secret;
        // Beyond its first step, a path is made of keys, which are values.
        let shorten = |path: Node<'_>| match path.items().first() {
            Some(first) if !is_plain || self.mask.hides(path) => Json::list(&[first.to_json()]),
            _ => path.to_json(),
        };
        let paths = change.replace_paths.as_ref().map(|paths| {
            paths
                .node()
                .items()
                .into_iter()
                .map(shorten)
                .collect::<Vec<_>>()
        });

        let importing = change.importing.as_ref().map(|importing| {
            let id = importing
                .node()
                .member("id")
                .filter(|&id| is_plain && !self.mask.hides(id));
            Json::object([("id", &id.map_or_else(|| Json::string(MASK), Node::to_json))])
        });

        let values = self
            .has_values
            .then(|| ValuesView::new(&self.mask, sides, is_derived));
        ChangeView {
            actions: &change.actions,
            changed,
            replace_paths: paths.map(|paths| Json::list(&paths)),
            importing,
            values,
        }
    }
}

/// The names of a resource's top-level attributes that change.
fn changed_attributes(sides: Sides<'_>) -> Vec<String> {
    if sides.is_unchanged() {
        return Vec::new();
    }
    sides
        .split()
        .into_iter()
        .filter_map(|(key, child)| match key {
            Key::Name(name) if !child.is_unchanged() => Some(name.into_owned()),
            _ => None,
        })
        .collect()
}
