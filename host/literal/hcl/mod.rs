//! HCL's native syntax, read only as far as tfbox needs: blocks, attributes and literals.
//!
//! Expressions are left as tokens for the CLI to judge. A parser of the whole grammar would refuse
//! a valid module wherever it disagreed with the CLI's, as `hcl-edit` does on public modules.

mod tokens;
mod value;

use std::collections::HashSet;

pub(crate) use tokens::{Kind, Token, Tokens, lex};
pub(crate) use value::{TOO_DEEP, to_json};

use super::source::Mistake;

/// An attribute or a block.
pub(crate) struct Item<'a> {
    pub name: &'a Token<'a>,
    /// A block's labels, or `None` for an attribute.
    pub labels: Option<Vec<String>>,
    /// An attribute's expression, or what lies between a block's braces.
    pub content: Tokens<'a>,
}

/// Splits a file, or a block's content, into its items.
pub(crate) fn items(mut rest: Tokens<'_>) -> Result<Vec<Item<'_>>, Mistake> {
    let mut items = Vec::new();
    while let Some(name) = rest.skip_newlines().first() {
        let mut line = rest.until(|token| token.kind == Kind::Newline);
        line.next();
        if name.kind != Kind::Name {
            return Err(name.mistake("expected a name, without quotes"));
        }

        if line.first().is_some_and(|token| token.is("=")) {
            line.next();
            if line.first().is_none() {
                return Err(name.mistake("this has no value"));
            }
            items.push(Item {
                name,
                labels: None,
                content: line,
            });
            continue;
        }

        let header = line.until(|token| token.is("{"));
        let labels = header.map(|label| value::label(label).ok()).collect();
        let (Some(labels), Some(block), None) = (labels, line.next(), line.next()) else {
            return Err(name.mistake("expected `name = value`, or a block"));
        };
        items.push(Item {
            name,
            labels: Some(labels),
            content: block.inside(),
        });
    }
    Ok(items)
}

/// Returns the assignments of a variables file, whose values are not yet looked at.
pub(crate) fn assignments(file: Tokens<'_>) -> Result<Vec<(&str, Tokens<'_>)>, Mistake> {
    let mut assignments = Vec::new();
    let mut seen = HashSet::new();
    for Item {
        name,
        labels,
        content,
    } in items(file)?
    {
        if labels.is_some() {
            return Err(name
                .mistake("a variables file holds only `name = value` lines; is an `=` missing?"));
        }
        if !seen.insert(name.text) {
            return Err(name.mistake("this variable is set twice; remove one"));
        }
        assignments.push((name.text, content));
    }
    Ok(assignments)
}
