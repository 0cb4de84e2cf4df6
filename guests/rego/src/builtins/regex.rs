//! Regular expressions.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use regex::{Captures, Regex, RegexBuilder};

use super::builtin::{Builtin, plain};
use super::regex_syntax::translate;
use crate::outcome::{Miss, OrUndefined, Outcome, holds};
use crate::value::Value;

/// A policy may make a pattern for each resource, so the cache is emptied at this size.
const MAX_CACHED: usize = 256;
const MAX_COMPILED_BYTES: usize = 64 << 20;

pub const BUILTINS: &[Builtin] = &[
    plain("regex.match", 2, |it| {
        is_match(it[0].text()?, it[1].text()?)
    }),
    plain("re_match", 2, |it| is_match(it[0].text()?, it[1].text()?)),
    plain("regex.is_valid", 1, |it| {
        Ok(holds(it[0].text().and_then(compile))?.into())
    }),
    plain("regex.split", 2, |it| split(it[0].text()?, it[1].text()?)),
    plain("regex.find_n", 3, |it| {
        let pattern = compile(it[0].text()?)?;
        let matches = pattern.regex.find_iter(it[1].text()?).take(limit(&it[2])?);
        Ok(matches.map(|found| found.as_str()).collect())
    }),
    plain("regex.find_all_string_submatch_n", 3, |it| {
        let pattern = compile(it[0].text()?)?;
        let matches = pattern
            .regex
            .captures_iter(it[1].text()?)
            .take(limit(&it[2])?);
        let groups = |found: Captures<'_>| -> Value {
            (0..=pattern.names.len())
                .map(|index| group(&found, index))
                .collect()
        };
        Ok(matches.map(groups).collect())
    }),
    plain("regex.replace", 3, |it| {
        let (pattern, template) = (compile(it[1].text()?)?, it[2].text()?);
        let expand = |found: &Captures<'_>| pattern.expand(template, found);
        Ok((*pattern.regex.replace_all(it[0].text()?, expand)).into())
    }),
];

struct Pattern {
    regex: Regex,
    names: Vec<String>,
}

thread_local! {
    static CACHE: RefCell<BTreeMap<String, Rc<Pattern>>> = RefCell::default();
}

fn compile(source: &str) -> Outcome<Rc<Pattern>> {
    CACHE.with_borrow_mut(|cache| {
        if let Some(pattern) = cache.get(source) {
            return Ok(pattern.clone());
        }
        if cache.len() == MAX_CACHED {
            cache.clear();
        }

        let translation = translate(source).or_undefined()?;
        let regex = RegexBuilder::new(&translation.pattern)
            .size_limit(MAX_COMPILED_BYTES)
            .build();
        let pattern = Rc::new(Pattern {
            regex: regex.map_err(|_| {
                Miss::error(format!(
                    "tfbox cannot compile the regular expression `{source}`"
                ))
            })?,
            names: translation.names,
        });
        cache.insert(source.to_owned(), pattern.clone());
        Ok(pattern)
    })
}

pub fn is_match(pattern: &str, text: &str) -> Outcome<Value> {
    Ok(compile(pattern)?.regex.is_match(text).into())
}

/// A negative count stands for all.
fn limit(count: &Value) -> Outcome<usize> {
    Ok(count.integer()?.try_into().unwrap_or(usize::MAX))
}

fn group<'a>(found: &Captures<'a>, index: usize) -> &'a str {
    found.get(index).map_or("", |group| group.as_str())
}

/// Go makes no empty piece for an empty match at either end.
fn split(source: &str, text: &str) -> Outcome<Value> {
    let pattern = compile(source)?;
    if text.is_empty() && !source.is_empty() {
        return Ok(Value::from_iter([""]));
    }

    let mut pieces = Vec::new();
    let mut last = 0..0;
    for found in pattern.regex.find_iter(text) {
        if found.end() > 0 {
            pieces.push(&text[last.end..found.start()]);
        }
        last = found.range();
    }
    if last.start < text.len() {
        pieces.push(&text[last.end..]);
    }
    Ok(pieces.into_iter().collect())
}

impl Pattern {
    /// Fills in the `$1`, `${1}` and `$name` of a replacement.
    fn expand(&self, mut template: &str, found: &Captures<'_>) -> String {
        let mut text = String::new();
        while let Some((before, after)) = template.split_once('$') {
            text += before;
            let (piece, rest) = match group_name(after) {
                Some((name, rest)) => (self.named(name, found), rest),
                None => ("$", after.strip_prefix('$').unwrap_or(after)),
            };
            text += piece;
            template = rest;
        }
        text + template
    }

    fn named<'a>(&self, name: &str, found: &Captures<'a>) -> &'a str {
        let number = name
            .parse()
            .ok()
            .filter(|_| name == "0" || !name.starts_with('0'));
        let mut named = (1..).zip(&self.names).filter(|(_, other)| *other == name);
        let index =
            number.or_else(|| Some(named.find(|(index, _)| found.get(*index).is_some())?.0));
        index.map_or("", |index| group(found, index))
    }
}

/// Splits `name` or `{name}` from the start of `text`.
fn group_name(text: &str) -> Option<(&str, &str)> {
    let (text, close) = text
        .strip_prefix('{')
        .map_or((text, ""), |inside| (inside, "}"));
    let rest = text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    let name = &text[..text.len() - rest.len()];
    (!name.is_empty()).then_some((name, rest.strip_prefix(close)?))
}
