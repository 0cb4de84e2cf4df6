//! `readInputsFromSecrets`: the outputs of other resources, with their types, as a template's data.

use std::collections::{BTreeMap, HashSet};

use k8s_openapi::api::core::v1::Secret;

use super::cluster;
use super::derived::{TemplateData, decoy_of};
use super::runner::Session;
use super::stored::{Stored, TYPE_SUFFIX};
use crate::report::Result;
use crate::value::json::Node;
use crate::{Error, Json};

impl Session<'_> {
    /// Reads the inputs, and learns the secrets among them.
    pub async fn read_inputs(&self) -> Result<TemplateData> {
        let (mut real, mut decoy) = (BTreeMap::new(), BTreeMap::new());
        for input in &self.instance.resource.spec.read_inputs_from_secrets {
            let name = &input.name;
            let secret = self.cluster.find::<Secret>(self.namespace(), name).await?;
            let stored = Stored::new(secret.ok_or_else(|| cluster::not_found::<Secret>(name))?);

            let (mut values, mut decoys) = (Vec::new(), Vec::new());
            for key in stored.data.keys().filter(|key| !key.ends_with(TYPE_SUFFIX)) {
                let value = typed(&stored, key).ok_or_else(|| {
                    Error::invalid(format!(
                        "`{key}` of the Secret `{name}` is not of the type in `{key}{TYPE_SUFFIX}`"
                    ))
                })?;
                if stored.is_secret(key) {
                    self.source.reporter.secrets.add_declared(value.node())?;
                    decoys.push((key, decoy_of(value.node(), |_| true)));
                } else {
                    decoys.push((key, value.clone()));
                }
                values.push((key, value));
            }
            real.insert(&input.r#as, Json::object(values));
            decoy.insert(&input.r#as, Json::object(decoys));
        }
        Ok(TemplateData {
            real: Json::object(real),
            decoy: Json::object(decoy),
        })
    }
}

/// The value of `key`, which is text unless another key gives its type.
fn typed(stored: &Stored, key: &str) -> Option<Json> {
    let text = |key: &str| {
        stored
            .data
            .get(key)
            .map(|bytes| String::from_utf8_lossy(bytes))
    };
    let value = text(key)?;
    match text(&format!("{key}{TYPE_SUFFIX}")) {
        Some(r#type) => conform(
            Json::parse(&value).ok()?.node(),
            Json::parse(&r#type).ok()?.node(),
        ),
        None => Some(Json::string(&value)),
    }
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

#[cfg(test)]
mod tests {
    use super::*;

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
