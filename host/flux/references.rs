//! The Secrets and ConfigMaps that a resource takes variables and backend settings from.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use super::cluster::{self, Object};
use super::credentials;
use super::resource::Reference;
use super::runner::Session;
use super::stored::Stored;
use crate::module::parse_literal;
use crate::report::Result;
use crate::run::{Layer, Setting};
use crate::secret::is_credential_name;
use crate::value::hcl_text;
use crate::{Error, Json};

impl Session<'_> {
    /// Returns the referenced values as strings, in order. `renames` says whether a key may be
    /// `source:name`. Those that are secrets are marked, and not learnt yet.
    pub async fn read_all(&self, references: &[Reference], renames: bool) -> Result<Layer> {
        let mut layer = Layer::new();
        for reference in references {
            layer.extend(match &*reference.kind {
                "Secret" => self.read::<Secret>(reference, renames).await?,
                "ConfigMap" => self.read::<ConfigMap>(reference, renames).await?,
                other => {
                    return Err(Error::invalid(format!(
                        "`{other}` is neither Secret nor ConfigMap"
                    )));
                }
            });
        }
        Ok(layer)
    }

    pub async fn backend_settings(&self) -> Result<Layer> {
        let mut layer = self
            .read_all(&self.instance.resource.spec.backend_configs_from, false)
            .await?;
        for (key, setting) in &mut layer {
            let Setting {
                value,
                origin,
                marked,
            } = setting;
            if !hcl_text::is_identifier(key) {
                return Err(Error::invalid(format!(
                    "{origin} has `{key}`, which is not the name of a backend's setting"
                )));
            }
            if let Some(collection) = as_collection(key, &value.to_text()) {
                *value = collection;
            }

            if *marked && credentials::is_worth_masking(key, &value.to_text()) {
                self.source.reporter.secrets.add_declared(value.node())?;
            }
            credentials::learn_setting(key, &value.to_text(), &self.source.reporter.secrets)?;
        }
        Ok(layer)
    }

    pub fn namespace(&self) -> &str {
        let own = &self.instance.resource.metadata.namespace;
        if own.is_empty() {
            &self.source.namespace
        } else {
            own
        }
    }

    /// Reads one reference. `optional` excuses only what is not there, and never a failure to look.
    async fn read<K: Object>(&self, reference: &Reference, renames: bool) -> Result<Layer> {
        let Reference {
            kind,
            name,
            keys,
            optional,
        } = reference;
        let origin = format!("the {kind} `{name}`");
        let stored = match self.cluster.find::<K>(self.namespace(), name).await? {
            Some(object) => Stored::new(object),
            None if *optional => Stored::default(),
            None => return Err(cluster::not_found::<K>(name)),
        };
        let data = &stored.data;

        let mut layer = Layer::new();
        for entry in keys
            .clone()
            .unwrap_or_else(|| data.keys().cloned().collect())
        {
            let (key, target) = if renames {
                rename(&entry)?
            } else {
                (&*entry, &*entry)
            };
            let value = match data.get(key) {
                Some(bytes) => Json::string(&String::from_utf8_lossy(bytes)),
                // As under upstream's runner, only a ConfigMap's missing key leaves the default.
                None if kind == "Secret" => Json::string(""),
                None => continue,
            };
            layer.push((
                target.to_owned(),
                Setting {
                    value,
                    origin: origin.clone(),
                    marked: stored.is_secret(key),
                },
            ));
        }
        Ok(layer)
    }
}

/// The list or map that a backend's setting spells out. The CLI would go by the setting's type, which
/// only it knows. Of the settings that are text, only credentials and policies look like a map.
fn as_collection(key: &str, text: &str) -> Option<Json> {
    let is_document = is_credential_name(key) || key.ends_with("policy");
    parse_literal(text)
        .filter(|value| value.node().is_list() || (value.node().is_object() && !is_document))
}

/// Splits `key:name` into the key to read and the variable to set.
fn rename(entry: &str) -> Result<(&str, &str)> {
    let problem = match entry.split(':').collect::<Vec<_>>()[..] {
        [key] => return Ok((key, key)),
        ["", _] => " old name:",
        [_, ""] => " new name:",
        [key, name] => return Ok((key, name)),
        _ => "",
    };
    Err(Error::invalid(format!(
        "invalid rename pattern{problem} {entry:?}"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_a_collection_unless_it_is_a_document() {
        for (key, text, expected) in [
            ("assume_role_policy_arns", "[\"a\"]\n", Some(r#"["a"]"#)),
            ("shared_credentials_files", r#"["a"]"#, Some(r#"["a"]"#)),
            (
                "assume_role_tags",
                r#"{ team = "a" }"#,
                Some(r#"{"team":"a"}"#),
            ),
            ("assume_role_policy", r#"{"Version":"2012-10-17"}"#, None),
            ("credentials", r#"{"type":"service_account"}"#, None),
            ("key", "12", None),
        ] {
            let parsed = as_collection(key, text);
            assert_eq!(parsed.as_ref().map(Json::as_str), expected, "{key}");
        }
    }
}
