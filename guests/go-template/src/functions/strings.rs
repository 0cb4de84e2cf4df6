//! Sprig's functions on strings and slash-separated paths.

use tfbox_sdk::secrets::Encoding;

use super::arguments::Arguments;
use super::function::{Function, MANY, carries, reads};
use super::parts::{string_list, substring};
use crate::result::Result;
use crate::text::{Text, check_size};
use crate::value::{STRING_LIST, STRING_MAP, Value};
use crate::{format, strconv};

pub const ALL: &[Function] = &[
    reads("trim", 1..=1, |a| Ok(a.text(0)?.trim().into())),
    reads("trimAll trimall", 2..=2, |a| {
        let set = a.text(0)?;
        Ok(a.text(1)?.trim_matches(|c| set.contains(c)).into())
    }),
    reads("trimPrefix", 2..=2, |a| {
        Ok(a.text(1)?
            .strip_prefix(a.text(0)?)
            .unwrap_or(a.text(1)?)
            .into())
    }),
    reads("trimSuffix", 2..=2, |a| {
        Ok(a.text(1)?
            .strip_suffix(a.text(0)?)
            .unwrap_or(a.text(1)?)
            .into())
    }),
    reads("contains", 2..=2, |a| {
        Ok(a.text(1)?.contains(a.text(0)?).into())
    }),
    reads("hasPrefix", 2..=2, |a| {
        Ok(a.text(1)?.starts_with(a.text(0)?).into())
    }),
    reads("hasSuffix", 2..=2, |a| {
        Ok(a.text(1)?.ends_with(a.text(0)?).into())
    }),
    reads("replace", 3..=3, |a| {
        Ok(replace(a.text(2)?, a.text(0)?, a.text(1)?)?.into())
    }),
    reads("repeat", 2..=2, |a| {
        Ok(repeat(a.text(1)?, a.int(0)?)?.into())
    }),
    reads("indent", 2..=2, |a| Ok(indent(a)?.into())),
    reads("nindent", 2..=2, |a| Ok(format!("\n{}", indent(a)?).into())),
    reads("trunc", 2..=2, |a| {
        let count = a.int(0)?;
        let length = a.bytes(1)?.len() as i64;
        match count {
            ..0 => substring(a.bytes(1)?, (length + count).max(0), length),
            _ => substring(a.bytes(1)?, 0, count.min(length)),
        }
    }),
    reads("substr", 3..=3, |a| {
        let start = a.int(0)?;
        let end = a.int(1)?;
        let length = a.bytes(2)?.len() as i64;
        let runs_to_end = start >= 0 && !(0..=length).contains(&end);
        substring(
            a.bytes(2)?,
            start.max(0),
            if runs_to_end { length } else { end },
        )
    }),
    reads("plural", 3..=3, |a| {
        Ok([a.text(1)?, a.text(0)?][usize::from(a.int(2)? == 1)].into())
    }),
    reads("splitList", 2..=2, |a| {
        Ok(string_list(split(a.text(1)?, a.text(0)?, -1)))
    }),
    reads("split", 2..=2, |a| {
        Ok(numbered(split(a.text(1)?, a.text(0)?, -1)))
    }),
    reads("splitn", 3..=3, |a| {
        Ok(numbered(split(a.text(2)?, a.text(0)?, a.int(1)?)))
    }),
    carries("toString", 1..=1, |a| a.printed(&a[0])),
    carries("toStrings", 1..=1, |a| match &a[0] {
        Value::List(list) if list.type_name == STRING_LIST => Ok(a[0].clone()),
        other => Ok(string_list(printed_items(a, other)?)),
    }),
    carries("join", 2..=2, |a| {
        let mut joined = Text::default();
        format::join(
            &mut joined,
            &printed_items(a, &a[1])?,
            a.text(0)?,
            a.options.missing,
        )?;
        Ok(joined.into())
    }),
    carries("cat", 0..=MANY, |a| {
        words(a, |out, word| format::write(out, word, a.options.missing))
    }),
    carries("squote", 0..=MANY, |a| {
        words(a, |out, word| {
            out.push("'")?;
            format::write(out, word, a.options.missing)?;
            out.push("'")
        })
    }),
    carries("quote", 0..=MANY, |a| {
        words(a, |out, word| match word {
            Value::Secret(secret) => secret
                .require_text()
                .and_then(|()| out.append_encoded(secret, Encoding::Json)),
            _ => out.push(&strconv::quote(&a.spelled(word)?)),
        })
    }),
    reads("base osBase", 1..=1, |a| match a.text(0)? {
        "" => Ok(".".into()),
        path => Ok(path
            .rsplit('/')
            .find(|part| !part.is_empty())
            .unwrap_or("/")
            .into()),
    }),
    reads("dir osDir", 1..=1, |a| {
        Ok(clean(a.text(0)?.trim_end_matches(|c| c != '/')).into())
    }),
    reads("clean osClean", 1..=1, |a| Ok(clean(a.text(0)?).into())),
    reads("ext osExt", 1..=1, |a| {
        let path = a.text(0)?;
        let tail = path.rfind(['.', '/']).map(|at| &path[at..]);
        Ok(tail
            .filter(|tail| tail.starts_with('.'))
            .unwrap_or("")
            .into())
    }),
    reads("isAbs osIsAbs", 1..=1, |a| {
        Ok(a.text(0)?.starts_with('/').into())
    }),
];

/// The printed items of a list, less its nulls. Any other value counts as a list of one.
pub(super) fn printed_items(a: &Arguments, value: &Value) -> Result<Vec<Value>> {
    match value {
        Value::List(list) => list
            .items()
            .iter()
            .filter(|item| !item.is_nil())
            .map(|item| a.printed(item))
            .collect(),
        // A secret may be a list, whose items cannot be told here.
        Value::Secret(_) => Err(value.is_not("a list")),
        _ if a.is_printed(value) => Ok(vec![a.printed(value)?]),
        _ => Ok(Vec::new()),
    }
}

/// Writes each printed argument through `write`, with spaces between them.
fn words(a: &Arguments, write: impl Fn(&mut Text, &Value) -> Result<()>) -> Result<Value> {
    let mut out = Text::default();
    for (index, word) in a.iter().filter(|word| a.is_printed(word)).enumerate() {
        out.push(if index > 0 { " " } else { "" })?;
        write(&mut out, word)?;
    }
    Ok(out.into())
}

fn replace(text: &str, old: &str, new: &str) -> Result<String> {
    check_size(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new))
}

fn repeat(text: &str, count: i64) -> Result<String> {
    if count < 0 {
        return Err("the count is negative".into());
    }
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    check_size(text.len().saturating_mul(count))?;
    Ok(text.repeat(count))
}

fn indent(a: &Arguments) -> Result<String> {
    let margin = repeat(" ", a.int(0)?)?;
    Ok(format!(
        "{margin}{}",
        replace(a.text(1)?, "\n", &format!("\n{margin}"))?
    ))
}

/// Splits `text` into at most `limit` parts, unless that is negative.
fn split<'a>(text: &'a str, separator: &str, limit: i64) -> Vec<&'a str> {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    if !separator.is_empty() {
        return text.splitn(limit, separator).collect();
    }

    let starts: Vec<_> = text.char_indices().map(|(at, _)| at).take(limit).collect();
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    starts
        .iter()
        .zip(ends)
        .map(|(&start, end)| &text[start..end])
        .collect()
}

/// A map of the parts, with the keys `_0`, `_1` and so on.
fn numbered(parts: Vec<&str>) -> Value {
    let entries = parts
        .into_iter()
        .enumerate()
        .map(|(index, part)| (format!("_{index}"), part.into()));
    Value::map_of(STRING_MAP, entries)
}

/// Go's `path.Clean`.
fn clean(path: &str) -> String {
    let is_rooted = path.starts_with('/');
    let mut kept = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if is_rooted || kept.last().is_some_and(|last| *last != "..") => _ = kept.pop(),
            _ => kept.push(part),
        }
    }

    match kept.join("/") {
        joined if is_rooted => format!("/{joined}"),
        joined if joined.is_empty() => ".".to_owned(),
        joined => joined,
    }
}
