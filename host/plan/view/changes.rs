//! The changes of resources and outputs, as a review step gets them.

use serde::Serialize;

use super::secrecy::Secrecy;
use super::values::{IsDerived, ValuesView};
use crate::plan::prior_state::StateResource;
use crate::plan::raw::{RawChange, ResourceChange};
use crate::plan::sides::{Key, Sides, UNKNOWN};
use crate::secret::MASK;
use crate::value::json::Node;
use crate::{Action, Json};

#[derive(Serialize)]
pub(super) struct ResourceView<'a> {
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
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    provisioners: &'a [String],
    change: ChangeView<'a>,
}

#[derive(Serialize)]
pub(super) struct ChangeView<'a> {
    actions: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changed: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replace_paths: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    importing: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    before_identity: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after_identity: Option<&'a Json>,
    /// The keys that the CLI's change has besides, which this step is not shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    withheld: Vec<&'static str>,
    #[serde(flatten)]
    values: Option<ValuesView>,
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

/// Makes the views of changes for one step.
pub(super) struct Changes<'a> {
    pub secrecy: &'a Secrecy,
    pub has_values: bool,
}

impl<'a> Changes<'a> {
    pub fn resource(&self, resource: &'a ResourceChange) -> ResourceView<'a> {
        let secrecy = self.secrecy;
        let mask = &secrecy.mask;
        let holds_secret =
            self.has_values && secrecy.holds_secret(Sides::from_change(&resource.change));
        let is_derived = secrecy.derived_attributes(&resource.address, holds_secret);

        ResourceView {
            address: mask.address(&resource.address),
            previous_address: resource.moved_from().map(|address| mask.address(address)),
            next_address: resource
                .next_address
                .as_ref()
                .map(|address| mask.address(address)),
            module_address: resource
                .module_address
                .as_ref()
                .map(|address| mask.address(address)),
            mode: &resource.mode,
            r#type: &resource.r#type,
            name: &resource.name,
            index: resource
                .index
                .as_ref()
                .map(|index| secrecy.key(index.node())),
            provider_name: &resource.provider_name,
            deposed: resource.deposed.as_deref(),
            action_reason: resource.action_reason.as_deref(),
            action: resource.action(),
            provisioners: secrecy.provisioners(&resource.address),
            change: self.change(&resource.change, holds_secret, Some(&is_derived)),
        }
    }

    /// A data source that was read while planning. Its result is not shown.
    pub fn data_source<'b>(
        &self,
        module: Option<&str>,
        source: &'b StateResource<'_>,
    ) -> ResourceView<'b> {
        let mask = &self.secrecy.mask;
        ResourceView {
            address: mask.address(&source.address),
            previous_address: None,
            next_address: None,
            module_address: module.map(|address| mask.address(address)),
            mode: &source.mode,
            r#type: &source.r#type,
            name: &source.name,
            index: source
                .index
                .as_ref()
                .map(|index| self.secrecy.key(index.node())),
            provider_name: &source.provider_name,
            deposed: None,
            action_reason: None,
            action: Some(Action::Read),
            provisioners: &[],
            change: ChangeView {
                actions: vec!["read"],
                changed: Some(Vec::new()),
                replace_paths: None,
                importing: None,
                before_identity: None,
                after_identity: None,
                withheld: Vec::new(),
                values: None,
            },
        }
    }

    pub fn output(&self, change: &'a RawChange) -> ChangeView<'a> {
        let holds_secret = self.has_values && self.secrecy.holds_secret(Sides::from_change(change));
        self.change(change, holds_secret, None)
    }

    /// `is_derived` is `None` for an output.
    fn change(
        &self,
        change: &'a RawChange,
        holds_secret: bool,
        is_derived: Option<IsDerived<'_>>,
    ) -> ChangeView<'a> {
        let sides = Sides::from_change(change);
        let is_plain = self.has_values && !holds_secret;
        let replace_paths = change.replace_paths.as_ref().map(|paths| {
            let paths = paths.node().items().into_iter();
            Json::list(
                &paths
                    .map(|path| self.replace_path(path, is_plain))
                    .collect::<Vec<_>>(),
            )
        });
        // An identity has no marks, and may be made from any of the resource's values.
        let identities = [&change.before_identity, &change.after_identity].map(Option::as_ref);
        let [before_identity, after_identity] = identities
            .map(|identity| identity.filter(|it| is_plain && !self.secrecy.mask.hides(it.node())));
        let others = [
            ("before_identity", before_identity != identities[0]),
            ("after_identity", after_identity != identities[1]),
            ("generated_config", change.generated_config.is_some()),
        ];

        ChangeView {
            actions: change.actions.iter().map(String::as_str).collect(),
            changed: is_derived.map(|_| changed_attributes(sides)),
            replace_paths,
            importing: change
                .importing
                .as_ref()
                .map(|importing| self.importing(importing.node(), is_plain)),
            before_identity,
            after_identity,
            withheld: others
                .into_iter()
                .filter_map(|(key, is_withheld)| is_withheld.then_some(key))
                .collect(),
            values: self
                .has_values
                .then(|| ValuesView::new(&self.secrecy.mask, sides, is_derived)),
        }
    }

    /// Beyond its first step, a path is made of keys, which are values.
    fn replace_path(&self, path: Node<'_>, is_plain: bool) -> Json {
        if is_plain && !self.secrecy.mask.hides(path) {
            return path.to_json();
        }
        let steps = path.items();
        let first = steps.first().map(|step| step.to_json());
        let later = steps.iter().skip(1).filter(|_| self.has_values);
        Json::list(
            &first
                .into_iter()
                .chain(later.map(|_| Json::string(MASK)))
                .collect::<Vec<_>>(),
        )
    }

    fn importing(&self, importing: Node<'_>, is_plain: bool) -> Json {
        let id = importing
            .member("id")
            .filter(|&id| is_plain && !self.secrecy.mask.hides(id));
        let mut members = vec![("id", id.map_or_else(|| Json::string(MASK), Node::to_json))];

        let others = ["identity", "unknown"]
            .into_iter()
            .filter(|key| importing.member(key).is_some());
        let others: Vec<_> = others.map(Json::string).collect();
        if !others.is_empty() {
            members.push(("withheld", Json::list(&others)));
        }
        Json::object(members)
    }
}

/// The names of a resource's top-level attributes that change.
fn changed_attributes(sides: Sides<'_>) -> Vec<String> {
    if sides.is_unchanged() {
        return Vec::new();
    }

    // Most updates keep every name and leave nothing unknown, and then need no map to be compared.
    if let [Some(before), Some(after), ..] = sides.0
        && !sides.flags_within(UNKNOWN)
    {
        let (before, after) = (before.members(), after.members());
        if before.len() == after.len() && before.iter().zip(&after).all(|(old, new)| old.0 == new.0)
        {
            let changed = before
                .into_iter()
                .zip(after)
                .filter(|(old, new)| old.1 != new.1);
            let mut names: Vec<_> = changed.map(|((name, _), _)| name.into_owned()).collect();
            names.sort();
            return names;
        }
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
