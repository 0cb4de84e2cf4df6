//! Holds backends, and the remote state that a module reads, against the policy.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::bound::{Backends, BoundPolicy};
use super::denial::{listing, policy_denied, refusal};
use crate::module::survey::Settings;
use crate::report::Result;
use crate::sandbox::BackendGrant;
use crate::secret::is_credential_name;
use crate::value::{hcl_text, json};
use crate::{Error, Json};

/// The backend that steps chose.
pub(crate) struct ChosenBackend {
    pub r#type: String,
    /// The settings from the stack's own steps. A secret counts as computed, so that no refusal can
    /// be used to test a guess at its value.
    pub requested: Settings,
    /// The keys that the operator set, if the operator chose the type.
    pub imposed: Option<BTreeSet<String>>,
}

/// One of the policy's two tables of backends.
struct Ceiling<'a> {
    backends: &'a Backends,
    table: &'a str,
    /// What messages call such a backend, after "the `TYPE`".
    noun: &'a str,
}

impl BoundPolicy {
    fn backend_ceiling(&self) -> Ceiling<'_> {
        Ceiling {
            backends: &self.backends,
            table: "backends",
            noun: "backend",
        }
    }

    pub(super) fn check_backend_grant(&self, grant: &BackendGrant) -> Result<()> {
        let ceiling = self.backend_ceiling();
        let r#type = &*grant.r#type;
        let allowed = self.backends.get(r#type);
        let is_known = |key: &str| {
            let mut known = allowed.into_iter().flat_map(BTreeMap::keys);
            known.any(|known| setting_of(known) == key)
        };
        match grant.keys.iter().find(|key| !is_known(key)) {
            Some(key) => Err(ceiling.refuse_setting(r#type, key, None)),
            None if allowed.is_none() && r#type != "local" => Err(ceiling.refuse_type(r#type)),
            None => Ok(()),
        }
    }

    /// Checks a module's backend block. `written` has the block's settings, which those in `chosen`
    /// override.
    pub fn check_backend(
        &self,
        r#type: &str,
        written: &Settings,
        chosen: Option<&ChosenBackend>,
    ) -> Result<()> {
        let Some(other) = chosen.filter(|chosen| chosen.r#type != r#type) else {
            return self.check_settings(r#type, written, chosen);
        };
        // An override is meant to replace this block, but the check does not rely on that.
        self.check_settings(r#type, written, None)
            .map_err(|error| match other.imposed {
                Some(_) if other.r#type != "local" => policy_denied(format!(
                    "the `{type}` backend, since it chooses `{}`",
                    other.r#type
                ))
                .with_help("remove this block"),
                _ => error,
            })
    }

    fn check_settings(
        &self,
        r#type: &str,
        written: &Settings,
        chosen: Option<&ChosenBackend>,
    ) -> Result<()> {
        let requested = chosen.map_or(&[][..], |chosen| &chosen.requested);
        let imposed = chosen.and_then(|chosen| chosen.imposed.as_ref());
        let is_replaced = |key: &String| {
            imposed.is_some_and(|keys| keys.contains(key))
                || requested.iter().any(|(name, _)| name == key)
        };
        let standing = written.iter().filter(|(key, _)| !is_replaced(key));
        let settings: Settings = standing.chain(requested).cloned().collect();
        if settings.is_empty() && (imposed.is_some() || r#type == "local") {
            return Ok(());
        }

        self.backend_ceiling().check(r#type, &settings, imposed)?;
        for path in self.local_paths(r#type, &settings) {
            let resolved = self.follow(&path)?;
            if !self.cli.write.iter().any(|area| resolved.starts_with(area)) {
                let dir = path.parent().unwrap_or(&path).to_string_lossy();
                let what = format!(
                    "state in {}, outside the stack's directory",
                    self.shown(&path)
                );
                return Err(refusal(what, "cli", listing("write", &dir)));
            }
        }
        Ok(())
    }

    pub fn check_remote_state(
        &self,
        r#type: &str,
        settings: &Settings,
        downloads: &Path,
    ) -> Result<()> {
        Ceiling {
            backends: &self.remote_state,
            table: "remote_state",
            noun: "remote state",
        }
        .check(r#type, settings, None)?;
        if r#type == "local" && settings.iter().any(|(_, value)| value.is_none()) {
            self.check_computed_path("terraform_remote_state")?;
        }
        for path in self.local_paths(r#type, settings) {
            self.check_readable("reading", &path, downloads)?;
        }
        Ok(())
    }

    /// The paths in a `local` backend's settings, in both of their readings.
    fn local_paths(&self, r#type: &str, settings: &Settings) -> Vec<PathBuf> {
        let paths = settings
            .iter()
            .filter(|(key, _)| r#type == "local" && key != "workspace");
        let paths = paths.filter_map(|(_, value)| value.as_ref());
        paths
            .flat_map(|path| self.readings(&*path.to_text()))
            .collect()
    }
}

impl Ceiling<'_> {
    fn check(
        &self,
        r#type: &str,
        settings: &Settings,
        imposed: Option<&BTreeSet<String>>,
    ) -> Result<()> {
        let allowed = self.backends.get(r#type);
        let settings = &with_members_apart(settings, |key| {
            allowed.is_some_and(|patterns| patterns.contains_key(key))
        });
        for (key, value) in settings {
            let text = value
                .as_ref()
                .filter(|value| is_scalar(value))
                .map(Json::to_text);
            let is_allowed =
                allowed
                    .and_then(|patterns| patterns.get(key))
                    .is_some_and(|pattern| {
                        pattern.text == "**"
                            || text.as_ref().is_some_and(|text| pattern.matches(text))
                    });
            if !is_allowed {
                return Err(self.refuse_setting(r#type, key, text.as_deref()));
            }
        }

        // Left out, a setting takes the backend's default, which every tenant would share.
        let is_set = |key: &String| {
            settings.iter().any(|(name, _)| name == key)
                || imposed.is_some_and(|keys| keys.contains(setting_of(key)))
        };
        let mut bound = allowed.ok_or_else(|| self.refuse_type(r#type))?.iter();
        match bound.find(|(key, pattern)| !matches!(&*pattern.text, "*" | "**") && !is_set(key)) {
            Some((key, pattern)) => Err(policy_denied(format!(
                "the `{type}` {} without `{key}`",
                self.noun
            ))
            .with_help(format!("set it to match {}", json::quote(&pattern.text)))),
            None => Ok(()),
        }
    }

    fn refuse_type(&self, r#type: &str) -> Error {
        policy_denied(format!("the `{type}` {}", self.noun)).with_help(format!(
            "to allow it, add `[{}]` to the policy",
            self.table_of(r#type)
        ))
    }

    /// A value that may hold a credential is not quoted.
    fn refuse_setting(&self, r#type: &str, key: &str, value: Option<&str>) -> Error {
        let is_known = self
            .backends
            .get(r#type)
            .is_some_and(|patterns| patterns.contains_key(key));
        let what = if is_known {
            format!("this value of `{key}`")
        } else {
            format!("`{key}`")
        };
        let is_plain = |value: &&str| !value.contains(['@', '?', '*']) && !is_credential_name(key);
        let line = format!(
            "{} = {}",
            key.split('.').map(bare).collect::<Vec<_>>().join("."),
            json::quote(value.filter(is_plain).unwrap_or("**"))
        );
        refusal(
            format!("{what} in the `{type}` {}", self.noun),
            &self.table_of(r#type),
            line,
        )
    }

    fn table_of(&self, r#type: &str) -> String {
        format!("{}.{}", self.table, bare(r#type))
    }
}

/// Puts each object's members in its place, under keys such as `endpoints.s3`, unless it `is_whole`.
fn with_members_apart(settings: &Settings, is_whole: impl Fn(&str) -> bool) -> Settings {
    let mut apart = Settings::new();
    for (key, value) in settings {
        let members = value.as_ref().map(|value| value.node().members());
        match members.filter(|members| !members.is_empty() && !is_whole(key)) {
            Some(members) => apart.extend(
                members
                    .into_iter()
                    .map(|(name, member)| (format!("{key}.{name}"), Some(member.to_json()))),
            ),
            None => apart.push((key.clone(), value.clone())),
        }
    }
    apart
}

/// The setting that a key of the policy is about.
fn setting_of(key: &str) -> &str {
    key.split_once('.').map_or(key, |(setting, _)| setting)
}

fn is_scalar(value: &Json) -> bool {
    let node = value.node();
    !node.is_null() && !node.is_list() && !node.is_object()
}

/// Writes `key` as a TOML key, in quotes only if it needs them.
fn bare(key: &str) -> String {
    if key.is_ascii() && hcl_text::is_identifier(key) {
        key.to_owned()
    } else {
        json::quote(key)
    }
}
