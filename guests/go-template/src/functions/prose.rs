//! Sprig's functions that shorten and wrap text. They count bytes, not characters.

use super::function::{Function, reads};
use crate::result::Result;
use crate::text::check_size;
use crate::value::Value;

pub const ALL: &[Function] = &[
    reads("abbrev", 2..=2, |a| {
        Ok(abbreviate(a.bytes(1)?, 0, a.int(0)?))
    }),
    reads("abbrevboth", 3..=3, |a| {
        Ok(abbreviate(a.bytes(2)?, a.int(0)?, a.int(1)?))
    }),
    reads("wrap", 2..=2, |a| wrap(a.bytes(1)?, a.int(0)?, "", false)),
    reads("wrapWith", 3..=3, |a| {
        wrap(a.bytes(2)?, a.int(0)?, a.text(1)?, true)
    }),
    reads("initials", 1..=1, |a| {
        let words = a.bytes(0)?.split(is_space);
        from_ascii(words.filter_map(|word| word.first()))
    }),
    reads("nospace", 1..=1, |a| match a.bytes(0)? {
        text if text.iter().any(is_space) => from_ascii(text.iter().filter(|byte| !is_space(byte))),
        _ => Ok(a[0].clone()),
    }),
    reads("hello", 0..=0, |_| Ok("Hello!".into())),
];

fn is_space(byte: &u8) -> bool {
    char::from(*byte).is_whitespace()
}

/// Sprig takes each of these bytes for a character, which only ASCII survives.
fn from_ascii<'a>(bytes: impl Iterator<Item = &'a u8>) -> Result<Value> {
    match Vec::from_iter(bytes.copied()) {
        bytes if bytes.is_ascii() => Ok(bytes.into()),
        _ => Err("Sprig garbles this text, since it is not ASCII; use `regexReplaceAll`".into()),
    }
}

/// Shortens `text` to `width` bytes, dots included, that show the byte at `offset`.
fn abbreviate(text: &[u8], offset: i64, width: i64) -> Value {
    const DOTS: &[u8] = b"...";
    let least = if offset > 0 { 7 } else { 4 };
    if width < least || text.len() as i64 <= width {
        return text.to_vec().into();
    }

    let room = width as usize - DOTS.len();
    let start = offset.clamp(0, (text.len() - room) as i64) as usize;
    match &text[start..] {
        _ if start <= 4 => [&text[..room], DOTS].concat(),
        rest if rest.len() > room => [DOTS, &rest[..room - DOTS.len()], DOTS].concat(),
        rest => [DOTS, rest].concat(),
    }
    .into()
}

/// Breaks lines at spaces. A newline in the text counts as any other character.
fn wrap(mut rest: &[u8], width: i64, line_end: &str, cuts_words: bool) -> Result<Value> {
    let width = usize::try_from(width.max(1)).unwrap_or(usize::MAX);
    let line_end = if line_end.is_empty() { "\n" } else { line_end };
    let is_blank = |byte: &u8| *byte == b' ';

    let mut out = Vec::new();
    while rest.len() > width {
        if let [b' ', after @ ..] = rest {
            rest = after;
            continue;
        }
        let (end, next) = match rest[..=width].iter().rposition(is_blank) {
            Some(space) => (space, space + 1),
            None if cuts_words => (width, width),
            None => match rest.iter().position(is_blank) {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        out.extend(rest[..end].iter().chain(line_end.as_bytes()));
        check_size(out.len())?;
        rest = &rest[next..];
    }
    out.extend(rest);
    Ok(out.into())
}
