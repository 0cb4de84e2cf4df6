//! The values of one change, for a step with `plan_values`.

use serde::Serialize;

use super::mask::Mask;
use super::sides::{self, AFTER, BEFORE, Key, MAX_DEPTH, Sides, UNKNOWN, UNVOUCHED};
use crate::Json;
use crate::secret::MASK;
use crate::value::json::{self, Node};

/// A provider computes a shorter string from a secret only by copying it, which matching finds.
const MIN_DERIVED_LENGTH: usize = 8;

/// Says of one of a resource's attributes whether its provider may have made it from a secret.
pub(super) type IsDerived<'a> = &'a dyn Fn(&str) -> bool;

#[derive(Serialize)]
pub(super) struct ValuesView {
    before: Json,
    after: Json,
    after_unknown: Json,
    before_sensitive: Json,
    after_sensitive: Json,
}

impl ValuesView {
    /// `is_derived` is `None` for an output.
    pub fn new(mask: &Mask<'_>, sides: Sides<'_>, is_derived: Option<IsDerived<'_>>) -> Self {
        let write = |value: Option<Node<'_>>, marks: Sides<'_>, stand_in: &str| {
            let mut writer = Writer {
                mask,
                stand_in,
                value: String::new(),
                marks: String::new(),
            };
            writer.write(
                value,
                marks,
                is_derived.map_or(Place::Plain, Place::Resource),
                0,
            );
            (
                Json::from_compact(writer.value),
                Json::from_compact(writer.marks),
            )
        };

        let stand_in = json::quote(MASK);
        let mut marks = sides;
        marks.0[BEFORE..=UNKNOWN].fill(None);
        let (before, before_sensitive) = write(sides.0[BEFORE], marks, &stand_in);
        let (after, after_sensitive) = write(sides.0[AFTER], marks, &stand_in);

        // `after_unknown` has the keys of `after`, so it must stop wherever `after` is hidden.
        let mut hidden = marks;
        hidden.0[UNVOUCHED] = Some(after_sensitive.node());
        let after_unknown = sides.0[UNKNOWN].map_or_else(Json::empty_object, |unknown| {
            write(Some(unknown), hidden, "false").0
        });
        Self {
            before,
            after,
            after_unknown,
            before_sensitive,
            after_sensitive,
        }
    }
}

/// Whether a value looks like nested blocks. These never count as derived, because the plan does
/// not list a `dynamic` block among what the module sets.
fn is_block(value: Node<'_>) -> bool {
    value.as_str().starts_with("[{")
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

/// Copies a value with `stand_in` for all that is hidden, and marks those places.
struct Writer<'a> {
    mask: &'a Mask<'a>,
    stand_in: &'a str,
    value: String,
    marks: String,
}

impl Writer<'_> {
    fn write(&mut self, value: Option<Node<'_>>, marks: Sides<'_>, place: Place<'_>, depth: usize) {
        let Some(value) = value.filter(|value| !value.is_null()) else {
            return self.push("null", "false");
        };

        let is_collection = value.is_object() || value.is_list();
        let is_unknown_flag = self.stand_in == "false" && !is_collection;
        let is_hidden = match place {
            _ if is_unknown_flag || value.as_str() == "\"\"" => false,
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

        match value.as_str().as_bytes()[0] {
            _ if is_hidden => self.push(self.stand_in, "true"),
            b'{' => self.push(value.as_str(), "{}"),
            b'[' => self.push(value.as_str(), "[]"),
            _ => self.push(value.as_str(), "false"),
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
        let marks = marks.split();
        self.push_both(&text[..1]);
        for (position, (key, child)) in sides::keyed(value).enumerate() {
            self.push_both(if position == 0 { "" } else { "," });
            let mut child_place = place;
            if let Key::Name(name) = &key {
                self.push_both(&(json::quote(name) + ":"));
                if let Place::Resource(is_derived) = place {
                    child_place = if is_derived(name) && !is_block(child) {
                        Place::Derived
                    } else {
                        Place::Plain
                    };
                }
            }
            self.write(
                Some(child),
                marks.get(&key).copied().unwrap_or_default(),
                child_place,
                depth + 1,
            );
        }
        self.push_both(&text[text.len() - 1..]);
    }

    fn push(&mut self, value: &str, mark: &str) {
        self.value.push_str(value);
        self.marks.push_str(mark);
    }

    fn push_both(&mut self, text: &str) {
        self.push(text, text);
    }
}
