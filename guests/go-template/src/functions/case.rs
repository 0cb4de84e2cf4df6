//! Sprig's changes of case. Go maps one character to one, where Rust may give several.

use super::function::{Function, reads};
use crate::result::Result;
use crate::value::Value;

pub const ALL: &[Function] = &[
    reads("lower", 1..=1, |a| {
        let lower = a.text(0)?.chars().filter_map(|c| c.to_lowercase().next());
        Ok(lower.collect::<String>().into())
    }),
    reads("upper", 1..=1, |a| {
        Ok(a.text(0)?
            .chars()
            .map(upper)
            .collect::<Result<String>>()?
            .into())
    }),
    reads("title", 1..=1, |a| title(a.text(0)?)),
    reads("snakecase", 1..=1, |a| {
        Ok(lower_words(identifier(a.text(0)?)?, '_'))
    }),
    reads("kebabcase", 1..=1, |a| {
        Ok(lower_words(identifier(a.text(0)?)?, '-'))
    }),
    reads("camelcase", 1..=1, |a| pascal(identifier(a.text(0)?)?)),
];

const UNSUPPORTED: &str = "the text holds a letter whose capital is not supported";

fn upper(c: char) -> Result<char> {
    match c.to_uppercase().collect::<Vec<_>>()[..] {
        [upper] => Ok(upper),
        // Only in this range does Go have a single capital where Rust has several.
        _ if matches!(c, '\u{1f80}'..='\u{1fff}') => Err(UNSUPPORTED.into()),
        _ => Ok(c),
    }
}

fn title(text: &str) -> Result<Value> {
    let separates = |c: char| c.is_whitespace() || c.is_ascii() && !c.is_alphanumeric() && c != '_';
    let titled = " "
        .chars()
        .chain(text.chars())
        .zip(text.chars())
        .map(|(before, c)| match c {
            _ if !separates(before) => Ok(c),
            // Digraphs and Georgian, whose title case is not their upper case.
            '\u{1c4}'..='\u{1cc}' | '\u{1f1}'..='\u{1f3}' | '\u{10d0}'..='\u{10ff}' => {
                Err(UNSUPPORTED.into())
            }
            _ => upper(c),
        });
    Ok(titled.collect::<Result<String>>()?.into())
}

fn is_gap(byte: u8) -> bool {
    matches!(byte, b'-' | b'_' | b' ')
}

/// Returns the bytes of `text`, if it has only the characters that the changes of case support.
fn identifier(text: &str) -> Result<&[u8]> {
    if !text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || is_gap(byte))
    {
        return Err("only ASCII letters and digits, spaces, `-` and `_` are supported".into());
    }
    Ok(text.as_bytes())
}

fn lower_words(text: &[u8], separator: char) -> Value {
    let mut out = String::new();
    let mut before = b' ';
    let mut word_has_digit = false;
    for (at, &byte) in text.iter().enumerate() {
        let rest = &text[at + 1..];
        let starts_word = match byte {
            _ if is_gap(before) => false,
            b'A'..=b'Z' => {
                !before.is_ascii_uppercase() || rest.first().is_some_and(u8::is_ascii_lowercase)
            }
            b'0'..=b'9' if !word_has_digit => rest
                .iter()
                .find(|next| !next.is_ascii_digit())
                .is_some_and(u8::is_ascii_lowercase),
            _ => false,
        };
        if starts_word {
            out.push(separator);
        }
        out.push(if is_gap(byte) {
            separator
        } else {
            byte.to_ascii_lowercase().into()
        });
        word_has_digit = byte.is_ascii_digit() || word_has_digit && byte.is_ascii_lowercase();
        before = byte;
    }
    out.into()
}

fn pascal(text: &[u8]) -> Result<Value> {
    // Sprig's `camelcase` makes a text of separators alone longer.
    if !text.is_empty() && text.iter().copied().all(is_gap) {
        return Err("the text has no letter or digit".into());
    }

    let mut out = String::new();
    let mut before = b' ';
    let mut has_word = false;
    let mut is_shouting = false;
    for &byte in text {
        let starts_word = is_gap(before) && !is_gap(byte);
        if starts_word && has_word {
            out.pop();
        }
        is_shouting = (starts_word || is_shouting) && byte.is_ascii_uppercase();
        out.push(char::from(match byte {
            _ if starts_word => byte.to_ascii_uppercase(),
            _ if is_shouting => byte.to_ascii_lowercase(),
            _ => byte,
        }));
        before = byte;
        has_word = has_word || starts_word;
    }
    Ok(out.into())
}
