//! Compares the two sides of a change, value by value.

use std::collections::HashMap;

use super::mask::Mask;
use super::raw::RawChange;
use super::sides::{AFTER, BEFORE, Key, Sides, UNKNOWN};
use super::{AttributeChange, Shown};
use crate::printable;
use crate::value::hcl_text;
use crate::value::json::{self, Node};

/// Lists the values that `change` alters. Each path begins with `root`, which is empty for a
/// resource.
pub(super) fn attributes(mask: &Mask<'_>, root: &str, change: &RawChange) -> Vec<AttributeChange> {
    let forcing: Vec<_> = match &change.replace_paths {
        Some(paths) => paths.node().items().into_iter().map(Node::items).collect(),
        None => Vec::new(),
    };
    let mut diff = Diff {
        mask,
        changes: Vec::new(),
    };
    diff.compare(Sides::from_change(change), root.to_owned(), &forcing, 0);
    diff.changes
}

struct Diff<'a> {
    mask: &'a Mask<'a>,
    changes: Vec<AttributeChange>,
}

impl Diff<'_> {
    /// `forcing` holds the paths that force replacement and lead here, or through here.
    fn compare(&mut self, sides: Sides<'_>, path: String, forcing: &[Vec<Node<'_>>], depth: usize) {
        if sides.is_unchanged() {
            return;
        }

        let children = sides.children(depth);
        // A resource's own attribute names come from its provider, not from data.
        let has_secret_key = !path.is_empty()
            && sides
                .values()
                .chain(sides.0[UNKNOWN])
                .any(|value| self.mask.hides_whole(value));
        // No child differs when only a null member comes or goes.
        if has_secret_key || children.values().all(|child| child.is_unchanged()) {
            let is_hidden =
                sides.is_withheld_within() || sides.values().any(|value| self.mask.hides(value));
            let show = |index: usize| match sides.0[index] {
                _ if index == AFTER && sides.flags_within(UNKNOWN) => Shown::Unknown,
                None => Shown::Absent,
                Some(_) if is_hidden => Shown::Sensitive,
                Some(value) => Shown::Known(value.to_json()),
            };
            let forces_replacement = !forcing.is_empty();
            self.changes.push(AttributeChange {
                path,
                before: show(BEFORE),
                after: show(AFTER),
                forces_replacement,
            });
            return;
        }

        // Group the forcing paths by their next step. The key `None` has those that end here.
        let mut onward = HashMap::<_, Vec<_>>::new();
        for steps in forcing {
            onward
                .entry(steps.get(depth).map(|step| step.to_text()))
                .or_default()
                .push(steps.clone());
        }

        for (key, child) in children {
            let (step, child_path) = match &key {
                Key::Index(index) => (index.to_string(), format!("{path}[{index}]")),
                Key::Name(name) if path.is_empty() => (name.to_string(), printable(name)),
                Key::Name(name) if hcl_text::is_identifier(name) => {
                    (name.to_string(), format!("{path}.{name}"))
                }
                Key::Name(name) => (name.to_string(), format!("{path}[{}]", json::quote(name))),
            };
            // A path that has ended forces replacement for everything below it.
            let forcing = onward
                .get(&None)
                .map(|ended| &ended[..1])
                .or(onward.get(&Some(step.into())).map(Vec::as_slice));
            self.compare(child, child_path, forcing.unwrap_or_default(), depth + 1);
        }
    }
}
