//! Builds the objects of a section from those members of the CLI's that are allowed.

use super::values::{Copier, HiddenTypes, IsDerived, MaskedValue, hidden_type};
use crate::Json;
use crate::plan::mask::Mask;
use crate::plan::sides::Sides;
use crate::secret::MASK;
use crate::value::json::Node;

/// The members of an object that is being built.
#[derive(Default)]
pub(super) struct Members {
    added: Vec<(String, Json)>,
    hidden_types: HiddenTypes,
}

impl Members {
    pub fn add(&mut self, key: &str, value: Json) {
        self.added.push((key.to_owned(), value));
    }

    /// Adds a value with `marks`, masked, and returns its marks as a step may see them.
    pub fn add_masked(
        &mut self,
        mask: &Mask,
        (key, value): (&str, Node<'_>),
        marks: Sides<'_>,
        is_derived: Option<IsDerived<'_>>,
    ) -> Json {
        let MaskedValue {
            value,
            marks,
            hidden_types,
        } = Copier::new(mask, key).copy(Some(value), marks, is_derived);
        self.add(key, value);
        self.hidden_types.extend(hidden_types);
        marks
    }

    /// Adds a value that has no marks of its own. All of it is hidden if it `is_sensitive`.
    pub fn add_value(&mut self, mask: &Mask, member: (&str, Node<'_>), is_sensitive: bool) {
        let mark = Json::from_compact(is_sensitive.to_string());
        self.add_masked(mask, member, Sides::marked(None, Some(mark.node())), None);
    }

    /// Puts the mask at a key that is not on the allow-list, so that no policy takes it for absent.
    pub fn withhold(&mut self, key: &str, value: Node<'_>) {
        self.add(key, Json::string(MASK));
        let pointer = format!("/{}", key.replace('~', "~0").replace('/', "~1"));
        self.hidden_types
            .extend(hidden_type(value).map(|r#type| (pointer, r#type)));
    }

    pub fn into_json(mut self) -> Json {
        if !self.hidden_types.is_empty() {
            let types = self.hidden_types.into_iter();
            let types = types.map(|(pointer, r#type)| (pointer, Json::string(r#type)));
            self.added
                .push(("hidden_types".to_owned(), Json::object(types)));
        }
        Json::object(self.added)
    }
}

/// A new object with what `add` makes of each member of `object`.
pub(super) fn rebuild<'a>(
    object: Node<'a>,
    mut add: impl FnMut(&mut Members, &str, Node<'a>),
) -> Json {
    let mut members = Members::default();
    for (key, value) in object.members() {
        add(&mut members, &key, value);
    }
    members.into_json()
}

/// A new object with the same keys, for an object whose keys are names that the module declares.
pub(super) fn map_members<'a>(object: Node<'a>, map: impl Fn(&str, Node<'a>) -> Json) -> Json {
    rebuild(object, |members, name, value| {
        members.add(name, map(name, value))
    })
}

pub(super) fn map_items<'a>(list: Node<'a>, map: impl Fn(Node<'a>) -> Json) -> Json {
    Json::list(&list.items().into_iter().map(map).collect::<Vec<_>>())
}

/// Whether the declaration of a variable or an output says `sensitive`.
pub(super) fn is_sensitive(declaration: Node<'_>) -> bool {
    declaration.member("sensitive").is_some_and(Node::is_true)
}
