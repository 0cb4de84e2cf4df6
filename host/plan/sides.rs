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
/// The marks of [`BEFORE`] and of [`AFTER`].
pub(super) const MARKS: [usize; 2] = [3, 4];
pub(super) const UNVOUCHED: usize = 5;

/// One place in each of a change's trees. Null counts as absent, unless it was split off with its nulls.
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

    /// Two values, of which nothing is unknown or marked.
    pub fn plain(before: Node<'a>, after: Node<'a>) -> Self {
        Self([Some(before), Some(after), None, None, None, None])
    }

    pub fn only_before(self) -> Self {
        let [before, _, _, marks, _, unvouched] = self.0;
        Self([before, None, None, marks, None, unvouched])
    }

    pub fn only_after(self) -> Self {
        let [_, after, unknown, _, marks, unvouched] = self.0;
        Self([None, after, unknown, None, marks, unvouched])
    }

    /// The old side of this place with the new side of `other`, as for a member that has shifted.
    pub fn with_after(self, other: Self) -> Self {
        let [before, _, _, before_marks, _, unvouched] = self.0;
        let [_, after, unknown, _, after_marks, other_unvouched] = other.0;
        let unvouched = unvouched
            .filter(|&flags| has_flag(flags))
            .or(other_unvouched);
        Self([before, after, unknown, before_marks, after_marks, unvouched])
    }

    pub fn without_nulls(self) -> Self {
        Self(self.0.map(|node| node.filter(|node| !node.is_null())))
    }

    pub fn values(self) -> impl Iterator<Item = Node<'a>> {
        [self.0[BEFORE], self.0[AFTER]].into_iter().flatten()
    }

    /// Whether tree `index` says `true` here.
    pub fn flags(self, index: usize) -> bool {
        self.0[index].is_some_and(Node::is_true)
    }

    pub fn flags_within(self, index: usize) -> bool {
        self.0[index].is_some_and(has_flag)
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

    /// Whether there are places below this one. A value whose shape changes is taken whole, and so is
    /// one that is withheld, unknown or too deep.
    pub fn can_split(self, depth: usize) -> bool {
        let same_shape = self.values().all(Node::is_object) || self.values().all(Node::is_list);
        same_shape && depth < MAX_DEPTH && !self.is_withheld() && !self.flags(UNKNOWN)
    }

    /// The places below this one, if it [can be split](Self::can_split).
    pub fn children(self, depth: usize) -> BTreeMap<Key<'a>, Self> {
        if self.can_split(depth) {
            self.split()
        } else {
            BTreeMap::new()
        }
    }

    pub fn split(self) -> BTreeMap<Key<'a>, Self> {
        let mut children = self.split_with_nulls();
        for child in children.values_mut() {
            *child = child.without_nulls();
        }
        children
    }

    pub fn split_with_nulls(self) -> BTreeMap<Key<'a>, Self> {
        let mut children = BTreeMap::<_, Self>::new();
        for (index, node) in self.0.into_iter().enumerate() {
            let Some(node) = node else { continue };
            for (key, child) in keyed(node) {
                children.entry(key).or_default().0[index] = Some(child);
            }
        }
        children
    }
}

/// Whether a tree of flags says `true` anywhere.
pub(super) fn has_flag(flags: Node<'_>) -> bool {
    flags.tokens().any(|token| token == "true")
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
