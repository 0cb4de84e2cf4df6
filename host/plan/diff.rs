//! Compares the two sides of a change, value by value.
//!
//! The CLI's marks are not enough: it loses them, as from the `input` of a `terraform_data` to its
//! `output`. So whatever is marked anywhere in the plan is also hidden wherever else it turns up.

use std::collections::BTreeMap;

use super::read::RawChange;
use super::{AttributeChange, Shown};
use crate::json::{self, Node};
use crate::secret::Secrets;
use crate::{Json, hcl_text};

/// Deeper values are compared whole, since each level is scanned again.
const MAX_DEPTH: usize = 12;

const BEFORE: usize = 0;
const AFTER: usize = 1;
const UNKNOWN: usize = 2;
const MARKS: [usize; 2] = [3, 4];

/// One place in a change's five parallel trees. Null counts as absent.
#[derive(Clone, Copy, Default)]
pub(super) struct Sides<'a>([Option<Node<'a>>; 5]);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Index(usize),
    Name(std::borrow::Cow<'a, str>),
}

impl<'a> Sides<'a> {
    pub fn of(change: &'a RawChange) -> Self {
        let RawChange { before, after, after_unknown, before_sensitive, after_sensitive, .. } =
            change;
        Self(
            [before, after, after_unknown, before_sensitive, after_sensitive]
                .map(|it| it.as_ref().map(Json::node)),
        )
    }

    fn values(self) -> impl Iterator<Item = Node<'a>> {
        [self.0[BEFORE], self.0[AFTER]].into_iter().flatten()
    }

    /// Whether tree `index` says `true` here.
    fn flags(self, index: usize) -> bool {
        self.0[index].is_some_and(Node::is_true)
    }

    fn flags_within(self, index: usize) -> bool {
        self.0[index].is_some_and(|node| node.tokens().any(|token| token == "true"))
    }

    fn is_marked(self) -> bool {
        MARKS.iter().any(|&index| self.flags(index))
    }

    pub fn is_marked_within(self) -> bool {
        MARKS.iter().any(|&index| self.flags_within(index))
    }

    fn is_unchanged(self) -> bool {
        self.0[BEFORE] == self.0[AFTER] && !self.flags_within(UNKNOWN)
    }

    /// Nothing if this is to be compared whole: a scalar, or a value whose shape changes.
    fn children(self, depth: usize) -> BTreeMap<Key<'a>, Self> {
        let mut children = BTreeMap::<_, Self>::new();
        let same_shape = self.values().all(Node::is_object) || self.values().all(Node::is_list);
        if !same_shape || depth == MAX_DEPTH || self.is_marked() || self.flags(UNKNOWN) {
            return children;
        }
        for (index, node) in self.0.into_iter().enumerate() {
            let Some(node) = node else { continue };
            let members = node.members().into_iter().map(|(name, child)| (Key::Name(name), child));
            let items =
                node.items().into_iter().enumerate().map(|(at, child)| (Key::Index(at), child));
            for (key, child) in members.chain(items) {
                children.entry(key).or_default().0[index] = Some(child).filter(|it| !it.is_null());
            }
        }
        children
    }
}

pub(super) struct Differ<'a> {
    secrets: &'a Secrets,
    /// Values that are hidden in this plan, though they are not the run's secrets.
    marked: Secrets,
    /// There were too many to look for, so no value is shown.
    overflowed: bool,
}

impl<'a> Differ<'a> {
    pub fn new(secrets: &'a Secrets) -> Self {
        Self { secrets, marked: Secrets::default(), overflowed: false }
    }

    /// Notes what is marked, and what a secret replaces: that is likely the previous secret.
    pub fn learn(&mut self, sides: Sides<'_>) {
        self.learn_at(sides, 0);
    }

    fn learn_at(&mut self, sides: Sides<'_>, depth: usize) {
        if !sides.is_marked_within() && !sides.values().any(|value| self.secrets.are_in(value)) {
            return;
        }
        let children = sides.children(depth);
        if children.is_empty() {
            self.overflowed |= sides.values().any(|value| self.marked.add(value).is_err());
        }
        children.into_values().for_each(|child| self.learn_at(child, depth + 1));
    }

    /// Each path begins with `root`.
    pub fn attributes(&self, root: &str, change: &RawChange) -> Vec<AttributeChange> {
        let forcing = change.replace_paths.iter().flat_map(|paths| paths.node().items());
        let mut found = Vec::new();
        self.compare(
            Sides::of(change),
            root.to_owned(),
            &forcing.map(Node::items).collect::<Vec<_>>(),
            0,
            &mut found,
        );
        found
    }

    /// `forcing` holds the paths that force replacement and lead here, or through here.
    fn compare(
        &self,
        sides: Sides<'_>,
        path: String,
        forcing: &[Vec<Node<'_>>],
        depth: usize,
        found: &mut Vec<AttributeChange>,
    ) {
        if sides.is_unchanged() {
            return;
        }
        let children = sides.children(depth);
        let has_secret_key = children
            .keys()
            .any(|key| matches!(key, Key::Name(name) if self.hides_key(name, path.is_empty())));
        // Such as when only a null member comes or goes.
        let is_alike_within = children.values().all(|child| child.is_unchanged());
        if is_alike_within || has_secret_key {
            let hidden = has_secret_key
                || sides.is_marked_within()
                || sides.values().any(|it| self.hides(it));
            let show = |index: usize| match sides.0[index] {
                _ if index == AFTER && sides.flags_within(UNKNOWN) => Shown::Unknown,
                None => Shown::Absent,
                Some(_) if hidden => Shown::Sensitive,
                Some(value) => Shown::Known(value.to_json()),
            };
            found.push(AttributeChange {
                path,
                before: show(BEFORE),
                after: show(AFTER),
                forces_replacement: !forcing.is_empty(),
            });
            return;
        }
        for (key, child) in children {
            let (step, child_path) = match &key {
                Key::Index(at) => (at.to_string(), format!("{path}[{at}]")),
                Key::Name(name) if path.is_empty() => (name.to_string(), self.secrets.clean(name)),
                Key::Name(name) if hcl_text::is_identifier(name) => {
                    (name.to_string(), format!("{path}.{name}"))
                }
                Key::Name(name) => (name.to_string(), format!("{path}[{}]", json::quote(name))),
            };
            let leads_here =
                |steps: &&Vec<Node<'_>>| steps.get(depth).is_none_or(|it| it.to_text() == step);
            let forcing: Vec<_> = forcing.iter().filter(leads_here).cloned().collect();
            self.compare(child, child_path, &forcing, depth + 1, found);
        }
    }

    fn hides(&self, value: Node<'_>) -> bool {
        self.overflowed || self.secrets.are_in(value) || self.marked.are_in(value)
    }

    /// A resource's own attribute names come from its provider, not from data.
    fn hides_key(&self, name: &str, is_attribute: bool) -> bool {
        !is_attribute && self.hides(Json::string(name).node())
    }
}
