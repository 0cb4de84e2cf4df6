//! What a legacy plan would change.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::values::Values;
use crate::Json;

/// All changes.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Diff {
    /// The changes of each module.
    pub modules: Vec<ModuleDiff>,
}

/// One module's changes.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct ModuleDiff {
    /// The names of the calls that lead to the module, beginning with `root`.
    pub path: Vec<String>,
    /// Each instance's change, by `[data.]TYPE.NAME[.INDEX]`.
    pub resources: BTreeMap<String, InstanceDiff>,
    /// Whether the whole module is destroyed.
    pub destroy: bool,
}

/// One instance's change.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct InstanceDiff {
    /// Each attribute's change, by a flat key such as `tags.team` or `rule.#`.
    pub attributes: BTreeMap<String, AttributeDiff>,
    /// Whether it is deleted.
    pub destroy: bool,
    /// Whether its deposed objects are deleted.
    pub destroy_deposed: bool,
    /// Whether it is replaced for being tainted.
    pub destroy_tainted: bool,
    /// The provider's own data.
    pub meta: Values,
}

/// One flat attribute's change.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct AttributeDiff {
    /// Its value now.
    pub old: String,
    /// Its value afterwards.
    pub new: String,
    /// Whether the new value is known only after the apply.
    pub new_computed: bool,
    /// Whether the attribute is removed.
    pub new_removed: bool,
    /// The provider's own data.
    pub new_extra: Option<Json>,
    /// Whether it forces a new resource.
    pub requires_new: bool,
    /// Whether it is a secret.
    pub sensitive: bool,
    /// 1 for an input, 2 for an output, and mostly 0.
    pub r#type: u8,
}
