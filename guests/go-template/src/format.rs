//! Go's `fmt`. Where Go would print a complaint such as `%!d(string=a)`, this fails.

use data_encoding::HEXLOWER;

use crate::options::Missing;
use crate::result::Result;
use crate::strconv::{self, quote};
use crate::text::Text;
use crate::value::{Value, deeper};

const MAX_WIDTH: usize = 10_000;

const NIL: &str = "cannot print a missing key or null; use `default`, or set `missing = \"print\"`";

/// A `%` and what follows it.
#[derive(Clone, Copy, Default)]
struct Directive<'a> {
    flags: &'a str,
    width: Option<usize>,
    precision: Option<usize>,
    verb: char,
}

/// Appends `value` as `%v` does.
pub fn write(out: &mut Text, value: &Value, missing: Missing) -> Result<()> {
    Directive {
        verb: 'v',
        ..Directive::default()
    }
    .write(out, value, missing, 0)
}

/// Appends the values, with `separator` between them.
pub fn join<'a>(
    out: &mut Text,
    values: impl IntoIterator<Item = &'a Value>,
    separator: &str,
    missing: Missing,
) -> Result<()> {
    for (index, value) in values.into_iter().enumerate() {
        out.push(if index > 0 { separator } else { "" })?;
        write(out, value, missing)?;
    }
    Ok(())
}

/// Go's `Sprint`, which puts a space between two values only if neither is a string.
pub fn print(values: &[Value], missing: Missing) -> Result<Text> {
    let is_text = |value: &Value| matches!(value, Value::String(_) | Value::Secret(_));
    let mut out = Text::default();
    for (index, value) in values.iter().enumerate() {
        if index > 0 && !is_text(value) && !is_text(&values[index - 1]) {
            out.push(" ")?;
        }
        write(&mut out, value, missing)?;
    }
    Ok(out)
}

pub fn printf(mut format: &str, values: &[Value], missing: Missing) -> Result<Text> {
    let mut out = Text::default();
    let mut values = values.iter();
    while let Some((before, rest)) = format.split_once('%') {
        out.push(before)?;
        format = rest;
        let directive = Directive::parse(&mut format)?;
        if directive.verb == '%' {
            out.push("%")?;
        } else {
            let value = values.next().ok_or("the format needs more arguments")?;
            directive.write(&mut out, value, missing, 0)?;
        }
    }

    if values.next().is_some() {
        return Err("the format needs fewer arguments".into());
    }
    out.push(format)?;
    Ok(out)
}

impl<'a> Directive<'a> {
    fn parse(rest: &mut &'a str) -> Result<Self> {
        let whole = *rest;
        let flags = take(rest, "+-0 ");
        let width = size(rest)?;
        let mut precision = None;
        if let Some(after) = rest.strip_prefix('.') {
            *rest = after;
            precision = size(rest)?.or(Some(0));
        }
        let verb = rest.chars().next().ok_or("the format ends after a `%`")?;
        *rest = &rest[verb.len_utf8()..];

        let is_supported = match verb {
            'v' | 'q' => !flags.contains('+'),
            'T' => precision.is_none(),
            _ => "%stdboxXcfFeEgG".contains(verb),
        };
        if !is_supported {
            return Err(format!(
                "`%{}` is not supported",
                &whole[..whole.len() - rest.len()]
            ));
        }
        Ok(Self {
            flags,
            width,
            precision,
            verb,
        })
    }

    fn write(self, out: &mut Text, value: &Value, missing: Missing, depth: usize) -> Result<()> {
        let is_plain = self.flags.is_empty() && self.width.or(self.precision).is_none();
        let is_plain_v = is_plain && self.verb == 'v';
        match (value, self.verb) {
            (_, 'T') => self.pad(out, "", value.type_name()?),
            (Value::Missing | Value::Null, _) if missing == Missing::Error => Err(NIL.into()),
            (Value::Missing | Value::Null, _) if is_plain_v => out.push("<nil>"),
            (Value::Secret(text), 'v' | 's') if is_plain => out.append(text),
            (Value::Digits(digits), _) if is_plain_v => out.push(digits),
            (Value::Digits(digits), 'd') if is_plain && !digits.contains(['.', 'e', 'E']) => {
                out.push(digits)
            }
            (Value::Bool(truth), 'v' | 't') => self.pad(out, "", &truth.to_string()),
            (Value::String(text), 'v' | 's') => self.pad(out, "", self.cut(text)),
            (Value::String(text), 'q') => self.pad(out, "", &quote(self.cut(text))),
            (Value::String(text), 'x' | 'X') if is_plain => {
                out.push(&self.cased(HEXLOWER.encode(text.as_bytes())))
            }
            (Value::Int(code, _), 'c') => {
                let character = u32::try_from(*code).ok().and_then(char::from_u32);
                self.pad(out, "", &character.unwrap_or('\u{fffd}').to_string())
            }
            (Value::Int(int, _), 'v' | 'd' | 'b' | 'o' | 'x' | 'X') => self.integer(out, *int),
            (Value::Float(float), 'v' | 'f' | 'F' | 'e' | 'E' | 'g' | 'G') => {
                self.float(out, *float)
            }
            (Value::List(list), _) => {
                out.push("[")?;
                for (index, item) in list.items().iter().enumerate() {
                    out.push(if index > 0 { " " } else { "" })?;
                    self.write(out, item, missing, deeper(depth)?)?;
                }
                out.push("]")
            }
            (Value::Map(map), _) => {
                out.push("map[")?;
                for (index, (key, item)) in map.entries.borrow().iter().enumerate() {
                    out.push(if index > 0 { " " } else { "" })?;
                    self.write(out, &key.as_str().into(), missing, depth)?;
                    out.push(":")?;
                    self.write(out, item, missing, deeper(depth)?)?;
                }
                out.push("]")
            }
            (_, verb) => Err(value.is_not(&format!("a value that `%{verb}` can print"))),
        }
    }

    fn integer(self, out: &mut Text, int: i64) -> Result<()> {
        let size = int.unsigned_abs();
        let digits = self.cased(match self.verb {
            'b' => format!("{size:b}"),
            'o' => format!("{size:o}"),
            'x' | 'X' => format!("{size:x}"),
            _ => size.to_string(),
        });

        let Some(least) = self.precision else {
            return self.pad(out, self.sign(int < 0), &digits);
        };
        // A precision turns the `0` flag off.
        let spaced = Self {
            flags: if self.flags.contains('-') { "-" } else { "" },
            ..self
        };
        match (int, least) {
            (0, 0) => spaced.pad(out, "", ""),
            _ => spaced.pad(out, self.sign(int < 0), &format!("{digits:0>least$}")),
        }
    }

    fn float(self, out: &mut Text, float: f64) -> Result<()> {
        let size = float.abs();
        let places = self.precision.unwrap_or(6);
        let digits = match self.verb {
            'f' | 'F' => format!("{size:.places$}"),
            'e' | 'E' => strconv::scientific(size, Some(places)),
            _ => strconv::general(size, self.precision),
        };
        self.pad(
            out,
            self.sign(float.is_sign_negative()),
            &self.cased(digits),
        )
    }

    fn sign(self, is_negative: bool) -> &'static str {
        let asked = ["+", " "]
            .into_iter()
            .find(|sign| self.flags.contains(sign));
        if is_negative {
            "-"
        } else {
            asked.unwrap_or("")
        }
    }

    fn cased(self, digits: String) -> String {
        if self.verb.is_ascii_uppercase() {
            digits.to_ascii_uppercase()
        } else {
            digits
        }
    }

    /// Shortens `text` to as many characters as the precision says.
    fn cut(self, text: &str) -> &str {
        let end = self
            .precision
            .and_then(|count| text.char_indices().nth(count));
        end.map_or(text, |(end, _)| &text[..end])
    }

    fn pad(self, out: &mut Text, sign: &str, body: &str) -> Result<()> {
        let gap = self.width.map_or(0, |width| {
            width.saturating_sub(sign.len() + body.chars().count())
        });
        let parts = match (self.flags.contains('-'), self.flags.contains('0')) {
            (true, _) => [sign, body, &" ".repeat(gap)],
            (false, true) => [sign, &"0".repeat(gap), body],
            (false, false) => [&" ".repeat(gap), sign, body],
        };
        parts.iter().try_for_each(|part| out.push(part))
    }
}

/// Takes the characters in `set` from the start of `rest`.
fn take<'a>(rest: &mut &'a str, set: &str) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !set.contains(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

/// Takes a width or a precision from the start of `rest`, if one is there.
fn size(rest: &mut &str) -> Result<Option<usize>> {
    let digits = take(rest, "0123456789");
    match digits.parse() {
        _ if digits.is_empty() => Ok(None),
        Ok(size @ ..=MAX_WIDTH) => Ok(Some(size)),
        _ => Err(format!("a width or precision may be at most {MAX_WIDTH}")),
    }
}
