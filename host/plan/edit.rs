//! What changes in a value: as a tree of [`Edit`]s to print, and as a flat list of [`AttributeChange`]s.

use serde::Serialize;

use crate::value::{hcl_text, json};
use crate::{Json, printable};

/// What happens at one place in a resource or an output.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Edit {
    /// The place, within the edit above.
    pub key: EditKey,
    /// What happens there.
    pub kind: EditKind,
    /// The index that a changed member of a list had before, if that is another.
    pub previous_index: Option<usize>,
    /// What it is now. A collection that has `parts` leaves its values to those.
    pub before: Shown,
    /// What it will be.
    pub after: Shown,
    /// Set if tfbox hides more of it than the CLI would.
    pub masking: Option<Box<Masking>>,
    /// Whether this is why the resource is replaced.
    pub forces_replacement: bool,
    /// Whether both sides are strings that hold JSON, which `parts` compares. With no parts, only
    /// the layout of that JSON changes.
    pub is_document: bool,
    /// What happens within it.
    pub parts: Vec<Edit>,
}

/// The place of an [`Edit`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum EditKey {
    /// An attribute, or a key of a map.
    Name(String),
    /// A member of a list or a set: by its old index if it is removed, and otherwise by its new one.
    Index(usize),
}

/// What an [`Edit`] does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EditKind {
    /// It was not there, or was null. In a list, the later members move up.
    Added,
    /// It goes, or becomes null.
    Removed,
    /// It gets another value.
    Changed,
    /// It stays, and is listed to tell which member of a list is being changed.
    Kept,
}

/// One value that changes.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct AttributeChange {
    /// Such as `tags.team` or `rule[0].port`.
    pub path: String,
    /// What it is now.
    pub before: Shown,
    /// What it will be.
    pub after: Shown,
    /// Whether this is why the resource is replaced.
    pub forces_replacement: bool,
    /// Its path in the old value, if a list above it has shifted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_path: Option<String>,
    /// Set if it is, or lies in, a member that a list gains or loses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<EditKind>,
    /// Set if tfbox hides more of it than the CLI would.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub masking: Option<Box<Masking>>,
    /// If both sides are strings that hold JSON, what changes in that JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document: Option<Vec<AttributeChange>>,
}

/// A value, as far as it can be shown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Shown {
    /// Null, or not there.
    Absent,
    /// Known only after the apply.
    Unknown,
    /// A secret, or a value that holds one.
    Sensitive,
    /// The value. Its strings may hold any character.
    Known(Json),
}

/// Why tfbox hides a value that the CLI would print, and what is left of it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Masking {
    /// Why.
    pub reason: MaskReason,
    /// The old value with `(sensitive)` in each secret's place, if it is hidden only in part.
    pub before: Option<Json>,
    /// The same for the new value.
    pub after: Option<Json>,
    /// Whether the two sides hold different secrets.
    pub secret_changes: bool,
}

/// The reason for a [`Masking`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MaskReason {
    /// It holds a declared secret, or the value of a sensitive variable.
    Secret,
    /// It holds a value that the CLI marks elsewhere in the plan.
    MarkedElsewhere,
    /// It holds what a secret replaces, which is likely the previous secret.
    PreviousSecret,
    /// It is the `output` of a `terraform_data` whose `input` is marked.
    CopyOfInput,
    /// The plan's format is too old to say whether it is sensitive.
    OldFormat,
    /// The plan has too many sensitive values to look for.
    TooManySecrets,
}

impl Edit {
    /// An edit with no values and no parts.
    pub(super) fn new(key: EditKey, kind: EditKind) -> Self {
        Self {
            key,
            kind,
            previous_index: None,
            before: Shown::Absent,
            after: Shown::Absent,
            masking: None,
            forces_replacement: false,
            is_document: false,
            parts: Vec::new(),
        }
    }
}

impl EditKey {
    /// Returns the path of this place within `parent`, which is empty at the top.
    pub fn path_in(&self, parent: &str) -> String {
        match self {
            Self::Index(index) => format!("{parent}[{index}]"),
            Self::Name(name) if !hcl_text::is_identifier(name) => {
                format!("{parent}[{}]", json::quote(name))
            }
            Self::Name(name) if parent.is_empty() => printable(name),
            Self::Name(name) => format!("{parent}.{name}"),
        }
    }
}

/// The values that `edits` change.
pub(super) fn flatten(edits: &[Edit]) -> Vec<AttributeChange> {
    let mut attributes = Vec::new();
    add_attributes(edits, &Parent::default(), &mut attributes);
    attributes
}

/// What an edit hands down to its parts.
#[derive(Default)]
struct Parent {
    path: String,
    previous_path: Option<String>,
    member: Option<EditKind>,
    is_changed: bool,
}

fn add_attributes(edits: &[Edit], parent: &Parent, attributes: &mut Vec<AttributeChange>) {
    for edit in edits.iter().filter(|edit| edit.kind != EditKind::Kept) {
        let is_changed = edit.kind == EditKind::Changed;
        let is_member = parent.is_changed && !is_changed && matches!(edit.key, EditKey::Index(_));
        let previous_key = edit.previous_index.map(EditKey::Index);
        let previous_path = (previous_key.is_some() || parent.previous_path.is_some())
            .then(|| {
                let previous_parent = parent.previous_path.as_ref().unwrap_or(&parent.path);
                previous_key
                    .as_ref()
                    .unwrap_or(&edit.key)
                    .path_in(previous_parent)
            })
            .filter(|_| edit.kind != EditKind::Added);
        let here = Parent {
            path: edit.key.path_in(&parent.path),
            previous_path,
            member: parent.member.or(is_member.then_some(edit.kind)),
            is_changed,
        };

        if !edit.is_document && edit.parts.iter().any(|part| part.kind != EditKind::Kept) {
            add_attributes(&edit.parts, &here, attributes);
            continue;
        }
        let document = edit.is_document.then(|| {
            let root = Parent {
                is_changed: true,
                ..Parent::default()
            };
            let mut within = Vec::new();
            add_attributes(&edit.parts, &root, &mut within);
            within
        });
        attributes.push(AttributeChange {
            path: here.path,
            before: edit.before.clone(),
            after: edit.after.clone(),
            forces_replacement: edit.forces_replacement,
            previous_path: here.previous_path,
            member: here.member,
            masking: edit.masking.clone(),
            document,
        });
    }
}
