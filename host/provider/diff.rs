//! One planned change of one object.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Object, Path, Step, Type, Value};
use crate::Action;

/// How to plan a change.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ChangeOptions {
    /// The prior values at these paths stand in for the configured ones, except in a new object.
    pub ignore: Vec<Path>,
    /// How long each call may take. The timeouts go into the configuration too, if the schema has
    /// `timeouts`.
    pub timeouts: Timeouts,
}

/// How long a provider may take. It is then stopped, and killed if it takes as long again.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Timeouts {
    /// To create.
    pub create: Option<Duration>,
    /// To read, import or plan.
    pub read: Option<Duration>,
    /// To update.
    pub update: Option<Duration>,
    /// To delete.
    pub delete: Option<Duration>,
    /// For each operation that has no timeout of its own.
    pub default: Option<Duration>,
}

impl Timeouts {
    pub(crate) const NAMES: [&str; 5] = ["create", "read", "update", "delete", "default"];

    /// The fields, in the order of [`Self::NAMES`].
    pub(crate) fn slots(&mut self) -> [&mut Option<Duration>; 5] {
        [
            &mut self.create,
            &mut self.read,
            &mut self.update,
            &mut self.delete,
            &mut self.default,
        ]
    }

    /// The timeout of the operation `name`, or else the default.
    pub(crate) fn for_operation(mut self, name: &str) -> Option<Duration> {
        let own = Self::NAMES
            .into_iter()
            .zip(self.slots())
            .find(|(operation, _)| *operation == name);
        own.and_then(|(_, limit)| *limit).or(self.default)
    }
}

/// What [`Provider::plan`](super::Provider::plan) worked out. It may hold secrets.
#[derive(Debug, Clone)]
pub struct Diff {
    pub(super) action: Option<Action>,
    pub(super) prior: Option<Object>,
    /// Its attributes are null for a delete.
    pub(super) planned: Object,
    pub(super) config: Value,
    pub(super) replace_paths: Vec<Path>,
    /// The sensitive paths of the prior attributes, then those of the planned ones.
    pub(super) sensitive: [Vec<Path>; 2],
    pub(super) r#type: Type,
    pub(super) timeouts: Timeouts,
}

/// One value that changes, under a key such as `tags.%`, `rule.#` or `rule.0.port`.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AttributeDiff {
    /// The old value as text, even if it is sensitive; `None` for null.
    pub old: Option<String>,
    /// The new value as text; `None` if it is computed or removed.
    pub new: Option<String>,
    /// The new value is known only after the apply.
    pub computed: bool,
    /// There is no new value.
    pub removed: bool,
    /// This change is why the object is replaced.
    pub requires_replacement: bool,
    /// The schema calls it, or what holds it, sensitive.
    pub sensitive: bool,
}

/// The path and text of each scalar and each collection's size, by flattened key. The text is
/// `None` for an unknown.
type Flat = BTreeMap<String, (Path, Option<String>)>;

impl Diff {
    /// Create, update, replace or delete; `None` if nothing changes.
    pub fn action(&self) -> Option<Action> {
        self.action
    }

    /// The object as it is.
    pub fn prior(&self) -> Option<&Object> {
        self.prior.as_ref()
    }

    /// The attributes as they will be, with unknowns; null after a delete.
    pub fn proposed(&self) -> &Value {
        &self.planned.attributes
    }

    /// What forces a replacement.
    pub fn replace_paths(&self) -> &[Path] {
        &self.replace_paths
    }

    /// Every value that changes, flattened.
    pub fn attributes(&self) -> BTreeMap<String, AttributeDiff> {
        let [old, new] = [self.before(), self.proposed()].map(|object| {
            let mut flat = Flat::new();
            flatten(object, &self.r#type, &mut Path::default(), &mut flat);
            flat
        });

        let describe = |(key, (path, _)): (&String, &(Path, _))| {
            let before = old.get(key).map(|(_, text)| text);
            let after = new.get(key).map(|(_, text)| text);
            let is_in = |paths: &[Path]| paths.iter().any(|outer| path.0.starts_with(&outer.0));
            let computed = self
                .proposed()
                .at(path)
                .is_some_and(|part| *part.bare() == Value::Unknown);
            let diff = AttributeDiff {
                old: before.cloned().flatten(),
                new: after.cloned().flatten(),
                removed: after.is_none() && !computed,
                requires_replacement: is_in(&self.replace_paths),
                sensitive: self.sensitive.iter().any(|paths| is_in(paths)),
                computed,
            };
            (before != after).then(|| (key.clone(), diff))
        };

        old.iter().chain(&new).filter_map(describe).collect()
    }

    pub(crate) fn before(&self) -> &Value {
        self.prior
            .as_ref()
            .map_or(&Value::Null, |prior| &prior.attributes)
    }

    /// What is left of a replacement once the old object is gone.
    pub(crate) fn into_creation(self) -> Self {
        Self {
            action: Some(Action::Create),
            prior: None,
            ..self
        }
    }
}

fn flatten(value: &Value, r#type: &Type, path: &mut Path, flat: &mut Flat) {
    let r#type = if let Value::Typed(own, _) = value {
        own
    } else {
        r#type
    };

    let size_suffix = match r#type {
        Type::List(_) | Type::Set(_) | Type::Tuple(_) => ".#",
        Type::Map(_) => ".%",
        _ => "",
    };
    let text = match value.bare() {
        Value::Null => return,
        Value::Unknown => None,
        Value::List(_) | Value::Map(_) => Some(value.parts().count().to_string()),
        scalar => Some(scalar.to_json().to_text().into_owned()),
    };
    if !size_suffix.is_empty() || value.members().is_none() {
        flat.insert(format!("{path}{size_suffix}"), (path.clone(), text));
    }

    let items = value
        .items()
        .iter()
        .enumerate()
        .map(|(index, item)| (Step::Index(index), item, r#type.item(index)));
    let members = value
        .members()
        .into_iter()
        .flatten()
        .map(|(key, member)| (Step::Key(key.clone()), member, r#type.member(key)));
    for (step, part, r#type) in items.chain(members) {
        path.0.push(step);
        flatten(part, r#type.unwrap_or(&Type::Dynamic), path, flat);
        path.0.pop();
    }
}

/// Leaves out sensitive values.
impl std::fmt::Debug for AttributeDiff {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            old,
            new,
            computed,
            removed,
            requires_replacement,
            sensitive,
        } = self;
        f.debug_struct("AttributeDiff")
            .field("values", &(!sensitive).then_some((old, new)))
            .field("computed", computed)
            .field("removed", removed)
            .field("requires_replacement", requires_replacement)
            .finish()
    }
}
