//! Literals as JSON text.

use std::collections::HashSet;

use super::super::source::Mistake;
use super::tokens::{Kind, Token, Tokens};

const MAX_DEPTH: usize = 100;
const NOT_LITERAL: &str = "expected a literal value; put text in double quotes";

/// The one mistake that is no matter for the CLI's evaluation.
pub(crate) const TOO_DEEP: &str = "this is nested more than 100 levels deep";

/// Converts an expression. Anything that needs evaluating is a mistake.
pub(crate) fn to_json(expression: Tokens<'_>) -> Result<String, Mistake> {
    let mut json = String::new();
    write(expression, &Mistake::at(0, NOT_LITERAL), 0, &mut json)?;
    Ok(json)
}

/// A block's label or an object's key: a bare word, or a quoted string.
pub(super) fn label(tokens: Tokens<'_>) -> Result<String, Mistake> {
    match tokens.0 {
        [word] if word.kind == Kind::Name => Ok(word.text.to_owned()),
        [quote, ..] if quote.kind == Kind::Quote => quoted(tokens.inside()),
        _ => Err(Mistake::at(0, NOT_LITERAL)),
    }
}

/// Appends the literal in `tokens` to `json`. `missing` is the mistake if there are no tokens.
fn write(
    tokens: Tokens<'_>,
    missing: &Mistake,
    depth: usize,
    json: &mut String,
) -> Result<(), Mistake> {
    let mut parts = tokens.filter(|part| part.0[0].kind != Kind::Newline);
    let part = parts
        .next()
        .ok_or_else(|| Mistake::at(missing.offset, &missing.message))?;
    let first = &part.0[0];
    let inside = part.inside();
    match (first.kind, first.text) {
        (Kind::Symbol, "(" | "[" | "{") if depth == MAX_DEPTH => {
            return Err(first.mistake(TOO_DEEP));
        }
        (Kind::Name, "null" | "true" | "false") => json.push_str(first.text),
        (Kind::Number, _) => write_number(first, json)?,
        (Kind::Symbol, "-") => {
            let number = parts
                .next()
                .map(|part| &part.0[0])
                .filter(|token| token.kind == Kind::Number);
            json.push('-');
            write_number(number.ok_or_else(|| first.mistake(NOT_LITERAL))?, json)?;
        }
        (Kind::Quote, _) => json.push_str(&quote(&quoted(inside)?)),
        (Kind::Heredoc, _) => {
            json.push_str(&quote(&heredoc(inside, first.text.starts_with("<<-"))?))
        }
        (Kind::Symbol, "(") => write(inside, &first.mistake(NOT_LITERAL), depth + 1, json)?,
        (Kind::Symbol, "[") => write_list(inside, depth + 1, json)?,
        (Kind::Symbol, "{") => write_object(inside, depth + 1, json)?,
        _ => return Err(first.mistake(NOT_LITERAL)),
    }

    match parts.next() {
        Some(more) => Err(more.0[0].mistake("expected the value to end; is a comma missing?")),
        None => Ok(()),
    }
}

fn write_list(mut rest: Tokens<'_>, depth: usize, json: &mut String) -> Result<(), Mistake> {
    json.push('[');
    let mut separator = "";
    while let Some(first) = rest.skip_newlines().first() {
        json.push_str(std::mem::replace(&mut separator, ","));
        write(
            rest.until(|token| token.is(",")),
            &first.mistake("expected a value"),
            depth,
            json,
        )?;
        rest.next();
    }
    json.push(']');
    Ok(())
}

fn write_object(mut rest: Tokens<'_>, depth: usize, json: &mut String) -> Result<(), Mistake> {
    let mut seen = HashSet::new();
    json.push('{');
    while let Some(first) = rest.skip_newlines().first() {
        let mut member = rest.until(|token| token.is(",") || token.kind == Kind::Newline);
        rest.next();
        let malformed = first.mistake("expected `key = value`");

        let mut key = String::new();
        match member.until(|token| token.is("=") || token.is(":")) {
            Tokens([word]) if word.kind == Kind::Name => key = quote(word.text),
            expression => write(expression, &malformed, depth, &mut key)?,
        }
        // Other numbers are rewritten when they become text, as `1.0` is to `1`.
        if !key.starts_with('"') && !key.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(first.mistake("a key must be text"));
        }
        let key = if key.starts_with('"') {
            key
        } else {
            quote(&key)
        };

        json.extend([if seen.is_empty() { "" } else { "," }, &key, ":"]);
        member.next();
        write(member, &malformed, depth, json)?;
        if !seen.insert(key) {
            return Err(first.mistake("this key is set twice; remove one"));
        }
    }
    json.push('}');
    Ok(())
}

/// Appends a number. HCL allows leading zeros, and a dot with no fraction; JSON does not.
fn write_number(number: &Token<'_>, json: &mut String) -> Result<(), Mistake> {
    let start = json.len();
    let digits = number.text.trim_start_matches('0');
    if !digits.starts_with(|c: char| c.is_ascii_digit()) {
        json.push('0');
    }
    json.push_str(&digits.replace(".e", "e").replace(".E", "E"));
    json[start..]
        .parse::<f64>()
        .map(drop)
        .map_err(|_| number.mistake("this is not a number; put it in double quotes"))
}

/// The pieces of a string's text, with `$${` and `%%{` undone.
fn pieces(inside: Tokens<'_>) -> impl Iterator<Item = Result<(&Token<'_>, String), Mistake>> {
    inside.0.iter().map(|token| match token.kind {
        Kind::Text => Ok((token, token.text.replace("$${", "${").replace("%%{", "%{"))),
        _ => Err(token
            .mistake("templates are not evaluated here; write `$${` or `%%{` to keep it as text")),
    })
}

fn quoted(inside: Tokens<'_>) -> Result<String, Mistake> {
    let mut text = String::new();
    for piece in pieces(inside) {
        let (token, piece) = piece?;
        let mut rest = &*piece;
        while let Some((plain, escape)) = rest.split_once('\\') {
            let (character, length) = unescape(escape).ok_or_else(|| {
                token.mistake("this has an unknown escape; write `\\\\` for a backslash")
            })?;
            text.push_str(plain);
            text.push(character);
            rest = &escape[length..];
        }
        text.push_str(rest);
    }
    Ok(text)
}

/// Takes what follows a backslash. Returns the character, and how many bytes stand for it.
fn unescape(escape: &str) -> Option<(char, usize)> {
    let by_number = |length: usize| {
        let digits = escape
            .get(1..length)
            .filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
        Some((
            char::from_u32(u32::from_str_radix(digits, 16).ok()?)?,
            length,
        ))
    };
    match escape.chars().next()? {
        'n' => Some(('\n', 1)),
        'r' => Some(('\r', 1)),
        't' => Some(('\t', 1)),
        itself @ ('"' | '\\') => Some((itself, 1)),
        'u' => by_number(5),
        'U' => by_number(9),
        _ => None,
    }
}

/// Returns a heredoc's text. With `<<-`, lines lose the indent that they share. Blank ones neither
/// count nor lose it.
fn heredoc(inside: Tokens<'_>, is_indented: bool) -> Result<String, Mistake> {
    let lines: Vec<_> = pieces(inside)
        .map(|piece| Ok(piece?.1))
        .collect::<Result<_, _>>()?;
    let indent = |line: &String| line.chars().position(|c| !c.is_whitespace());
    let shared = lines
        .iter()
        .filter_map(indent)
        .min()
        .filter(|_| is_indented)
        .unwrap_or(0);
    Ok(lines
        .iter()
        .flat_map(|line| line.chars().skip(indent(line).map_or(0, |_| shared)))
        .collect())
}

fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
