//! Go's string, character and number literals.

use crate::number;
use crate::result::Result;
use crate::value::Value;

/// Reads the literal that `source` starts with, and returns it with its length.
pub fn read(source: &str) -> Result<(Value, usize)> {
    match source.as_bytes() {
        [b'`', ..] => {
            let (raw, _) = source[1..]
                .split_once('`')
                .ok_or("this string is not closed")?;
            Ok((raw.replace('\r', "").into(), raw.len() + 2))
        }
        [b'"', ..] => unquote(source, '"').map(|(text, length)| (text.into(), length)),
        [b'\'', ..] => {
            let (text, length) = unquote(source, '\'')?;
            let character = match text[..] {
                [byte] => Some(char::from(byte)),
                _ => str::from_utf8(&text)
                    .ok()
                    .and_then(|text| text.parse().ok()),
            };
            let character = character.ok_or("single quotes hold one character")?;
            Ok((Value::int(u32::from(character).into()), length))
        }
        _ => numeral(source),
    }
}

fn unquote(source: &str, quote: char) -> Result<(Vec<u8>, usize)> {
    let mut bytes = Vec::new();
    let mut rest = source[1..].chars();
    loop {
        match rest.next() {
            None | Some('\n') => return Err("this string is not closed".into()),
            Some('\\') => escape(&mut rest, quote, &mut bytes).ok_or("an escape is not valid")?,
            Some(c) if c == quote => break,
            Some(c) => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    Ok((bytes, source.len() - rest.as_str().len()))
}

/// Takes what follows a backslash from `rest`, and appends the bytes that it stands for.
fn escape(rest: &mut std::str::Chars, quote: char, bytes: &mut Vec<u8>) -> Option<()> {
    let first = rest.next()?;
    let mut code = |start, count, radix| {
        (0..count).try_fold(start, |code: u32, _| {
            Some(code * radix + rest.next()?.to_digit(radix)?)
        })
    };
    match first {
        'u' | 'U' => {
            let character = char::from_u32(code(0, if first == 'u' { 4 } else { 8 }, 16)?)?;
            bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
        }
        'x' => bytes.push(code(0, 2, 16)?.try_into().ok()?),
        '0'..='7' => bytes.push(code(first.to_digit(8)?, 2, 8)?.try_into().ok()?),
        _ if first == quote || first == '\\' => bytes.push(first as u8),
        // These letters stand for the codes 7 to 13, in this order.
        _ => bytes.push("abtnvfr".find(first)? as u8 + 7),
    }
    Some(())
}

fn numeral(source: &str) -> Result<(Value, usize)> {
    let continues = |pair: &[u8]| match pair[1] {
        b'+' | b'-' => matches!(pair[0], b'e' | b'E' | b'p' | b'P'),
        next => next.is_ascii_alphanumeric() || matches!(next, b'.' | b'_'),
    };
    let text = &source[..1 + source
        .as_bytes()
        .windows(2)
        .take_while(|pair| continues(pair))
        .count()];
    let value = match number::parse_float(text) {
        Some(float) if float.is_finite() && text.contains(['.', 'e', 'E', 'p', 'P']) => {
            Value::Float(float)
        }
        _ => Value::int(number::parse_int(text)?.ok_or("this number is not valid or supported")?),
    };
    Ok((value, text.len()))
}
