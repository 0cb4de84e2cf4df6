//! Wildcard patterns, which are matched as regular expressions.

use std::str::Chars;

use super::builtin::{Builtin, plain};
use super::regex::is_match;
use super::regex_syntax::literal;
use crate::outcome::{Miss, Outcome, require};
use crate::value::Value;

pub const BUILTINS: &[Builtin] = &[
    plain("glob.match", 3, |it| {
        let glob = it[0].text()?;
        let pattern = translate(glob, &within_segment(&it[1])?)
            .ok_or_else(|| Miss::error(format!("tfbox cannot read the glob `{glob}`")))?;
        is_match(&pattern, it[2].text()?)
    }),
    plain("glob.quote_meta", 1, |it| {
        let escape = |c| {
            r"*?\[]{}"
                .contains(c)
                .then_some('\\')
                .into_iter()
                .chain([c])
        };
        Ok(String::from_iter(it[0].text()?.chars().flat_map(escape)).into())
    }),
];

/// The class of the characters that are not delimiters.
fn within_segment(delimiters: &Value) -> Outcome<String> {
    if matches!(delimiters, Value::Null) {
        return Ok(".".to_owned());
    }
    let mut class = String::new();
    for delimiter in delimiters.array()? {
        require(delimiter.text()?.chars().count() == 1)?;
        class.extend(delimiter.text()?.chars().map(literal));
    }
    Ok(format!(
        "[^{}]",
        if class.is_empty() { "." } else { &class }
    ))
}

fn translate(glob: &str, within_segment: &str) -> Option<String> {
    let mut pattern = String::new();
    let mut open_braces = 0;
    let mut rest = glob.chars();
    while let Some(character) = rest.next() {
        pattern += &match character {
            '*' if rest.as_str().starts_with('*') => rest.next().map(|_| ".*".to_owned())?,
            '*' => format!("{within_segment}*"),
            '?' => within_segment.to_owned(),
            '[' => class(&mut rest)?,
            '{' => {
                open_braces += 1;
                "(?:".to_owned()
            }
            ',' if open_braces > 0 => "|".to_owned(),
            '}' if open_braces > 0 => {
                open_braces -= 1;
                ")".to_owned()
            }
            '\\' => literal(rest.next()?),
            plain => literal(plain),
        };
    }
    (open_braces == 0).then(|| format!("(?s)^{pattern}$"))
}

/// Reads what follows a `[`: one range, or a list of characters.
fn class(rest: &mut Chars<'_>) -> Option<String> {
    let (inside, after) = rest.as_str().split_once(']')?;
    *rest = after.chars();
    let (negation, inside) = inside
        .strip_prefix('!')
        .map_or(("", inside), |it| ("^", it));
    let members = match Vec::from_iter(inside.chars())[..] {
        [first, '-', last] if first <= last => format!("{}-{}", literal(first), literal(last)),
        [] | [_, '-', ..] => return None,
        _ if inside.contains('\\') => return None,
        _ => inside.chars().map(literal).collect(),
    };
    Some(format!("[{negation}{members}]"))
}
