//! `{var.NAME}`, `{env.NAME}` and `{env.NAME:-default}` in a configuration's strings.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::report::Result;
use crate::value::json::{self, token_text};
use crate::{Error, Json};

/// References can double a value at each step.
const MAX_BYTES: usize = 16 << 20;

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{(?:var\.([A-Za-z_][\w-]*)|env\.([A-Za-z_]\w*)(?::-([^{}]*))?)\}")
        .expect("the pattern is valid")
});

pub(crate) enum Reference<'a> {
    Variable(&'a str),
    Environment {
        name: &'a str,
        default: Option<&'a str>,
    },
}

/// Each reference in `text`, with its place. `${var.a}` and `{{var.a}}` belong to other languages.
fn find(text: &str) -> impl Iterator<Item = (std::ops::Range<usize>, Reference<'_>)> {
    REFERENCE.captures_iter(text).filter_map(|captures| {
        let part = |index| captures.get(index).map(|part| part.as_str());
        let range = captures.get(0)?.range();
        let reference = match part(1) {
            Some(name) => Reference::Variable(name),
            None => Reference::Environment {
                name: part(2)?,
                default: part(3),
            },
        };
        (!text[..range.start].ends_with(['$', '{'])).then_some((range, reference))
    })
}

pub(crate) fn are_in(value: &Json) -> bool {
    value
        .node()
        .texts()
        .any(|(text, _)| find(&text).next().is_some())
}

/// The names of the variables that `value` refers to.
pub(crate) fn variables_in(value: &Json) -> Vec<String> {
    let mut names = Vec::new();
    for (text, _) in value.node().texts() {
        names.extend(find(&text).filter_map(|(_, reference)| match reference {
            Reference::Variable(name) => Some(name.to_owned()),
            Reference::Environment { .. } => None,
        }));
    }
    names
}

/// Replaces each reference in the strings of `value`, and never looks into what it has put there. A
/// string that is one reference and nothing else takes its value's type.
pub(crate) fn expand(
    value: &Json,
    mut look_up: impl FnMut(Reference<'_>) -> Result<Json>,
) -> Result<Json> {
    let mut expanded = String::new();
    let mut tokens = value.node().tokens().peekable();
    while let Some(token) = tokens.next() {
        if token.starts_with('"') && token.contains('{') {
            let is_key = tokens.peek() == Some(&":");
            expanded += &expand_text(&token_text(token), is_key, &mut look_up)?;
        } else {
            expanded += token;
        }
        check_size(&expanded)?;
    }
    Json::parse(&expanded)
}

/// Returns the JSON for `text`.
fn expand_text(
    text: &str,
    is_key: bool,
    look_up: &mut impl FnMut(Reference<'_>) -> Result<Json>,
) -> Result<String> {
    let (mut expanded, mut done) = (String::new(), 0);
    for (range, reference) in find(text) {
        let value = look_up(reference)?;
        if range.len() == text.len() && !is_key {
            return Ok(value.as_str().to_owned());
        }
        let node = value.node();
        if node.is_null() || node.is_list() || node.is_object() {
            return Err(Error::invalid(format!(
                "`{}` is null or a collection, and cannot be part of a text",
                &text[range]
            )));
        }
        expanded.extend([&text[done..range.start], &value.to_text()]);
        check_size(&expanded)?;
        done = range.end;
    }
    Ok(json::quote(&(expanded + &text[done..])))
}

fn check_size(text: &str) -> Result<()> {
    if text.len() > MAX_BYTES {
        return Err(Error::invalid("its references make it larger than 16 MiB"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(json: &str) -> Result<String> {
        let value = expand(&Json::parse(json)?, |reference| match reference {
            Reference::Variable("list") => Json::parse("[1]"),
            Reference::Variable("sly") => Ok(Json::string("\"{var.list}")),
            Reference::Variable(_) => Json::parse("2"),
            Reference::Environment { name, default } => Ok(Json::string(default.unwrap_or(name))),
        });
        value.map(|value| value.as_str().to_owned())
    }

    #[test]
    fn a_reference_alone_keeps_its_type_and_any_other_is_text() {
        for (json, expected) in [
            (
                r#"["{var.list}","{var.n}","a{var.n}-{env.B}"]"#,
                r#"[[1],2,"a2-B"]"#,
            ),
            (r#"{"{var.n}":"{env.A:-x y}{env.A:-}"}"#, r#"{"2":"x y"}"#),
            (r#""{var.sly}!""#, r#""\"{var.list}!""#),
            (
                r#""${var.n} {{var.n}} {var} {other.n}""#,
                r#""${var.n} {{var.n}} {var} {other.n}""#,
            ),
        ] {
            assert_eq!(expanded(json).unwrap(), expected);
        }
        assert!(expanded(r#""a{var.list}""#).is_err());
    }
}
