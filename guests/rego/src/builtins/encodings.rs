//! JSON, YAML, Base64, hexadecimal and URL queries.

use std::collections::BTreeMap;

use data_encoding::{BASE64, BASE64URL, BASE64URL_NOPAD, Encoding, HEXLOWER, HEXLOWER_PERMISSIVE};

use super::builtin::{Builtin, plain};
use crate::formats::json::{self, Layout};
use crate::formats::yaml::{self, Booleans};
use crate::outcome::{Cause, Miss, OrUndefined, Outcome, require};
use crate::value::{Hidden, Object, Type, Value};

pub const BUILTINS: &[Builtin] = &[
    plain("json.marshal", 1, |it| Ok(json::write(&it[0], None).into())),
    plain("json.marshal_with_options", 2, |it| {
        Ok(json::write(&it[0], layout(it[1].object()?)?).into())
    }),
    plain("json.unmarshal", 1, |it| {
        let text = it[0].text()?;
        json::read(text).map_err(|error| match json::is_valid(text) {
            true => Miss::error(format!("`json.unmarshal` cannot read this: {error}")),
            false => Miss::Undefined,
        })
    }),
    plain("json.is_valid", 1, |it| {
        Ok(it[0].text().is_ok_and(json::is_valid).into())
    }),
    plain("yaml.unmarshal", 1, |it| read_yaml(&it[0])),
    plain("yaml.is_valid", 1, |it| {
        Ok(read_yaml(&it[0]).is_ok().into())
    }),
    plain("base64.encode", 1, |it| encode(&BASE64, &it[0])),
    plain("base64.decode", 1, |it| {
        decode_base64(&BASE64, it[0].text()?)
    }),
    plain("base64.is_valid", 1, |it| {
        Ok(it[0]
            .text()
            .and_then(|text| decode_base64(&BASE64, text))
            .is_ok()
            .into())
    }),
    plain("base64url.encode", 1, |it| encode(&BASE64URL, &it[0])),
    plain("base64url.encode_no_pad", 1, |it| {
        encode(&BASE64URL_NOPAD, &it[0])
    }),
    plain("base64url.decode", 1, |it| match it[0].text()? {
        padded if padded.ends_with('=') => decode_base64(&BASE64URL, padded),
        text => decode_base64(&BASE64URL_NOPAD, text),
    }),
    plain("hex.encode", 1, |it| encode(&HEXLOWER, &it[0])),
    plain("hex.decode", 1, |it| {
        Ok(string(
            HEXLOWER_PERMISSIVE
                .decode(it[0].text()?.as_bytes())
                .or_undefined()?,
        ))
    }),
    plain("urlquery.encode", 1, |it| Ok(escape(it[0].text()?).into())),
    plain("urlquery.decode", 1, |it| unescape(it[0].text()?)),
    plain("urlquery.encode_object", 1, |it| {
        write_query(it[0].object()?)
    }),
    plain("urlquery.decode_object", 1, |it| read_query(it[0].text()?)),
];

fn layout(options: &Object) -> Outcome<Option<Layout<'_>>> {
    let mut layout = Layout {
        prefix: "",
        indent: "\t",
    };
    let mut is_pretty = !options.entries().is_empty();
    for (key, value) in options.entries() {
        match (key.text()?, value) {
            ("prefix", _) => layout.prefix = value.text()?,
            ("indent", _) => layout.indent = value.text()?,
            ("pretty", Value::Bool(truth)) => is_pretty = *truth,
            _ => return Err(Miss::Undefined),
        }
    }
    Ok(is_pretty.then_some(layout))
}

fn read_yaml(text: &Value) -> Outcome<Value> {
    yaml::read(text.text()?, Booleans::Wide).or_undefined()
}

/// Go's strings hold any bytes. Those that a string here cannot hold count as hidden.
fn string(bytes: Vec<u8>) -> Value {
    let binary = |_| {
        let cause =
            Cause::new("this reads decoded bytes that are not UTF-8, which tfbox cannot hold");
        Hidden::new(cause, Type::String).into()
    };
    String::from_utf8(bytes).map_or_else(binary, Value::from)
}

fn encode(encoding: &Encoding, text: &Value) -> Outcome<Value> {
    Ok(encoding.encode(text.text()?.as_bytes()).into())
}

/// Go skips line breaks and unused bits, and allows padding only at the end.
fn decode_base64(encoding: &Encoding, text: &str) -> Outcome<Value> {
    let text = text.replace(['\r', '\n'], "");
    require(!text.trim_end_matches('=').contains('='))?;
    let mut specification = encoding.specification();
    specification.check_trailing_bits = false;
    let lenient = specification.encoding().or_undefined()?;
    Ok(string(lenient.decode(text.as_bytes()).or_undefined()?))
}

fn escape(text: &str) -> String {
    let escape_byte = |byte: u8| match byte {
        b' ' => "+".to_owned(),
        _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(escape_byte).collect()
}

fn unescape(text: &str) -> Outcome<Value> {
    let text = text.replace('+', " ");
    let mut pieces = text.as_bytes().split(|&byte| byte == b'%');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2).or_undefined()?;
        bytes.extend(HEXLOWER_PERMISSIVE.decode(digits).or_undefined()?);
        bytes.extend(rest);
    }
    Ok(string(bytes))
}

fn write_query(parameters: &Object) -> Outcome<Value> {
    let mut pairs = Vec::new();
    for (key, values) in parameters.entries() {
        for value in values.list().unwrap_or(std::slice::from_ref(values)) {
            pairs.push(format!(
                "{}={}",
                escape(&key.to_plain_string()),
                escape(value.text()?)
            ));
        }
    }
    Ok(pairs.join("&").into())
}

fn read_query(query: &str) -> Outcome<Value> {
    require(!query.contains(';'))?;
    let mut parameters = BTreeMap::<_, Vec<_>>::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let key = unescape(key)?.shown()?.clone();
        parameters.entry(key).or_default().push(unescape(value)?);
    }
    let entries = parameters
        .into_iter()
        .map(|(key, values)| (key, values.into()));
    Ok(Object::new(entries.collect()).into())
}
