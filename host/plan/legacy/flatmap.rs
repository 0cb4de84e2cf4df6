//! Rebuilds nested values from flat keys such as `tags.%`, `tags.team` and `rule.0.port`.
//!
//! A plan has no schema, so every value stays a string, and a set becomes a list.

use std::collections::BTreeMap;

use crate::Json;

const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, Default)]
pub(super) struct Leaf<'a> {
    /// `None` if it is known only after the apply.
    pub text: Option<&'a str>,
    pub sensitive: bool,
    /// Only the diff says whether a value is sensitive, so one from the state alone may be.
    pub unvouched: bool,
}

pub(super) enum Value<'a> {
    Leaf(Leaf<'a>),
    List(Vec<Value<'a>>),
    Object(BTreeMap<&'a str, Value<'a>>),
}

pub(super) type Flat<'a> = BTreeMap<&'a str, Leaf<'a>>;

pub(super) fn expand(flat: Flat<'_>) -> Value<'_> {
    Value::Object(members(flat, false, 0))
}

/// Groups keys by their first part. A map's keys may hold dots, so in one only a key that leads to
/// a count is split.
fn members(flat: Flat<'_>, is_map: bool, depth: usize) -> BTreeMap<&str, Value<'_>> {
    let has_count = |name: &str| {
        ["#", "%"]
            .iter()
            .any(|sign| flat.contains_key(&*format!("{name}.{sign}")))
    };
    let mut groups = BTreeMap::<_, Flat<'_>>::new();
    for (&key, &leaf) in &flat {
        let split = key
            .split_once('.')
            .filter(|&(name, _)| depth < MAX_DEPTH && (!is_map || has_count(name)));
        let (name, rest) = split.unwrap_or((key, ""));
        groups.entry(name).or_default().insert(rest, leaf);
    }
    groups
        .into_iter()
        .map(|(name, group)| (name, value(group, depth + 1)))
        .collect()
}

fn value(mut flat: Flat<'_>, depth: usize) -> Value<'_> {
    // The key `#` holds a list's length, and `%` a map's size.
    let whole = flat.remove("");
    let length = flat.remove("#");
    let size = flat.remove("%");

    match (whole, length.or(size)) {
        (Some(leaf), None) if flat.is_empty() => Value::Leaf(leaf),
        (_, Some(count)) if count.text.is_none() => Value::Leaf(count),
        (_, count) => {
            if count.is_some_and(|count| count.text == Some("0")) {
                flat.clear();
            }
            let members = members(flat, size.is_some(), depth);
            if length.is_none() {
                return Value::Object(members);
            }
            let mut items: Vec<_> = members.into_iter().collect();
            // The keys are numbers, so the shorter sorts first.
            items.sort_by_key(|(key, _)| (key.len(), *key));
            Value::List(items.into_iter().map(|(_, item)| item).collect())
        }
    }
}

impl Value<'_> {
    /// As in `show -json`, an unknown member is left out and an unknown item is null.
    pub fn to_json(&self) -> Json {
        self.project(&|leaf| leaf.text.map(Json::string), "null")
    }

    /// A value of the same shape, with `true` at each leaf for which `holds` is true.
    pub fn flags(&self, holds: fn(&Leaf<'_>) -> bool) -> Json {
        self.project(
            &|leaf| holds(leaf).then(|| Json::from_compact("true".into())),
            "false",
        )
    }

    fn project(&self, of_leaf: &dyn Fn(&Leaf<'_>) -> Option<Json>, otherwise: &str) -> Json {
        match self {
            Self::Leaf(leaf) => {
                of_leaf(leaf).unwrap_or_else(|| Json::from_compact(otherwise.into()))
            }
            Self::List(items) => Json::list(
                &items
                    .iter()
                    .map(|item| item.project(of_leaf, otherwise))
                    .collect::<Vec<_>>(),
            ),
            Self::Object(members) => {
                let members: Vec<_> = members
                    .iter()
                    .map(|(&name, value)| (name, value.project(of_leaf, otherwise)))
                    .collect();
                Json::object(
                    members
                        .iter()
                        .filter(|(_, value)| value.as_str() != otherwise)
                        .map(|(name, value)| (*name, value)),
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_maps_and_unknowns_are_rebuilt() {
        let flat = [
            ("id", None),
            ("l.#", Some("3")),
            ("l.10", Some("c")),
            ("l.2", None),
            ("l.1.port", Some("80")),
            ("m.%", Some("2")),
            ("m.a.b/c", Some("dotted")),
            ("m.k.#", Some("0")),
            ("later.%", None),
            ("later.old", Some("x")),
        ];
        let value = expand(
            flat.map(|(key, text)| {
                (
                    key,
                    Leaf {
                        text,
                        ..Leaf::default()
                    },
                )
            })
            .into(),
        );
        assert_eq!(
            value.to_json().as_str(),
            r#"{"l":[{"port":"80"},null,"c"],"m":{"a.b/c":"dotted","k":[]}}"#
        );
        assert_eq!(
            value.flags(|leaf| leaf.text.is_none()).as_str(),
            r#"{"id":true,"l":[{},true,false],"later":true,"m":{"k":[]}}"#
        );
    }
}
