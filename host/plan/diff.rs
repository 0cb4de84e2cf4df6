//! Compares the two sides of a change, and masks what it finds.

use std::collections::HashMap;

use super::align::{Match, Member, align, is_empty};
use super::edit::{Edit, EditKey, EditKind, MaskReason, Masking, Shown};
use super::mask::Mask;
use super::raw::RawChange;
use super::sides::{AFTER, BEFORE, Key, MAX_DEPTH, Sides, UNKNOWN};
use crate::value::json::Node;

/// How many unchanged fields say which member of a list is changed, and how long each may be.
const MAX_CONTEXT_FIELDS: usize = 8;
const MAX_CONTEXT_BYTES: usize = 100;

/// Which differences from null are left out. Providers store one and read back the other.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Noise {
    /// None is.
    Nothing,
    /// Empty strings and collections.
    Empty,
    /// Those, and `false` and `0`.
    EmptyOrZero,
}

/// What `change` does to each attribute of a resource.
pub(super) fn of_resource(mask: &Mask, change: &RawChange, noise: Noise) -> Vec<Edit> {
    let forcing: Vec<_> = match &change.replace_paths {
        Some(paths) => paths.node().items().into_iter().map(Node::items).collect(),
        None => Vec::new(),
    };
    let place = Place {
        forcing: forcing.iter().map(Vec::as_slice).collect(),
        is_block: true,
        ..Place::default()
    };

    let differ = Differ { mask, noise };
    let sides = Sides::from_change(change);
    // A resource's own attribute names come from its provider, so none of them is a secret.
    if sides.can_split(0) {
        differ.fields(sides, &place, false).unwrap_or_default()
    } else {
        differ.of_value(EditKey::Name(String::new()), sides, &place)
    }
}

/// What `change` does to the output `name`.
pub(super) fn of_output(mask: &Mask, name: &str, change: &RawChange, noise: Noise) -> Vec<Edit> {
    let differ = Differ { mask, noise };
    let key = EditKey::Name(name.to_owned());
    let place = Place {
        depth: 1,
        ..Place::default()
    };
    differ.of_value(key, Sides::from_change(change), &place)
}

struct Differ<'a> {
    mask: &'a Mask,
    noise: Noise,
}

/// Where a value stands.
#[derive(Clone, Default)]
struct Place<'a> {
    depth: usize,
    /// What is left of the paths that force replacement and lead here. An empty one has ended above.
    forcing: Vec<&'a [Node<'a>]>,
    /// Whether it is a resource or a member of a list, whose fields are attributes and no map's keys.
    is_block: bool,
    /// Whether it is inside a string that holds JSON, where null is a value like any other.
    is_in_document: bool,
}

/// Gives each part of a value its [`Place`].
struct Places<'a> {
    parent: &'a Place<'a>,
    /// The forcing paths by their next step. The key `None` has those that end at the parent.
    onward: HashMap<Option<String>, Vec<&'a [Node<'a>]>>,
}

impl<'a> Places<'a> {
    fn within(parent: &'a Place<'a>) -> Self {
        let mut onward = HashMap::<_, Vec<_>>::new();
        for steps in &parent.forcing {
            let next = steps.first().map(|step| step.to_text().into_owned());
            onward
                .entry(next)
                .or_default()
                .push(steps.get(1..).unwrap_or_default());
        }
        Self { parent, onward }
    }

    /// `steps` has each name by which a forcing path may know the part.
    fn of(&self, steps: &[&dyn ToString], is_block: bool) -> Place<'a> {
        let mut forcing = Vec::new();
        if self.onward.contains_key(&None) {
            forcing.push(&[][..]);
        } else if !self.onward.is_empty() {
            let paths = steps
                .iter()
                .filter_map(|step| self.onward.get(&Some(step.to_string())));
            forcing.extend(paths.flatten());
        }
        Place {
            depth: self.parent.depth + 1,
            forcing,
            is_block,
            is_in_document: self.parent.is_in_document,
        }
    }
}

impl Differ<'_> {
    /// The edit of a value that has a name, if it changes. One that takes another shape, which is
    /// known only in part, is removed and added, so that the known part is shown.
    fn of_value(&self, key: EditKey, written: Sides<'_>, place: &Place<'_>) -> Vec<Edit> {
        let sides = place.values_of(written);
        let takes_another_shape = !sides.can_split(place.depth)
            && sides.flags_within(UNKNOWN)
            && !sides.is_withheld_within()
            && sides.only_after().can_split(place.depth);
        if takes_another_shape {
            let removed = self.edit(key.clone(), EditKind::Removed, sides.only_before(), place);
            let added = self.edit(key, EditKind::Added, sides.only_after(), place);
            return removed.into_iter().chain(added).collect();
        }

        let is_set = |sides: Sides<'_>| {
            (
                sides.0[BEFORE].is_some(),
                sides.0[AFTER].is_some() || sides.flags_within(UNKNOWN),
            )
        };
        let kind = match is_set(sides) {
            (false, false) if written.is_unchanged() || self.noise != Noise::Nothing => {
                return Vec::new();
            }
            // A map gains or loses a key whose value is null.
            (false, false) if written.0[AFTER].is_some() => EditKind::Added,
            (false, true) => EditKind::Added,
            (_, false) => EditKind::Removed,
            (true, true) => EditKind::Changed,
        };
        Vec::from_iter(self.edit(key, kind, sides, place))
    }

    /// Returns `None` if the value is to change and does not, or does only by noise.
    fn edit(
        &self,
        key: EditKey,
        kind: EditKind,
        sides: Sides<'_>,
        place: &Place<'_>,
    ) -> Option<Edit> {
        let is_changed = kind == EditKind::Changed;
        if is_changed && sides.is_unchanged() {
            return None;
        }

        let mut edit = Edit::new(key, kind);
        edit.forces_replacement = !place.forcing.is_empty();
        match self.parts(sides, place) {
            Some(parts) if !parts.is_empty() => {
                edit.parts = parts;
                edit.forces_replacement = place.forcing.iter().any(|steps| steps.is_empty());
            }
            Some(_) if is_changed && !edit.forces_replacement => return None,
            _ => {
                self.show(sides, &mut edit);
                if let Some(parts) = self.document_parts(sides, place) {
                    edit.is_document = true;
                    edit.parts = parts;
                }
            }
        }
        Some(edit)
    }

    /// The edits within a collection, or `None` if it must be taken whole.
    fn parts(&self, sides: Sides<'_>, place: &Place<'_>) -> Option<Vec<Edit>> {
        let first = sides.values().chain(sides.0[UNKNOWN]).next()?;
        if !sides.can_split(place.depth) || sides.values().any(|value| self.mask.is_one(value)) {
            None
        } else if first.is_list() {
            Some(self.members(sides, place))
        } else if first.is_object() && !(place.is_in_document && sides.values().any(repeats_a_key))
        {
            self.fields(sides, place, true)
        } else {
            None
        }
    }

    /// The edits of an object's fields. With `keys_are_data`, it is `None` if the key of one is a secret.
    fn fields(
        &self,
        sides: Sides<'_>,
        place: &Place<'_>,
        keys_are_data: bool,
    ) -> Option<Vec<Edit>> {
        let places = Places::within(place);
        let has_one_side = sides.values().count() < 2;
        let mut edits = Vec::new();
        for (key, field) in sides.split_with_nulls() {
            let Key::Name(name) = key else { continue };
            let field_place = places.of(&[&name], false);
            // Where an object is on both sides, only a map's key can be on one alone.
            let is_attribute = field.values().count() == 2 || (has_one_side && place.is_block);
            if is_attribute && self.is_noise(field, &field_place) {
                continue;
            }

            let of_field = self.of_value(EditKey::Name(name.to_string()), field, &field_place);
            if keys_are_data && !of_field.is_empty() && self.mask.hides_text(&name) {
                return None;
            }
            edits.extend(of_field);
        }
        Some(edits)
    }

    fn members(&self, sides: Sides<'_>, place: &Place<'_>) -> Vec<Edit> {
        let length = |index: usize| sides.0[index].map_or(0, |list| list.items().len());
        let at_index: Vec<_> = sides.split_with_nulls().into_values().collect();
        let before: Vec<_> = at_index
            .iter()
            .take(length(BEFORE))
            .map(|at| at.only_before())
            .collect();
        let after_length = length(AFTER).max(length(UNKNOWN));
        let after: Vec<_> = at_index
            .iter()
            .take(after_length)
            .map(|at| at.only_after())
            .collect();

        let matches = align(
            &as_members(&before),
            &as_members(&after),
            place.is_in_document,
        );
        let needs_context = place.is_in_document || before.len().max(after.len()) > 1;
        let places = Places::within(place);
        let mut furthest = 0;
        let edit = |found| {
            let (old, new, kind, sides) = match found {
                Match::Removed(old) => (old, old, EditKind::Removed, before[old]),
                Match::Added(new) => (new, new, EditKind::Added, after[new]),
                Match::Both(old, new) => (
                    old,
                    new,
                    EditKind::Changed,
                    before[old].with_after(after[new]),
                ),
            };
            let place = places.of(&[&old, &new], true);
            let key = EditKey::Index(new);
            let Some(mut edit) = self.edit(key.clone(), kind, place.values_of(sides), &place)
            else {
                // What looks like a set may be a list, so a member that passes another is still shown.
                // A refresh reorders a set whenever it reads empty for null.
                furthest = furthest.max(new);
                let is_moved = new < furthest && self.noise != Noise::EmptyOrZero;
                return is_moved.then(|| self.moved(key, old, sides));
            };
            edit.previous_index = (old != new).then_some(old);
            if needs_context && kind == EditKind::Changed && !edit.parts.is_empty() {
                edit.parts.extend(self.context(sides));
            }
            Some(edit)
        };
        matches.into_iter().filter_map(edit).collect()
    }

    /// The edit of a member that only takes another place.
    fn moved(&self, key: EditKey, previous_index: usize, member: Sides<'_>) -> Edit {
        let mut edit = Edit::new(key, EditKind::Changed);
        edit.previous_index = Some(previous_index);
        edit.parts = self.context(member);
        self.show(member, &mut edit);
        edit
    }

    /// The short fields that a changed member keeps.
    fn context(&self, member: Sides<'_>) -> Vec<Edit> {
        let kept = member.split().into_iter().filter_map(|(key, field)| {
            let (Key::Name(name), Some(value)) = (key, field.0[AFTER]) else {
                return None;
            };
            let tells = value.as_str().len() <= MAX_CONTEXT_BYTES
                && !is_empty(value)
                && value.as_str() != "false"
                && field.is_unchanged();
            let is_hidden = || {
                field.is_withheld_within() || self.mask.hides(value) || self.mask.hides_text(&name)
            };
            (tells && !is_hidden()).then(|| Edit {
                before: Shown::Known(value.to_json()),
                after: Shown::Known(value.to_json()),
                ..Edit::new(EditKey::Name(name.into_owned()), EditKind::Kept)
            })
        });
        kept.take(MAX_CONTEXT_FIELDS).collect()
    }

    /// The edits within two strings that hold JSON of one shape.
    fn document_parts(&self, sides: Sides<'_>, place: &Place<'_>) -> Option<Vec<Edit>> {
        if sides.is_withheld() || place.depth >= MAX_DEPTH {
            return None;
        }
        let before = self.mask.document(sides.0[BEFORE]?)?;
        let after = self.mask.document(sides.0[AFTER]?)?;

        // Each document is scanned apart, so its levels count anew. One within another goes on counting.
        let inside = Place {
            depth: if place.is_in_document {
                place.depth + 1
            } else {
                0
            },
            is_in_document: true,
            ..Place::default()
        };
        self.parts(Sides::plain(before.node(), after.node()), &inside)
    }

    fn is_noise(&self, field: Sides<'_>, place: &Place<'_>) -> bool {
        let is_like_null = |value: Node<'_>| match self.noise {
            Noise::Nothing => false,
            Noise::Empty => is_empty(value),
            Noise::EmptyOrZero => is_empty(value) || matches!(value.as_str(), "false" | "0"),
        };
        let set = field.without_nulls();
        !place.is_in_document
            && place.forcing.is_empty()
            && set.values().count() < 2
            && set.values().all(is_like_null)
            && !set.flags_within(UNKNOWN)
            && !set.is_withheld()
    }

    /// Fills in the values of an edit that is taken whole.
    fn show(&self, sides: Sides<'_>, edit: &mut Edit) {
        let is_withheld = sides.is_withheld_within();
        let hidden = [BEFORE, AFTER].map(|index| {
            let value = sides.0[index].filter(|_| !is_withheld)?;
            Some((value, self.mask.reason_to_hide(value)?))
        });
        let shown = |index: usize| match sides.0[index] {
            _ if index == AFTER && sides.flags_within(UNKNOWN) => Shown::Unknown,
            None => Shown::Absent,
            Some(_) if is_withheld || hidden[index].is_some() => Shown::Sensitive,
            Some(value) => Shown::Known(value.to_json()),
        };
        edit.before = shown(BEFORE);
        edit.after = shown(AFTER);

        let is_unvouched =
            is_withheld && !sides.is_marked_within() && sides.values().next().is_some();
        let reason = hidden[AFTER].or(hidden[BEFORE]).map(|(_, reason)| reason);
        let Some(reason) = reason.or(is_unvouched.then_some(MaskReason::OldFormat)) else {
            return;
        };
        let [before, after] = hidden.map(|side| self.mask.partly(side?.0));
        let secret_changes = match hidden {
            [Some((before, _)), Some((after, _))] => {
                self.mask.found_in(before) != self.mask.found_in(after)
            }
            _ => false,
        };
        edit.masking = Some(Box::new(Masking {
            reason,
            before,
            after: after.filter(|_| edit.after == Shown::Sensitive),
            secret_changes,
        }));
    }
}

impl Place<'_> {
    /// `written`, less the nulls that count as absent here.
    fn values_of<'a>(&self, written: Sides<'a>) -> Sides<'a> {
        if self.is_in_document {
            written
        } else {
            written.without_nulls()
        }
    }
}

/// Each of `members` has one side alone.
fn as_members<'a>(members: &[Sides<'a>]) -> Vec<Member<'a>> {
    let as_member = |sides: &Sides<'a>| Member {
        value: sides.values().next(),
        unknown: sides.0[UNKNOWN],
    };
    members.iter().map(as_member).collect()
}

/// Readers of JSON disagree about which of two equal keys counts, so neither may be left out.
fn repeats_a_key(object: Node<'_>) -> bool {
    let mut keys: Vec<_> = object.members().into_iter().map(|(key, _)| key).collect();
    keys.sort_unstable();
    keys.windows(2).any(|pair| pair[0] == pair[1])
}
