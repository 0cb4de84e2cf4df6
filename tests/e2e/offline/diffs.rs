//! A printed diff is true and whole: a reader who applies it to the old value gets the new one.

use std::collections::BTreeMap;
use std::iter::Peekable;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::support::Ran;
use crate::support::plans::*;

/// Few enough that members and keys often repeat, and some look like a diff's own signs.
const TEXTS: [&str; 5] = ["a", "b", "a -> b", "\" = [0]", "  # was [1]"];
const KEYS: [&str; 6] = ["name", "port", "cidr", "to", "a.b", "[0] = "];

fn value() -> BoxedStrategy<Value> {
    let scalar = prop_oneof![
        prop::sample::select(&TEXTS[..]).prop_map(Value::from),
        (0..4).prop_map(Value::from),
        any::<bool>().prop_map(Value::from),
    ];
    let nest = |inner: BoxedStrategy<Value>| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 1..4).prop_map(Value::from),
            prop::collection::btree_map(prop::sample::select(&KEYS[..]), inner, 1..5)
                .prop_map(|fields| json!(fields)),
        ]
    };
    scalar.prop_recursive(2, 12, 4, nest).boxed()
}

/// An old value and a new one, which share most of their parts.
fn edit() -> BoxedStrategy<[Value; 2]> {
    let leaf = prop_oneof![
        3 => value().prop_map(|same| [same.clone(), same]),
        1 => [value(), value()],
    ];
    let nest = |inner: BoxedStrategy<[Value; 2]>| {
        let part = prop_oneof![
            4 => inner.prop_map(|sides| sides.map(Some)),
            1 => value().prop_map(|removed| [Some(removed), None]),
            1 => value().prop_map(|added| [None, Some(added)]),
        ];
        let list = prop::collection::vec(part.clone(), 1..6).prop_map(|members| {
            [0, 1].map(|side| members.iter().filter_map(|it| it[side].clone()).collect())
        });
        let object = prop::collection::btree_map(prop::sample::select(&KEYS[..]), part, 1..5)
            .prop_map(|fields| {
                [0, 1].map(|side| {
                    let fields = fields.iter();
                    fields
                        .filter_map(|(&key, it)| Some((key, it[side].clone()?)))
                        .collect()
                })
            });
        let collection = prop_oneof![list, object];
        prop_oneof![
            4 => collection.clone(),
            1 => collection.prop_map(|sides: [Value; 2]| sides.map(|it| it.to_string().into())),
        ]
    };
    leaf.prop_recursive(3, 24, 4, nest).boxed()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Name(String),
    /// A member of the old list that goes.
    Removed(usize),
    /// A member of the new list.
    Index(usize),
}

/// What a diff says of one place.
#[derive(Default, Debug)]
struct Patch {
    is_added: bool,
    previous_index: Option<usize>,
    /// The value that the diff says is there now.
    before: Option<Value>,
    /// The whole new value, which is null if the old one goes.
    after: Option<Value>,
    is_document: bool,
    parts: BTreeMap<Step, Patch>,
}

/// Takes one JSON value from the start of `text`.
fn take_json(text: &mut &str) -> Option<Value> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    *text = &text[values.byte_offset()..];
    Some(value)
}

fn take_path(text: &mut &str) -> Vec<Step> {
    let mut steps = Vec::new();
    while !text.is_empty() && !text.starts_with([' ', '(']) {
        if let Some(rest) = text.strip_prefix('[') {
            *text = rest;
            steps.push(match take_json(text).unwrap() {
                Value::String(name) => Step::Name(name),
                index => Step::Index(index.as_u64().unwrap() as usize),
            });
            *text = &text[1..];
        } else {
            let rest = text.trim_start_matches('.');
            let (name, rest) = rest.split_at(rest.find(['.', '[', ' ']).unwrap_or(rest.len()));
            steps.push(Step::Name(name.to_owned()));
            *text = rest;
        }
    }
    steps
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

impl Patch {
    /// Reads the lines whose signs stand in `column`, and all below those.
    fn read<'a>(&mut self, lines: &mut Peekable<impl Iterator<Item = &'a str>>, column: usize) {
        while let Some(line) = lines.next_if(|line| indentation(line) >= column) {
            let (sign, mut text) = (&line[column..=column], &line[column + 2..]);
            if sign == " " {
                continue;
            }
            let has_parts = lines
                .peek()
                .is_some_and(|next| indentation(next) >= column + 4);
            let is_bare_value =
                text.starts_with('(') || (!has_parts && text.parse::<Value>().is_ok());
            let mut path = if is_bare_value {
                Vec::new()
            } else {
                take_path(&mut text)
            };
            if let (Some(&Step::Index(index)), "-") = (path.last(), sign) {
                *path.last_mut().unwrap() = Step::Removed(index);
            }

            let mut patch = &mut *self;
            for step in path {
                patch = patch.parts.entry(step).or_default();
            }
            patch.is_added |= sign == "+" && !is_bare_value;
            text = text.trim_start_matches([' ', '=']);

            // The lines below spell out a whole value, or else say what changes within this one.
            let mut value = take_json(&mut text);
            if has_parts {
                let is_document = text.starts_with("(JSON");
                if sign == "~" {
                    patch.is_document = is_document;
                    patch.read(lines, column + 4);
                } else {
                    let mut whole = Patch {
                        is_document,
                        ..Patch::default()
                    };
                    let below: Vec<_> = std::iter::from_fn(|| {
                        lines.next_if(|next| indentation(next) >= column + 4)
                    })
                    .map(|line| line.replacen(sign, "+", 1))
                    .collect();
                    whole.read_all(&below, column + 4);
                    value = Some(whole.apply(&Value::Null));
                }
            }
            if sign == "+" {
                patch.after = value;
            } else if sign == "-" {
                (patch.before, patch.after) = (value, Some(Value::Null));
            } else if let Some(rest) = text.strip_prefix(" -> ") {
                text = rest;
                (patch.before, patch.after) = (value, take_json(&mut text));
            }
            if let Some((_, index)) = text.split_once("# was [") {
                patch.previous_index = index.trim_end_matches(']').parse().ok();
            }
        }
    }

    fn read_all(&mut self, lines: &[String], column: usize) {
        let mut lines = lines.iter().map(String::as_str).peekable();
        self.read(&mut lines, column);
        assert_eq!(lines.next(), None);
    }

    fn apply(&self, old: &Value) -> Value {
        if let Some(before) = &self.before {
            assert_eq!(
                essence(before),
                essence(old),
                "the diff misquotes the old value"
            );
        }
        if let Some(after) = &self.after {
            return after.clone();
        } else if self.is_document {
            let old = old.as_str().map(|text| text.parse().unwrap());
            return self
                .apply_parts(&old.unwrap_or_default())
                .to_string()
                .into();
        }
        self.apply_parts(old)
    }

    fn apply_parts(&self, old: &Value) -> Value {
        let mut new = old.clone();
        let mut kept: Vec<_> = old.as_array().into_iter().flatten().map(Some).collect();
        let mut inserted = Vec::new();
        for (step, part) in &self.parts {
            let mut take = |index: usize| {
                kept.get_mut(index)
                    .and_then(Option::take)
                    .unwrap_or(&Value::Null)
            };
            match *step {
                Step::Name(ref name) => new[name] = part.apply(&old[name]),
                Step::Removed(index) => drop(part.apply(take(index))),
                Step::Index(index) if part.is_added => {
                    inserted.push((index, part.apply(&Value::Null)))
                }
                Step::Index(index) => {
                    inserted.push((
                        index,
                        part.apply(take(part.previous_index.unwrap_or(index))),
                    ));
                }
            }
        }
        if old.is_array() || !inserted.is_empty() {
            let mut members: Vec<_> = kept.into_iter().flatten().cloned().collect();
            for (index, member) in inserted {
                members.insert(index, member);
            }
            new = members.into();
        }
        new
    }
}

/// `value` less what a diff may leave out: the difference between null and empty, and the layout of JSON in a string.
fn essence(value: &Value) -> Value {
    match value {
        Value::String(text) if text.starts_with(['{', '[']) => {
            json!({ "document": essence(&text.parse().unwrap()) })
        }
        Value::Array(members) => {
            let members: Vec<_> = members.iter().map(essence).collect();
            if members.iter().all(Value::is_null) {
                Value::Null
            } else {
                members.into()
            }
        }
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| (key, essence(field)));
            let fields: BTreeMap<_, _> = fields.filter(|(_, field)| !field.is_null()).collect();
            if fields.is_empty() {
                Value::Null
            } else {
                json!(fields)
            }
        }
        scalar => scalar.clone(),
    }
}

#[test]
fn applying_a_printed_diff_to_the_old_value_gives_the_new_one() {
    let mut runner = TestRunner::deterministic();
    let strategy = edit();
    let edits: Vec<_> = (0..2000)
        .map(|_| strategy.new_tree(&mut runner).unwrap().current())
        .filter(|[before, after]| before != after)
        .map(|sides| sides.map(|side| json!({ "value": side })))
        .collect();
    let changes = edits.iter().enumerate().map(|(index, [before, after])| {
        change(
            &format!("a_b.c[{index}]"),
            &["update"],
            before.clone(),
            after.clone(),
        )
    });
    let stack = holding(&plan(&changes.collect::<Vec<_>>()), "");
    let printed = stack.tfbox("show plan.json").succeeds().stdout;

    let diffs: Vec<_> = printed
        .trim_start()
        .split("\n\n")
        .take(edits.len())
        .collect();
    assert!(diffs.len() > 1000 && printed.contains("# was [") && printed.contains("(JSON)"));
    for (diff, [before, after]) in diffs.into_iter().zip(&edits) {
        let outcome = std::panic::catch_unwind(|| {
            let mut patch = Patch::default();
            patch.read_all(
                &diff.lines().skip(1).map(str::to_owned).collect::<Vec<_>>(),
                6,
            );
            assert_eq!(essence(&patch.apply(before)), essence(after));
        });
        assert!(outcome.is_ok(), "from {before}\nto   {after}\n{diff}");
    }
}

fn diff_of(before: Value, after: Value, unknown: Value) -> Ran {
    let updated = with(
        change("a_b.c", &["update"], before, after),
        "change.after_unknown",
        unknown,
    );
    holding(&plan(&[updated]), "")
        .tfbox("show plan.json")
        .succeeds()
}

#[test]
fn a_new_order_is_shown_though_the_list_looks_like_a_set() {
    let rule = |description, effect| json!({ "description": description, "effect": effect });
    let before =
        json!({ "name": "a", "rule": [rule(json!(""), "deny"), rule(json!("all"), "allow")] });
    let after =
        json!({ "name": "b", "rule": [rule(json!("all"), "allow"), rule(Value::Null, "deny")] });
    diff_of(before, after, json!({}))
        .says("~ rule[0]  # was [1]")
        .says("\"allow\"");
}

#[test]
fn the_order_of_a_documents_keys_is_no_change() {
    let policy = |keys: &str, version| json!({ "policy": format!(r#"{{"a":[{{"b":{{{keys}}}}},1],"v":{version}}}"#) });
    diff_of(
        policy(r#""x":1,"y":2"#, 1),
        policy(r#""y":2,"x":1"#, 2),
        json!({}),
    )
    .says("~ policy (JSON)\n          ~ v = 1 -> 2\n\n");
}

#[test]
fn the_known_part_of_a_value_of_a_new_shape_is_shown() {
    diff_of(
        json!({ "input": "a" }),
        json!({ "input": { "open": "all" } }),
        json!({ "input": { "id": true } }),
    )
    .says("- input      = \"a\"")
    .says("+ input.open = \"all\"")
    .says("+ input.id   = (known after apply)");
}
