//! Sprig's JSON, base64, base32 and digests.

use data_encoding::{BASE32, BASE64, HEXLOWER};
use sha2::Digest;
use tfbox_sdk::secrets::Encoding;

use super::arguments::Arguments;
use super::function::{Function, carries, reads};
use crate::result::Result;
use crate::text::Text;
use crate::value::{Value, deeper};
use crate::{data, strconv};

pub const ALL: &[Function] = &[
    carries("toJson mustToJson", 1..=1, |a| {
        JsonWriter {
            escapes_html: true,
            indents: false,
        }
        .encode(&a[0])
    }),
    carries("toRawJson mustToRawJson", 1..=1, |a| {
        JsonWriter {
            escapes_html: false,
            indents: false,
        }
        .encode(&a[0])
    }),
    carries("toPrettyJson mustToPrettyJson", 1..=1, |a| {
        JsonWriter {
            escapes_html: true,
            indents: true,
        }
        .encode(&a[0])
    }),
    reads("fromJson mustFromJson", 1..=1, |a| {
        let json =
            serde_json::from_str(a.text(0)?).map_err(|error| format!("not valid JSON: {error}"))?;
        data::from_json(&json, a.options.numbers)
    }),
    carries("b64enc", 1..=1, |a| match &a[0] {
        Value::Secret(secret) => {
            let mut encoded = Text::default();
            encoded
                .append_encoded(secret, Encoding::Base64)
                .map(|()| encoded.into())
        }
        _ => Ok(BASE64.encode(a.text(0)?.as_bytes()).into()),
    }),
    reads("b64dec", 1..=1, |a| decode(a.text(0)?, &BASE64)),
    reads("b32enc", 1..=1, |a| {
        Ok(BASE32.encode(a.text(0)?.as_bytes()).into())
    }),
    reads("b32dec", 1..=1, |a| decode(a.text(0)?, &BASE32)),
    reads("sha1sum", 1..=1, digest::<sha1::Sha1>),
    reads("sha256sum", 1..=1, digest::<sha2::Sha256>),
    reads("sha512sum", 1..=1, digest::<sha2::Sha512>),
];

fn digest<D: Digest>(a: &Arguments) -> Result<Value> {
    Ok(HEXLOWER.encode(&D::digest(a.text(0)?)).into())
}

fn decode(text: &str, encoding: &data_encoding::Encoding) -> Result<Value> {
    let text = text.replace(['\r', '\n'], "");
    // Go allows padding only at the end.
    let is_whole = !text.trim_end_matches('=').contains('=');
    let bytes = encoding.decode(text.as_bytes()).ok().filter(|_| is_whole);
    let decoded = String::from_utf8(bytes.ok_or("the text is not in that encoding")?);
    Ok(decoded.map_err(|_| "the result is not UTF-8")?.into())
}

/// Writes JSON as Go's `encoding/json` does, into a text that may hold secrets.
#[derive(Clone, Copy)]
struct JsonWriter {
    escapes_html: bool,
    indents: bool,
}

impl JsonWriter {
    fn encode(self, value: &Value) -> Result<Value> {
        let mut out = Text::default();
        self.write(&mut out, value, 0).map(|()| out.into())
    }

    fn write(self, out: &mut Text, value: &Value, depth: usize) -> Result<()> {
        match value {
            Value::Missing | Value::Null => out.push("null"),
            Value::Bool(truth) => out.push(&truth.to_string()),
            Value::Int(int, _) => out.push(&int.to_string()),
            Value::Float(float) => out.push(&strconv::json(*float)),
            Value::Digits(digits) => out.push(digits),
            Value::String(text) => out.push(&self.quote(text)),
            Value::Secret(secret) if !self.indents => out.append_encoded(secret, Encoding::Json),
            // A secret may be a list or a map, which the host would not indent.
            Value::Secret(_) | Value::Withheld(_) => Err(value.is_not("a value")),
            Value::List(list) if list.is_nil => out.push("null"),
            Value::List(list) => self.group(
                out,
                ["[", "]"],
                list.items().iter().map(|item| (None, item)),
                depth,
            ),
            Value::Map(map) => {
                let entries = map.entries.borrow();
                self.group(
                    out,
                    ["{", "}"],
                    entries.iter().map(|(key, member)| (Some(key), member)),
                    depth,
                )
            }
        }
    }

    fn group<'a>(
        self,
        out: &mut Text,
        [open, close]: [&str; 2],
        members: impl Iterator<Item = (Option<&'a String>, &'a Value)>,
        depth: usize,
    ) -> Result<()> {
        out.push(open)?;
        let mut has_members = false;
        for (key, value) in members {
            out.push(if has_members { "," } else { "" })?;
            has_members = true;
            self.new_line(out, depth + 1)?;
            if let Some(key) = key {
                out.push(&self.quote(key))?;
                out.push(if self.indents { ": " } else { ":" })?;
            }
            self.write(out, value, deeper(depth)?)?;
        }
        if has_members {
            self.new_line(out, depth)?;
        }
        out.push(close)
    }

    fn new_line(self, out: &mut Text, depth: usize) -> Result<()> {
        if self.indents {
            out.push(&format!("\n{}", "  ".repeat(depth)))
        } else {
            Ok(())
        }
    }

    fn quote(self, text: &str) -> String {
        let escaped = if self.escapes_html {
            "\u{2028}\u{2029}<>&"
        } else {
            "\u{2028}\u{2029}"
        };
        let mut quoted = String::new();
        for c in serde_json::Value::from(text).to_string().chars() {
            if escaped.contains(c) {
                quoted += &format!("\\u{:04x}", u32::from(c));
            } else {
                quoted.push(c);
            }
        }
        quoted
    }
}
