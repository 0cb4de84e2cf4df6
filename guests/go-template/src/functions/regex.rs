//! Sprig's regular expressions, in the syntax that means the same to Go and to `regex_lite`.

use std::mem;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::arguments::Arguments;
use super::function::{Function, reads};
use super::parts::string_list;
use crate::result::Result;
use crate::text::Text;
use crate::value::{STRING_LIST, Value};

pub const ALL: &[Function] = &[
    reads("regexMatch mustRegexMatch", 2..=2, |a| {
        Ok(compile(a)?.is_match(a.text(1)?).into())
    }),
    reads("regexFind mustRegexFind", 2..=2, |a| {
        Ok(compile(a)?
            .find(a.text(1)?)
            .map_or("", |matched| matched.as_str())
            .into())
    }),
    reads("regexFindAll mustRegexFindAll", 3..=3, |a| {
        let matches: Vec<_> = compile(a)?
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
        |a| replace(a, |out, literal, _| out.push(literal)),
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

/// Compiles the first argument, for use on the second.
fn compile(a: &Arguments) -> Result<Regex> {
    let pattern = a.text(0)?;
    let text = a.text(1)?;
    if !is_portable(pattern, text) {
        return Err(
            "the pattern uses a feature that is not supported, at least for this text".into(),
        );
    }
    Regex::new(pattern).map_err(|error| format!("the pattern is not valid or supported: {error}"))
}

/// False for what `regex_lite` accepts, but Go refuses or matches differently.
fn is_portable(pattern: &str, text: &str) -> bool {
    const PIECE: &str = r"(?sx)
        \\[bx]\{\w*\}? | \\.                                 # an escape
        | \[\^?\]?(\[:\^?\w+:\]|\\.|[^\]])*\]                # a class
        | (?P<times>[*+?]|\{(?P<counts>[\d\s,]*)\})\??       # a repetition
        | \(\?(?P<flags>[\w-]*)                              # the start of a group
        | .";
    static PIECES: LazyLock<Regex> = LazyLock::new(|| Regex::new(PIECE).expect("it is valid"));

    let is_ascii = pattern.is_ascii() && text.is_ascii() && !pattern.contains(r"\x");
    let is_count = |count: &str| {
        count.is_empty()
            || count
                .parse()
                .is_ok_and(|n: u16| n <= 1000 && n.to_string() == count)
    };
    let is_flag = |c| "msUP-".contains(c) || c == 'i' && is_ascii;
    let is_escape = |c| !("<>uU".contains(c) || "sS".contains(c) && text.contains('\x0b'));

    let mut was_repeated = false;
    PIECES.captures_iter(pattern).all(|piece| {
        let part = |name| piece.name(name).map_or("", |group| group.as_str());
        let is_repeated = !part("times").is_empty();
        let mut escaped = piece[0]
            .split(r"\\")
            .flat_map(|text| text.split('\\').skip(1));
        let is_stacked = mem::replace(&mut was_repeated, is_repeated) && is_repeated;
        !is_stacked
            && !piece[0].starts_with(r"\b{")
            && part("counts").split(',').all(is_count)
            && part("flags").chars().all(is_flag)
            && escaped.all(|escape| escape.starts_with(is_escape))
    })
}

/// The most results that the third argument allows. A negative number means no limit.
fn limit(a: &Arguments) -> Result<usize> {
    Ok(usize::try_from(a.int(2)?).unwrap_or(usize::MAX))
}

fn replace(a: &Arguments, write: fn(&mut Text, &str, &Captures) -> Result<()>) -> Result<Value> {
    let text = a.text(1)?;
    let replacement = a.text(2)?;
    let mut out = Text::default();
    let mut done = 0;
    for groups in compile(a)?.captures_iter(text) {
        let matched = groups.get(0).map_or(done..done, |matched| matched.range());
        out.push(&text[done..matched.start])?;
        write(&mut out, replacement, &groups)?;
        done = matched.end;
    }
    out.push(&text[done..]).map(|()| out.into())
}

/// Fills in `$name`, `${name}` and `$$`. Any other `$` stays.
fn expand(out: &mut Text, mut replacement: &str, groups: &Captures) -> Result<()> {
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
        let group = index.map_or_else(|| groups.name(name), |index| groups.get(index));
        out.push(group.map_or("", |group| group.as_str()))?;
        replacement = after;
    }
    out.push(replacement)
}

fn split(a: &Arguments) -> Result<Value> {
    let regex = compile(a)?;
    let text = a.text(1)?;
    let limit = limit(a)?;
    if limit == 0 {
        return Ok(Value::nil_list(STRING_LIST));
    }

    let mut parts = Vec::new();
    let mut done = 0;
    let mut has_tail = !text.is_empty() || !regex.as_str().is_empty();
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
