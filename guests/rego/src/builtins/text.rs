//! The functions that search, cut and change strings. Positions count characters.

use super::builtin::{Builtin, discerning, plain};
use crate::outcome::{self, Miss, OrUndefined, Outcome, require};
use crate::value::Value;

pub const BUILTINS: &[Builtin] = &[
    plain("concat", 2, |it| {
        Ok(texts(it[1].list()?)?.join(it[0].text()?).into())
    }),
    plain("contains", 2, |it| {
        Ok(it[0].text()?.contains(it[1].text()?).into())
    }),
    discerning("startswith", 2, |it| starts_with(&it[0], it[1].text()?)),
    plain("endswith", 2, |it| {
        Ok(it[0].text()?.ends_with(it[1].text()?).into())
    }),
    plain("strings.any_prefix_match", 2, |it| {
        any_match(it, |text, start| text.starts_with(start))
    }),
    plain("strings.any_suffix_match", 2, |it| {
        any_match(it, |text, end| text.ends_with(end))
    }),
    plain("strings.count", 2, |it| {
        Ok(it[0].text()?.matches(it[1].text()?).count().into())
    }),
    plain("indexof", 2, |it| {
        Ok(positions(it)?.next().map_or((-1_i64).into(), Value::from))
    }),
    plain("indexof_n", 2, |it| Ok(positions(it)?.collect())),
    plain("substring", 3, |it| {
        let start = usize::try_from(it[1].integer()?.min(i32::MAX.into())).or_undefined()?;
        let length = usize::try_from(it[2].integer()?).unwrap_or(usize::MAX);
        Ok(String::from_iter(it[0].text()?.chars().skip(start).take(length)).into())
    }),
    plain("split", 2, |it| match (it[0].text()?, it[1].text()?) {
        (text, "") => Ok(text.chars().map(String::from).collect()),
        (text, delimiter) => Ok(text.split(delimiter).collect()),
    }),
    plain("replace", 3, |it| {
        check_replaceable(it[0].text()?, it[1].text()?)?;
        Ok(it[0].text()?.replace(it[1].text()?, it[2].text()?).into())
    }),
    plain("strings.replace_n", 2, replace_all),
    plain("strings.reverse", 1, |it| {
        Ok(String::from_iter(it[0].text()?.chars().rev()).into())
    }),
    // Go changes the case of one character to one character.
    plain("lower", 1, |it| {
        map_characters(&it[0], |c| c.to_lowercase().next().unwrap_or(c))
    }),
    plain("upper", 1, |it| {
        map_characters(&it[0], |c| {
            c.to_uppercase()
                .next()
                .filter(|_| c.to_uppercase().len() == 1)
                .unwrap_or(c)
        })
    }),
    plain("trim", 2, |it| {
        cut(it, |text, set| text.trim_matches(|c| set.contains(c)))
    }),
    plain("trim_left", 2, |it| {
        cut(it, |text, set| text.trim_start_matches(|c| set.contains(c)))
    }),
    plain("trim_right", 2, |it| {
        cut(it, |text, set| text.trim_end_matches(|c| set.contains(c)))
    }),
    plain("trim_prefix", 2, |it| {
        cut(it, |text, start| text.strip_prefix(start).unwrap_or(text))
    }),
    plain("trim_suffix", 2, |it| {
        cut(it, |text, end| text.strip_suffix(end).unwrap_or(text))
    }),
    plain("trim_space", 1, |it| Ok(it[0].text()?.trim().into())),
];

fn texts(values: &[Value]) -> Outcome<Vec<&str>> {
    outcome::all(values.iter().map(Value::text))
}

/// An address with a hidden key is shown up to that key, which may be enough to tell.
fn starts_with(text: &Value, start: &str) -> Outcome<Value> {
    match text {
        Value::Hidden(hidden) if !hidden.start.is_empty() && !start.starts_with(&hidden.start) => {
            Ok(hidden.start.starts_with(start).into())
        }
        _ => Ok(text.text()?.starts_with(start).into()),
    }
}

/// Each argument is a string, or a list of them.
fn any_match(arguments: &[Value], is_match: fn(&str, &str) -> bool) -> Outcome<Value> {
    let list = |index: usize| texts(arguments[index].list().unwrap_or(&arguments[index..=index]));
    let (texts, parts) = (list(0)?, list(1)?);
    Ok(texts
        .iter()
        .any(|text| parts.iter().any(|part| is_match(text, part)))
        .into())
}

/// Where the second argument is in the first, also where it overlaps itself.
fn positions(arguments: &[Value]) -> Outcome<impl Iterator<Item = usize>> {
    let (text, part) = (arguments[0].text()?, arguments[1].text()?);
    require(!part.is_empty())?;
    let starts = text.char_indices().enumerate();
    Ok(starts
        .filter_map(move |(position, (at, _))| text[at..].starts_with(part).then_some(position)))
}

/// Goes through the text once. Where several keys fit, the first in their order counts.
fn replace_all(arguments: &[Value]) -> Outcome<Value> {
    let entries = arguments[0].object()?.entries().iter();
    let pairs = outcome::all(entries.map(|(old, new)| Ok((old.text()?, new.text()?))))?;
    let mut rest = arguments[1].text()?;
    pairs
        .iter()
        .try_for_each(|(old, _)| check_replaceable(rest, old))?;
    let mut replaced = String::new();
    loop {
        replaced.extend(
            pairs
                .iter()
                .filter(|(old, _)| old.is_empty())
                .map(|(_, new)| *new),
        );
        let found = pairs
            .iter()
            .find(|(old, _)| !old.is_empty() && rest.starts_with(old));
        let first = &rest[..rest.ceil_char_boundary(1)];
        let (old, new) = *found.unwrap_or(&(first, first));
        if old.is_empty() {
            return Ok(replaced.into());
        }
        replaced += new;
        rest = &rest[old.len()..];
    }
}

/// OPA finds an empty string between any two bytes, and so cuts characters apart.
fn check_replaceable(text: &str, old: &str) -> Outcome<()> {
    if old.is_empty() && !text.is_ascii() {
        return Err(Miss::error(
            "tfbox replaces the empty string only in ASCII text",
        ));
    }
    Ok(())
}

fn map_characters(text: &Value, change: fn(char) -> char) -> Outcome<Value> {
    Ok(String::from_iter(text.text()?.chars().map(change)).into())
}

fn cut(arguments: &[Value], cut: for<'a> fn(&'a str, &str) -> &'a str) -> Outcome<Value> {
    Ok(cut(arguments[0].text()?, arguments[1].text()?).into())
}
