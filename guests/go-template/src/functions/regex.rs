//! Sprig's functions on regular expressions.

use regex_lite::Captures;

use super::arguments::Arguments;
use super::function::{Function, reads};
use super::parts::string_list;
use crate::pattern::Pattern;
use crate::result::Result;
use crate::text::Text;
use crate::value::{STRING_LIST, Value};

pub const ALL: &[Function] = &[
    reads("regexMatch", 2..=2, |a| {
        let text = a.text(1)?;
        let pattern = Pattern::compile(a.text(0)?)?;
        Ok(pattern
            .is_some_and(|pattern| pattern.regex.is_match(text))
            .into())
    }),
    reads("mustRegexMatch", 2..=2, |a| {
        Ok(compile(a)?.regex.is_match(a.text(1)?).into())
    }),
    reads("regexFind mustRegexFind", 2..=2, |a| {
        Ok(compile(a)?
            .regex
            .find(a.text(1)?)
            .map_or("", |matched| matched.as_str())
            .into())
    }),
    reads("regexFindAll mustRegexFindAll", 3..=3, |a| {
        let matches: Vec<_> = compile(a)?
            .regex
            .find_iter(a.text(1)?)
            .take(limit(a)?)
            .map(|matched| matched.as_str())
            .collect();
        Ok(if matches.is_empty() {
            Value::nil_list(STRING_LIST)
        } else {
            string_list(matches)
        })
    }),
    reads("regexReplaceAll mustRegexReplaceAll", 3..=3, |a| {
        replace(a, expand)
    }),
    reads(
        "regexReplaceAllLiteral mustRegexReplaceAllLiteral",
        3..=3,
        |a| replace(a, |out, literal, _, _| out.push(literal)),
    ),
    reads("regexSplit mustRegexSplit", 3..=3, split),
    reads("regexQuoteMeta", 1..=1, |a| {
        let escape = |c| [r"\.+*?()|[]{}^$".contains(c).then_some('\\'), Some(c)];
        Ok(a.text(0)?
            .chars()
            .flat_map(escape)
            .flatten()
            .collect::<String>()
            .into())
    }),
];

fn compile<'a>(a: &'a Arguments) -> Result<Pattern<'a>> {
    Ok(Pattern::compile(a.text(0)?)?.ok_or("the pattern is not valid in Go's syntax")?)
}

/// The most results that the third argument allows. A negative number means no limit.
fn limit(a: &Arguments) -> Result<usize> {
    Ok(usize::try_from(a.int(2)?).unwrap_or(usize::MAX))
}

fn replace(
    a: &Arguments,
    write: fn(&mut Text, &str, &Pattern, &Captures) -> Result<()>,
) -> Result<Value> {
    let text = a.text(1)?;
    let replacement = a.text(2)?;
    let mut out = Text::default();
    let mut done = 0;
    let pattern = compile(a)?;
    for groups in pattern.regex.captures_iter(text) {
        let matched = groups.get(0).map_or(done..done, |matched| matched.range());
        out.push(&text[done..matched.start])?;
        write(&mut out, replacement, &pattern, &groups)?;
        done = matched.end;
    }
    out.push(&text[done..]).map(|()| out.into())
}

/// Fills in `$name`, `${name}` and `$$`. Any other `$` stays.
fn expand(
    out: &mut Text,
    mut replacement: &str,
    pattern: &Pattern,
    groups: &Captures,
) -> Result<()> {
    while let Some((before, rest)) = replacement.split_once('$') {
        out.push(before)?;
        let inner = rest.strip_prefix('{').unwrap_or(rest);
        let after = inner.trim_start_matches(|c: char| c == '_' || c.is_alphanumeric());
        let name = &inner[..inner.len() - after.len()];
        let after = if rest.starts_with('{') {
            after.strip_prefix('}')
        } else {
            Some(after)
        };
        let Some(after) = after.filter(|_| !name.is_empty()) else {
            out.push("$")?;
            replacement = rest.strip_prefix('$').unwrap_or(rest);
            continue;
        };

        let index = name
            .parse()
            .ok()
            .filter(|_| name == "0" || !name.starts_with('0'));
        let mut named = pattern.names.iter().filter(|(known, _)| *known == name);
        let group = match index {
            Some(index) => groups.get(index),
            None => named.find_map(|&(_, index)| groups.get(index)),
        };
        out.push(group.map_or("", |group| group.as_str()))?;
        replacement = after;
    }
    out.push(replacement)
}

fn split(a: &Arguments) -> Result<Value> {
    let regex = compile(a)?.regex;
    let text = a.text(1)?;
    let limit = limit(a)?;
    if limit == 0 {
        return Ok(Value::nil_list(STRING_LIST));
    }

    let mut parts = Vec::new();
    let mut done = 0;
    let mut has_tail = !text.is_empty() || !a.text(0)?.is_empty();
    // An empty match at either end of the text makes no empty part.
    for matched in regex
        .find_iter(text)
        .filter(|separator| separator.end() > 0)
        .take(limit - 1)
    {
        parts.push(&text[done..matched.start()]);
        done = matched.end();
        has_tail = matched.start() < text.len();
    }
    Ok(string_list(
        parts.into_iter().chain(has_tail.then_some(&text[done..])),
    ))
}
