//! Copies of values for a step with `plan_values`, with the mask in place of all that is hidden.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Json;
use crate::plan::mask::Mask;
use crate::plan::sides::{self, AFTER, BEFORE, Key, MARKS, MAX_DEPTH, Sides, UNKNOWN, UNVOUCHED};
use crate::secret::MASK;
use crate::value::json::{self, Node};

/// A provider computes a shorter string from a secret only by copying it, which matching finds.
const MIN_DERIVED_LENGTH: usize = 8;

/// Says of one of a resource's attributes whether its provider may have made it from a secret.
pub(super) type IsDerived<'a> = &'a dyn Fn(&str) -> bool;

/// The type of each hidden value that is no string, by its JSON pointer. The mask is always a string,
/// and a policy that walks a value must know whether there could be more below it.
pub(super) type HiddenTypes = BTreeMap<String, &'static str>;

/// The values of one change.
#[derive(Serialize)]
pub(super) struct ValuesView {
    before: Json,
    after: Json,
    after_unknown: Json,
    before_sensitive: Json,
    after_sensitive: Json,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    hidden_types: HiddenTypes,
}

impl ValuesView {
    /// `is_derived` is `None` for an output.
    pub fn new(mask: &Mask, sides: Sides<'_>, is_derived: Option<IsDerived<'_>>) -> Self {
        let mut marks = sides;
        marks.0[BEFORE..=UNKNOWN].fill(None);
        let copy = |side: usize, name| {
            let copier = Copier {
                side,
                ..Copier::new(mask, name)
            };
            copier.copy(sides.0[side], marks, is_derived)
        };
        let before = copy(BEFORE, "before");
        let after = copy(AFTER, "after");

        // `after_unknown` has the keys of `after`, so it must stop wherever `after` is hidden.
        let mut hidden = marks;
        hidden.0[UNVOUCHED] = Some(after.marks.node());
        let after_unknown = sides.0[UNKNOWN].map_or_else(Json::empty_object, |unknown| {
            let copier = Copier {
                copies_flags: true,
                ..Copier::new(mask, "")
            };
            copier.copy(Some(unknown), hidden, is_derived).value
        });
        Self {
            before: before.value,
            after: after.value,
            after_unknown,
            before_sensitive: before.marks,
            after_sensitive: after.marks,
            hidden_types: before
                .hidden_types
                .into_iter()
                .chain(after.hidden_types)
                .collect(),
        }
    }
}

/// A value as a step may see it.
pub(super) struct MaskedValue {
    pub value: Json,
    /// The CLI's marks, and `true` for all else that is hidden.
    pub marks: Json,
    pub hidden_types: HiddenTypes,
}

/// Where a value stands, which decides how much of it is hidden.
#[derive(Clone, Copy)]
enum Place<'a> {
    /// At the top of a resource, where each attribute is judged by its name.
    Resource(IsDerived<'a>),
    /// In an attribute that the provider may have computed from a secret.
    Derived,
    /// Anywhere else.
    Plain,
}

/// Makes one [`MaskedValue`].
pub(super) struct Copier<'a> {
    mask: &'a Mask,
    /// The side whose marks are passed on. Those of both sides hide a value.
    side: usize,
    /// Whether the value is a tree of flags, in which what is hidden becomes `false`.
    copies_flags: bool,
    pointer: String,
    value: String,
    marks: String,
    hidden_types: HiddenTypes,
}

impl<'a> Copier<'a> {
    /// `name` is the key under which the copy will stand.
    pub fn new(mask: &'a Mask, name: &str) -> Self {
        Self {
            mask,
            side: BEFORE,
            copies_flags: false,
            pointer: format!("/{name}"),
            value: String::new(),
            marks: String::new(),
            hidden_types: HiddenTypes::new(),
        }
    }

    /// `is_derived` is set if the value is a whole resource.
    pub fn copy(
        mut self,
        value: Option<Node<'_>>,
        marks: Sides<'_>,
        is_derived: Option<IsDerived<'_>>,
    ) -> MaskedValue {
        self.write(
            value,
            marks,
            is_derived.map_or(Place::Plain, Place::Resource),
            0,
        );
        MaskedValue {
            value: Json::from_compact(self.value),
            marks: Json::from_compact(self.marks),
            hidden_types: self.hidden_types,
        }
    }

    fn write(&mut self, value: Option<Node<'_>>, marks: Sides<'_>, place: Place<'_>, depth: usize) {
        let Some(value) = value.filter(|value| !value.is_null()) else {
            return self.write_plain("null", marks);
        };

        let is_collection = value.is_object() || value.is_list();
        let is_hidden = match place {
            _ if (self.copies_flags && !is_collection) || value.as_str() == "\"\"" => false,
            _ if marks.is_withheld() => true,
            Place::Resource(_) if value.is_object() => {
                return self.write_children(value, marks, place, depth);
            }
            Place::Plain if !marks.is_withheld_within() && !self.mask.hides(value) => false,
            _ if is_collection && depth < MAX_DEPTH && !self.mask.hides_whole(value) => {
                return self.write_children(value, marks, place, depth);
            }
            Place::Derived if !is_collection && !self.mask.hides(value) => {
                // The text includes its two quotes.
                value.is_string() && value.as_str().len() >= MIN_DERIVED_LENGTH + 2
            }
            _ => true,
        };

        if is_hidden {
            self.write_hidden(value);
        } else {
            self.write_plain(value.as_str(), marks);
        }
    }

    fn write_plain(&mut self, value: &str, marks: Sides<'_>) {
        let unmarked = match value.as_bytes()[0] {
            b'{' => "{}",
            b'[' => "[]",
            _ => "false",
        };
        self.value.push_str(value);
        self.marks
            .push_str(self.own_marks(marks).unwrap_or(unmarked));
    }

    fn write_hidden(&mut self, value: Node<'_>) {
        self.marks.push_str("true");
        if self.copies_flags {
            return self.value.push_str("false");
        }

        self.value.push_str(&json::quote(MASK));
        if let Some(r#type) = hidden_type(value) {
            self.hidden_types.insert(self.pointer.clone(), r#type);
        }
    }

    fn write_children(
        &mut self,
        value: Node<'_>,
        marks: Sides<'_>,
        place: Place<'_>,
        depth: usize,
    ) {
        let text = value.as_str();
        let mut marks = marks.split();
        self.value.push_str(&text[..1]);
        self.marks.push_str(&text[..1]);

        for (key, child) in sides::keyed(value) {
            let (pointer_length, marks_length) = (self.pointer.len(), self.marks.len());
            separate(&mut self.value);
            separate(&mut self.marks);
            let child_place = self.enter(&key, child, place);

            let start = self.marks.len();
            self.write(
                Some(child),
                marks.remove(&key).unwrap_or_default(),
                child_place,
                depth + 1,
            );
            // The CLI leaves out an attribute that has no mark.
            if value.is_object() && self.marks[start..] == *"false" {
                self.marks.truncate(marks_length);
            }
            self.pointer.truncate(pointer_length);
        }

        // An attribute that is not known yet has marks, and no value.
        for (key, marks) in marks {
            if let (Key::Name(name), Some(marks)) = (key, self.own_marks(marks))
                && value.is_object()
                && !self.mask.hides_text(&name)
            {
                separate(&mut self.marks);
                self.marks.extend([&json::quote(&name), ":", marks]);
            }
        }
        self.value.push_str(&text[text.len() - 1..]);
        self.marks.push_str(&text[text.len() - 1..]);
    }

    /// Writes the key of `child`, and returns where that stands.
    fn enter<'b>(&mut self, key: &Key<'_>, child: Node<'_>, parent: Place<'b>) -> Place<'b> {
        let name = match key {
            Key::Name(name) => name,
            Key::Index(index) => {
                self.pointer.extend(["/", &index.to_string()]);
                return parent;
            }
        };
        self.pointer
            .extend(["/", &name.replace('~', "~0").replace('/', "~1")]);
        let label = json::quote(name) + ":";
        self.value.push_str(&label);
        self.marks.push_str(&label);

        match parent {
            Place::Resource(is_derived) if is_derived(name) && !is_block(child) => Place::Derived,
            Place::Resource(_) => Place::Plain,
            other => other,
        }
    }

    /// The CLI's marks of this side, unless one of their keys is a secret.
    fn own_marks<'b>(&self, marks: Sides<'b>) -> Option<&'b str> {
        let own = marks.0[MARKS[self.side]].filter(|_| !self.copies_flags)?;
        (!own.as_str().contains('"') || !self.mask.hides(own)).then_some(own.as_str())
    }
}

/// Adds a comma, unless `text` has just opened a collection.
fn separate(text: &mut String) {
    if !text.ends_with(['{', '[']) {
        text.push(',');
    }
}

/// The entry in [`HiddenTypes`] for a hidden `value`, unless it is a string.
pub(super) fn hidden_type(value: Node<'_>) -> Option<&'static str> {
    match value.as_str().as_bytes()[0] {
        b'"' => None,
        b'{' => Some("object"),
        b'[' => Some("array"),
        b't' | b'f' => Some("boolean"),
        b'n' => Some("null"),
        _ => Some("number"),
    }
}

/// Whether a value looks like nested blocks. These never count as derived, because the plan does
/// not list a `dynamic` block among what the module sets.
fn is_block(value: Node<'_>) -> bool {
    value.as_str().starts_with("[{")
}
