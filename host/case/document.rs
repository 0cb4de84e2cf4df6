//! JSON as the TOML of a case, and back, with nothing lost.
//!
//! A value that TOML cannot hold exactly, such as null, is written `{ "$json" = "null" }`. Bytes
//! that are not UTF-8 are written `{ base64 = "..." }`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};

use crate::Json;
use crate::value::json::{self, Node};

const ESCAPE: &str = "$json";

/// From this depth on, tables are a step's own data, whose keys it sees in their order.
const DATA_DEPTH: usize = 3;

/// Deeper tables are written inline.
const MAX_HEADING_DEPTH: usize = 6;

/// Deeper values are written as JSON and left unsorted, since each level is another pass.
const MAX_DEPTH: usize = 12;

pub(super) fn to_toml(document: &Json) -> String {
    let mut text = String::new();
    write_table(&mut text, "", document.node(), 0);
    text.trim_start().to_owned()
}

pub(super) fn expected_text(expected: &Json) -> String {
    to_toml(&Json::object([("expected", expected)]))
}

/// Undoes the escapes in what was read from TOML. The error describes an invalid escape.
pub(super) fn unescape(value: Node<'_>) -> Result<Json, String> {
    if value.is_string() || !value.as_str().contains(ESCAPE) {
        return Ok(value.to_json());
    }

    let members = match &value.members()[..] {
        [(key, text)] if key == ESCAPE => {
            return Json::parse(&text.to_text())
                .map_err(|cause| format!("has a `{ESCAPE}` that is not JSON: {cause}"));
        }
        members => members
            .iter()
            .map(|(key, member)| Ok((key.clone(), unescape(*member)?)))
            .collect::<Result<Vec<_>, String>>()?,
    };
    if value.is_object() {
        return Ok(Json::object(members));
    }
    Ok(Json::list(
        &value
            .items()
            .into_iter()
            .map(unescape)
            .collect::<Result<Vec<_>, _>>()?,
    ))
}

/// A result with its keys sorted, less the parts that are empty. An empty log
/// stays, since that says that the log counts.
pub(super) fn canonical(result: &Json) -> Json {
    let sorted = sorted(result.node(), 1);
    let mut parts = sorted.node().members();
    parts.retain(|(key, part)| key == "log" || !matches!(part.as_str(), "{}" | "[]"));
    Json::object(parts)
}

pub(super) fn from_bytes(bytes: &[u8]) -> Json {
    str::from_utf8(bytes).map_or_else(
        |_| Json::object([("base64", &Json::string(&STANDARD.encode(bytes)))]),
        Json::string,
    )
}

pub(super) fn to_bytes(value: Node<'_>) -> Option<Vec<u8>> {
    match &value.members()[..] {
        [(key, encoded)] if key == "base64" => STANDARD.decode(&*encoded.to_text()).ok(),
        _ => value
            .is_string()
            .then(|| value.to_text().into_owned().into_bytes()),
    }
}

/// JSON with a line for each member and item, which a diff can show.
pub(super) fn indented(json: Node<'_>) -> String {
    let mut text = String::new();
    let mut depth = 0_usize;
    let mut last = "";
    for token in json.tokens() {
        let opens = matches!(last, "{" | "[");
        let closes = matches!(token, "}" | "]");
        depth = depth + usize::from(opens) - usize::from(closes);
        if last == "," || opens != closes {
            text.extend(["\n", &"  ".repeat(depth.min(2 * MAX_DEPTH))]);
        }
        text.extend([token, if token == ":" { " " } else { "" }]);
        last = token;
    }
    text + "\n"
}

fn sorted(value: Node<'_>, depth: usize) -> Json {
    let inner = |child| sorted(child, depth + 1);
    match value {
        _ if depth < MAX_DEPTH && value.is_list() => {
            Json::list(&value.items().into_iter().map(inner).collect::<Vec<_>>())
        }
        _ if depth < MAX_DEPTH && value.is_object() => Json::object(
            value
                .members()
                .into_iter()
                .map(|(key, member)| (key, inner(member)))
                .collect::<BTreeMap<_, _>>(),
        ),
        _ => value.to_json(),
    }
}

/// Whether `value` is an object that reads back the same from a TOML table, whose keys get sorted.
fn is_table(value: Node<'_>, depth: usize) -> bool {
    let members = value.members();
    value.is_object()
        && !matches!(&members[..], [(key, _)] if key == ESCAPE)
        && (depth < DATA_DEPTH || members.is_sorted_by(|(key, _), (next, _)| key < next))
}

/// Appends the table `value` to `text`, under the heading `path`.
fn write_table(text: &mut String, path: &str, value: Node<'_>, depth: usize) {
    let has_heading = |value: Node<'_>| depth < MAX_HEADING_DEPTH && is_table(value, depth + 1);
    // TOML needs a table's own lines before the headings of the tables within it.
    let mut lines = String::new();
    let mut below = String::new();
    for (key, member) in value.members() {
        let key = (*key).to_toml_key();
        let items = member.items();
        let path = if depth == 0 {
            key.clone()
        } else {
            format!("{path}.{key}")
        };

        if has_heading(member) && (depth == 0 || member.as_str() != "{}") {
            write_table(&mut below, &path, member, depth + 1);
        } else if depth < 2
            && !items.is_empty()
            && items.iter().all(|&item| is_table(item, depth + 2))
        {
            for item in items {
                below += &format!("\n[[{path}]]\n");
                below.extend(
                    item.members()
                        .into_iter()
                        .map(|(key, member)| pair(&key, member, depth + 3) + "\n"),
                );
            }
        } else {
            lines += &format!("{key} = {}\n", inline(member, depth + 1));
        }
    }

    if depth > 0 && (!lines.is_empty() || below.is_empty()) {
        *text += &format!("\n[{path}]\n");
    }
    text.extend([lines, below]);
}

fn pair(key: &str, value: Node<'_>, depth: usize) -> String {
    format!("{} = {}", key.to_toml_key(), inline(value, depth))
}

fn inline(value: Node<'_>, depth: usize) -> String {
    let text = value.as_str();
    let is_number = text.parse::<i64>().is_ok()
        || (text.contains(['.', 'e', 'E']) && text.parse().is_ok_and(f64::is_finite));
    if is_number || matches!(text, "true" | "false" | "{}") {
        text.to_owned()
    } else if value.is_string() {
        TomlStringBuilder::new(&value.to_text())
            .as_default()
            .to_toml_value()
    } else if depth < MAX_DEPTH && value.is_list() {
        let items: Vec<_> = value
            .items()
            .into_iter()
            .map(|item| inline(item, depth + 1))
            .collect();
        format!("[{}]", items.join(", "))
    } else if depth < MAX_DEPTH && is_table(value, depth) {
        let members: Vec<_> = value
            .members()
            .into_iter()
            .map(|(key, member)| pair(&key, member, depth + 1))
            .collect();
        format!("{{ {} }}", members.join(", "))
    } else {
        format!("{{ {} = {} }}", json::quote(ESCAPE), text.to_toml_value())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::literal::{source, toml};

    fn any_json() -> impl Strategy<Value = String> {
        let text = || {
            "(\\$json|[ab'\"\\\\\r\n\t\0\x7f.=#é\u{85}\u{feff}]{0,6})"
                .prop_map(|text| json::quote(&text))
        };
        let scalar = "null|true|-?(0|[1-9][0-9]{0,22})(\\.[0-9]{1,3})?([eE][+-]?[0-9]{1,3})?";
        prop_oneof![text(), scalar].prop_recursive(5, 30, 3, move |inner| {
            let member = (text(), inner.clone()).prop_map(|(key, value)| format!("{key}:{value}"));
            prop_oneof![
                vec(inner, 0..3).prop_map(|items| format!("[{}]", items.join(","))),
                vec(member, 0..3).prop_map(|members| format!("{{{}}}", members.join(","))),
            ]
        })
    }

    fn written_and_read(value: &str) -> (Json, Json) {
        let document =
            Json::parse(&format!(r#"{{"input":{{"variables":{{"a":{value}}}}}}}"#)).unwrap();
        let text = source::decode("case", to_toml(&document).as_bytes()).unwrap();
        let read = Json::parse(&toml::to_json(&toml::parse(&text).unwrap()).unwrap()).unwrap();
        (document, unescape(read.node()).unwrap())
    }

    #[test]
    fn deep_nesting_reads_back() {
        let (written, read) = written_and_read(&("[".repeat(95) + &"]".repeat(95)));
        assert_eq!(written, read);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_value_reads_back_to_the_letter(value in any_json()) {
            let (written, read) = written_and_read(&value);
            prop_assert_eq!(&Json::parse(&indented(written.node())).unwrap(), &written);
            prop_assert_eq!(written, read);
        }
    }
}
