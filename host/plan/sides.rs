//! Walks a change's parallel trees together: its values, and what is unknown or marked.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::raw::RawChange;
use crate::Json;
use crate::value::json::Node;

/// Deeper values are taken whole, since each level is scanned again.
pub(super) const MAX_DEPTH: usize = 12;

// The index of each tree in `Sides`.
pub(super) const BEFORE: usize = 0;
pub(super) const AFTER: usize = 1;
pub(super) const UNKNOWN: usize = 2;
const MARKS: [usize; 2] = [3, 4];
pub(super) const UNVOUCHED: usize = 5;

/// One place in each of a change's trees. Null counts as absent.
#[derive(Clone, Copy, Default)]
pub(super) struct Sides<'a>(pub [Option<Node<'a>>; 6]);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key<'a> {
    Index(usize),
    Name(Cow<'a, str>),
}

impl<'a> Sides<'a> {
    pub fn from_change(change: &'a RawChange) -> Self {
        let RawChange {
            before,
            after,
            after_unknown,
            before_sensitive,
            after_sensitive,
            unvouched,
            ..
        } = change;
        Self(
            [
                before,
                after,
                after_unknown,
                before_sensitive,
                after_sensitive,
                unvouched,
            ]
            .map(|value| value.as_ref().map(Json::node)),
        )
    }

    /// One value with its marks.
    pub fn marked(value: Option<Node<'a>>, marks: Option<Node<'a>>) -> Self {
        Self([value, None, None, marks, None, None])
    }

    pub fn values(self) -> impl Iterator<Item = Node<'a>> {
        [self.0[BEFORE], self.0[AFTER]].into_iter().flatten()
    }

    /// Whether tree `index` says `true` here.
    pub fn flags(self, index: usize) -> bool {
        self.0[index].is_some_and(Node::is_true)
    }

    pub fn flags_within(self, index: usize) -> bool {
        self.0[index].is_some_and(|node| node.tokens().any(|token| token == "true"))
    }

    pub fn is_marked(self) -> bool {
        MARKS.iter().any(|&index| self.flags(index))
    }

    pub fn is_marked_within(self) -> bool {
        MARKS.iter().any(|&index| self.flags_within(index))
    }

    /// Whether the value here is marked, or is one that a legacy plan does not vouch for.
    pub fn is_withheld(self) -> bool {
        self.is_marked() || self.flags(UNVOUCHED)
    }

    pub fn is_withheld_within(self) -> bool {
        self.is_marked_within() || self.flags_within(UNVOUCHED)
    }

    pub fn is_unchanged(self) -> bool {
        self.0[BEFORE] == self.0[AFTER] && !self.flags_within(UNKNOWN)
    }

    /// The places below this one. There are none if the value is to be taken whole, as is a scalar
    /// or a value whose shape changes.
    pub fn children(self, depth: usize) -> BTreeMap<Key<'a>, Self> {
        let same_shape = self.values().all(Node::is_object) || self.values().all(Node::is_list);
        let is_whole = depth >= MAX_DEPTH || self.is_withheld() || self.flags(UNKNOWN);
        if same_shape && !is_whole {
            self.split()
        } else {
            BTreeMap::new()
        }
    }

    pub fn split(self) -> BTreeMap<Key<'a>, Self> {
        let mut children = BTreeMap::<_, Self>::new();
        for (index, node) in self.0.into_iter().enumerate() {
            let Some(node) = node else { continue };
            for (key, child) in keyed(node) {
                children.entry(key).or_default().0[index] =
                    Some(child).filter(|child| !child.is_null());
            }
        }
        children
    }
}

/// An object's members or a list's items, each with its key.
pub(super) fn keyed(node: Node<'_>) -> impl Iterator<Item = (Key<'_>, Node<'_>)> {
    let members = node
        .members()
        .into_iter()
        .map(|(name, child)| (Key::Name(name), child));
    members.chain(
        node.items()
            .into_iter()
            .enumerate()
            .map(|(index, child)| (Key::Index(index), child)),
    )
}
