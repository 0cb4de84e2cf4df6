//! The Secrets and ConfigMaps that a resource takes variables and backend settings from.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use super::cluster::{self, Object};
use super::resource::Reference;
use super::runner::Session;
use crate::module::parse_literal;
use crate::report::Result;
use crate::run::{Layer, Setting};
use crate::value::hcl_text;
use crate::{Error, Json};

/// The backends' settings that are collections. Of the settings given as text, the CLI parses just
/// these.
const COLLECTIONS: [&str; 13] = [
    "allowed_account_ids",
    "assume_role",
    "assume_role_with_web_identity",
    "config_paths",
    "endpoints",
    "forbidden_account_ids",
    "headers",
    "impersonate_service_account_delegates",
    "labels",
    "lock_tags",
    "shared_config_files",
    "shared_credentials_files",
    "state_tags",
];

impl Session<'_> {
    /// Returns the referenced values as strings, in order. `renames` says whether a key may be
    /// `source:name`.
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
            if COLLECTIONS.contains(&key.as_str()) {
                *value = parse_literal(&value.to_text()).ok_or_else(|| {
                    Error::invalid(format!(
                        "`{key}` of {origin} must be a literal list or object"
                    ))
                })?;
            }

            if *marked {
                self.source.reporter.secrets.add_declared(value.node())?;
            }
            super::credentials::learn_setting(
                key,
                &value.to_text(),
                &self.source.reporter.secrets,
            )?;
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
        let marked = kind == "Secret";
        let data = match self.cluster.find::<K>(self.namespace(), name).await? {
            Some(mut object) => object.take_data(),
            None if *optional => Default::default(),
            None => return Err(cluster::not_found::<K>(name)),
        };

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
                None if *optional || !marked => continue,
                None => {
                    return Err(Error::invalid(format!("{origin} has no key `{key}`")).with_help(
                        "an output that is null is not stored; `optional: true` leaves the default",
                    ));
                }
            };

            if marked {
                self.source.reporter.secrets.add_declared(value.node())?;
            }
            layer.push((
                target.to_owned(),
                Setting {
                    value,
                    origin: origin.clone(),
                    marked,
                },
            ));
        }
        Ok(layer)
    }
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
