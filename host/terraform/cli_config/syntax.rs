//! The two syntaxes of the CLI's configuration, JSON and HCL 1, which mean the same.
//!
//! Unlike the language of modules, HCL 1 allows quoted keys, `=` before a block, commas between items
//! and several items on a line, and its strings are no templates.

use crate::Error;
use crate::Json;
use crate::literal::hcl::{self, Kind, Token, Tokens};
use crate::literal::source::Mistake;
use crate::report::Result;

const MAX_DEPTH: usize = 32;

/// Returns a file as an object, in which a key may repeat. Each label of a block is one more level.
pub(crate) fn parse(file: &str, text: &str) -> Result<Json> {
    if text.trim_start().starts_with('{') {
        return Json::parse(text).map_err(|cause| Error::invalid(format!("{file}: {cause}")));
    }
    hcl::lex(text)
        .and_then(|tokens| body(Tokens(&tokens), text, 0))
        .map_err(|mistake| Error::invalid(mistake.describe(file, text)))
}

fn body(tokens: Tokens<'_>, source: &str, depth: usize) -> Result<Json, Mistake> {
    let mut parts = parts_of(tokens);
    let mut members = Vec::new();
    while let Some(first) = parts.next() {
        let unfinished = || first.0[0].mistake("expected `name = value`, or a block");
        let name = text_of(first, source)?;
        let mut labels = Vec::new();
        let content = loop {
            match parts.next().ok_or_else(unfinished)? {
                part if part.0[0].is("=") => break parts.next().ok_or_else(unfinished)?,
                part if part.0[0].is("{") => break part,
                part => labels.push(text_of(part, source)?),
            }
        };

        let content = value(content, source, depth + 1 + labels.len())?;
        let labelled = |inner, label| Json::object([(label, inner)]);
        members.push((name, labels.into_iter().rev().fold(content, labelled)));
    }
    Ok(Json::object(members))
}

fn value(tokens: Tokens<'_>, source: &str, depth: usize) -> Result<Json, Mistake> {
    let first = &tokens.0[0];
    if depth > MAX_DEPTH {
        Err(first.mistake("this is nested too deeply"))
    } else if first.is("{") {
        body(tokens.inside(), source, depth)
    } else if first.is("[") {
        let items = parts_of(tokens.inside()).map(|item| value(item, source, depth + 1));
        Ok(Json::list(&items.collect::<Result<Vec<_>, _>>()?))
    } else if first.kind == Kind::Quote {
        Ok(Json::string(&text_of(tokens, source)?))
    } else {
        hcl::to_json(tokens).map(Json::from_compact)
    }
}

/// The words, strings and groups, without what only separates them.
fn parts_of<'a>(tokens: Tokens<'a>) -> impl Iterator<Item = Tokens<'a>> {
    let separates = |token: &Token<'_>| token.kind == Kind::Newline || token.is(",");
    tokens.filter(move |part| !separates(&part.0[0]))
}

/// A bare word, or a quoted string, whose escapes are those of JSON.
fn text_of(tokens: Tokens<'_>, source: &str) -> Result<String, Mistake> {
    let first = &tokens.0[0];
    match first.kind {
        Kind::Name => Ok(first.text.to_owned()),
        Kind::Quote => serde_json::from_str(&source[tokens.span()])
            .map_err(|_| first.mistake("this has an unknown escape; write `\\\\` for a backslash")),
        _ => Err(first.mistake("expected a word, or text in double quotes")),
    }
}
