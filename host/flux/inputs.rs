//! A template's data, with placeholders for what came from Secrets.

use std::collections::{BTreeMap, HashSet};

use super::cluster::Data;
use crate::report::Result;
use crate::secret::Secrets;
use crate::value::json::{self, Node};
use crate::{Error, Json};

/// A key with this suffix holds the Terraform type of the key without it.
const TYPE_SUFFIX: &str = "__type";

/// The secrets that were taken out of some data, and where each belongs.
#[derive(Default)]
pub(super) struct Placeholders {
    pub secrets: BTreeMap<String, Json>,
    /// Where each secret belongs, in the form of the template step's `secrets` setting.
    pub places: Vec<Json>,
}

impl Placeholders {
    /// Returns `filled`, with a placeholder for each part in which it differs from `plain`. `at` is
    /// the path of both within the data.
    pub fn hide_differences(&mut self, at: &[Json], filled: Node<'_>, plain: Node<'_>) -> Json {
        if filled == plain {
            return filled.to_json();
        }

        let members = filled.members();
        let others = plain.members();
        if filled.is_object()
            && members
                .iter()
                .map(|member| &member.0)
                .eq(others.iter().map(|member| &member.0))
        {
            let pairs = members.iter().zip(others);
            return Json::object(pairs.map(|((key, member), (_, other))| {
                (
                    key,
                    self.hide_differences(&below(at, Json::string(key)), *member, other),
                )
            }));
        }

        if filled.is_list() && plain.is_list() {
            let pairs = filled.items().into_iter().zip(plain.items()).enumerate();
            let items: Vec<_> = pairs
                .map(|(index, (item, other))| {
                    self.hide_differences(&below(at, number(index)), item, other)
                })
                .collect();
            return Json::list(&items);
        }

        self.hide(at, filled.to_json())
    }

    /// Returns the inputs that the Secret `name` holds, for a template whose text is JSON.
    pub fn hide_inputs(
        &mut self,
        at: &[Json],
        name: &str,
        data: &Data,
        known: &Secrets,
    ) -> Result<Json> {
        let mut inputs = Vec::new();
        for (key, bytes) in data.iter().filter(|(key, _)| !key.ends_with(TYPE_SUFFIX)) {
            let parse = |bytes| Json::parse(&String::from_utf8_lossy(bytes)).ok();
            let value = match data.get(&format!("{key}{TYPE_SUFFIX}")) {
                Some(r#type) => parse(bytes)
                    .zip(parse(r#type))
                    .and_then(|(value, r#type)| conform(value.node(), r#type.node())),
                None => Some(Json::string(&String::from_utf8_lossy(bytes))),
            };
            let value = value.ok_or_else(|| {
                Error::invalid(format!(
                    "`{key}` of the Secret `{name}` is not of the type in `{key}{TYPE_SUFFIX}`"
                ))
            })?;

            known.add_declared(value.node())?;
            inputs.push((
                key,
                self.hide_input(&below(at, Json::string(key)), value.node(), known)?,
            ));
        }
        Ok(Json::object(inputs))
    }

    /// Hides the scalars of one input. Its shape stays visible, and so does whatever decides an
    /// `if`: a boolean, a zero or an empty text.
    fn hide_input(&mut self, at: &[Json], value: Node<'_>, known: &Secrets) -> Result<Json> {
        if value.is_object() {
            let mut members = Vec::new();
            for (key, member) in value.members() {
                // A key that is printed lands inside a JSON string.
                let quoted = json::quote(&key);
                let key = quoted[1..quoted.len() - 1].to_owned();
                members.push((
                    key.clone(),
                    self.hide_input(&below(at, Json::string(&key)), member, known)?,
                ));
            }
            return Ok(Json::object(members));
        }

        if value.is_list() {
            let items = value.items().into_iter().enumerate();
            let items =
                items.map(|(index, item)| self.hide_input(&below(at, number(index)), item, known));
            return Ok(Json::list(&items.collect::<Result<Vec<_>>>()?));
        }

        let text = match value.as_str().parse::<f64>() {
            Ok(number) if number != 0.0 => as_go_prints(number),
            Err(_) if value.is_string() && value.as_str() != "\"\"" => value.to_text().into_owned(),
            _ => return Ok(value.to_json()),
        };
        known.add_text(&text)?;
        Ok(self.hide(at, Json::string(&text)))
    }

    /// Takes `value` out as a secret, and returns the null that stands in its place.
    fn hide(&mut self, at: &[Json], value: Json) -> Json {
        let name = self.secrets.len().to_string();
        self.places.push(Json::object([
            ("at", Json::list(at)),
            ("name", Json::string(&name)),
        ]));
        self.secrets.insert(name, value);
        Json::null()
    }
}

fn below(at: &[Json], step: Json) -> Vec<Json> {
    [at, &[step]].concat()
}

fn number(index: usize) -> Json {
    Json::from_compact(index.to_string())
}

/// Converts a value as Terraform does when it reads JSON of a type.
fn conform(value: Node<'_>, r#type: Node<'_>) -> Option<Json> {
    if value.is_null() {
        return Some(Json::null());
    }

    let parts = r#type.items();
    let is_scalar = !value.is_list() && !value.is_object();
    let name = parts.first().unwrap_or(&r#type).to_text();
    let text = value.to_text();
    let conform_all = |pairs: Vec<(Node<'_>, Node<'_>)>| {
        pairs
            .into_iter()
            .map(|(item, r#type)| conform(item, r#type))
            .collect::<Option<Vec<_>>>()
    };

    match (&*name, parts.get(1).copied()) {
        ("string", None) if is_scalar => Some(Json::string(&text)),
        ("number", None) if text.parse().is_ok_and(f64::is_finite) => Json::parse(&text).ok(),
        ("bool", None) if matches!(&*text, "true" | "false") => Json::parse(&text).ok(),
        ("dynamic", None) => conform(value.member("value")?, value.member("type")?),
        ("list" | "set", Some(element)) if value.is_list() => {
            let mut items = conform_all(
                value
                    .items()
                    .into_iter()
                    .map(|item| (item, element))
                    .collect(),
            )?;
            let mut seen = HashSet::new();
            items.retain(|item| name == "list" || seen.insert(item.to_string()));
            Some(Json::list(&items))
        }
        ("tuple", Some(elements))
            if value.is_list() && value.items().len() == elements.items().len() =>
        {
            Some(Json::list(&conform_all(
                value.items().into_iter().zip(elements.items()).collect(),
            )?))
        }
        ("map", Some(element)) if value.is_object() => {
            let members = value
                .members()
                .into_iter()
                .map(|(key, member)| Some((key, conform(member, element)?)));
            Some(Json::object(members.collect::<Option<Vec<_>>>()?))
        }
        ("object", Some(attributes)) if value.is_object() => {
            let mut given = BTreeMap::from_iter(value.members());
            let members = attributes.members().into_iter().map(|(key, r#type)| {
                let member = given
                    .remove(&key)
                    .map_or(Some(Json::null()), |member| conform(member, r#type));
                Some((key, member?))
            });
            let members = members.collect::<Option<Vec<_>>>()?;
            given.is_empty().then(|| Json::object(members))
        }
        _ => None,
    }
}

fn as_go_prints(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => {
            format!("{digits}e{exponent:+03}")
        }
        _ => number.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_printed_as_go_prints_them() {
        let printed = [7.0, 999_999.5, 1e6, -1_234_567.0, 0.0001, 0.00001, 1e100].map(as_go_prints);
        assert_eq!(
            printed,
            [
                "7",
                "999999.5",
                "1e+06",
                "-1.234567e+06",
                "0.0001",
                "1e-05",
                "1e+100"
            ]
        );
    }

    #[test]
    fn a_value_is_converted_to_its_type_or_refused() {
        for (value, r#type, expected) in [
            (
                r#"[{"a":1},{"a":"1"}]"#,
                r#"["set",["object",{"a":"number","b":"bool"}]]"#,
                Some(r#"[{"a":1,"b":null}]"#),
            ),
            (
                r#"{"value":true,"type":"string"}"#,
                r#""dynamic""#,
                Some(r#""true""#),
            ),
            (r#"{"a":1}"#, r#"["object",{}]"#, None),
            ("[1]", r#"["tuple",[]]"#, None),
            (r#""oak""#, r#""number""#, None),
            ("[]", r#""string""#, None),
        ] {
            let [value, r#type] = [value, r#type].map(|text| Json::parse(text).unwrap());
            assert_eq!(
                conform(value.node(), r#type.node())
                    .as_ref()
                    .map(Json::as_str),
                expected,
                "{value}"
            );
        }
    }
}
