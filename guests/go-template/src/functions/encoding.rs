//! Sprig's JSON, base64, base32 and digests.

use data_encoding::{BASE32, BASE64, HEXLOWER};
use serde::de::IgnoredAny;
use sha2::Digest;
use tfbox_sdk::secrets::Encoding;

use super::arguments::Arguments;
use super::function::{Function, carries, reads};
use crate::objects::Object;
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
    reads("fromJson", 1..=1, |a| {
        match serde_json::from_str::<IgnoredAny>(a.text(0)?) {
            Ok(_) => from_json(a),
            Err(_) => Ok(Value::Null),
        }
    }),
    reads("mustFromJson", 1..=1, from_json),
    carries("b64enc", 1..=1, |a| match &a[0] {
        Value::Secret(secret) => {
            let mut encoded = Text::default();
            encoded
                .append_encoded(secret, Encoding::Base64)
                .map(|()| encoded.into())
        }
        _ => Ok(BASE64.encode(a.bytes(0)?).into()),
    }),
    reads("b64dec", 1..=1, |a| Ok(from_base64(a.text(0)?)?.into())),
    reads("b32enc", 1..=1, |a| Ok(BASE32.encode(a.bytes(0)?).into())),
    reads("b32dec", 1..=1, |a| Ok(decode(a.text(0)?, &BASE32)?.into())),
    reads("adler32sum", 1..=1, |a| {
        Ok(adler32(a.bytes(0)?).to_string().into())
    }),
    reads("sha1sum", 1..=1, digest::<sha1::Sha1>),
    reads("sha256sum", 1..=1, digest::<sha2::Sha256>),
    reads("sha512sum", 1..=1, digest::<sha2::Sha512>),
];

fn digest<D: Digest>(a: &Arguments) -> Result<Value> {
    Ok(HEXLOWER.encode(&D::digest(a.bytes(0)?)).into())
}

fn adler32(bytes: &[u8]) -> u32 {
    const MODULUS: u32 = 65521;
    let (low, high) = bytes.iter().fold((1, 0), |(low, high), &byte| {
        let low = (low + u32::from(byte)) % MODULUS;
        (low, (high + low) % MODULUS)
    });
    high << 16 | low
}

fn from_json(a: &Arguments) -> Result<Value> {
    let json =
        serde_json::from_str(a.text(0)?).map_err(|error| format!("not valid JSON: {error}"))?;
    data::from_json(&json, a.options.numbers)
}

pub(super) fn from_base64(text: &str) -> Result<Vec<u8>> {
    decode(text, &BASE64)
}

/// As in Go, line breaks and the spare bits of the last character are ignored.
fn decode(text: &str, encoding: &data_encoding::Encoding) -> Result<Vec<u8>> {
    let mut lenient = encoding.specification();
    lenient.check_trailing_bits = false;
    let lenient = lenient.encoding().expect("only a check was turned off");

    let text = text.replace(['\r', '\n'], "");
    // Go allows padding only at the end.
    let is_whole = !text.trim_end_matches('=').contains('=');
    let bytes = lenient.decode(text.as_bytes()).ok().filter(|_| is_whole);
    Ok(bytes.ok_or("the text is not in that encoding")?)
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
            Value::String(_) | Value::Bytes(_) => out.push(&self.quote(value.as_text()?)),
            Value::Object(object) => match &**object {
                Object::Time(time) => out.push(&self.quote(&time.rfc3339()?)),
                Object::Certificate(pair) => {
                    let fields = [("Cert", &pair.cert), ("Key", &pair.key)];
                    let fields = fields.map(|(name, pem)| (name.to_owned(), pem.as_str().into()));
                    self.write(out, &Value::map(fields), depth)
                }
                _ => out.push(&self.quote(&object.text())),
            },
            Value::Secret(secret) if !self.indents => out.append_encoded(secret, Encoding::Json),
            // A secret may be a list or a map, which the host would not indent.
            Value::Secret(_) | Value::Withheld(_) => Err(value.is_not("a value")),
            Value::List(list) if list.is_nil => out.push("null"),
            Value::Map(map) if map.is_nil => out.push("null"),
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
