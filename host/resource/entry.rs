//! One resource, as a spec lists it.

use super::references::{self, Reference};
use crate::provider::path::{Problem, each_item};
use crate::provider::{ChangeOptions, Path, Source, Timeouts, Value};
use crate::report::{Result, suggest};
use crate::{Error, printable};

pub(super) const IMPORT_ID: &str = "kusionstack.io/import-id";
const IGNORE: &str = "tfbox/ignore-changes";
const TIMEOUTS: &str = "tfbox/timeouts";
const EXTENSIONS: [&str; 6] = [
    "provider",
    "resourceType",
    "providerMeta",
    IMPORT_ID,
    IGNORE,
    TIMEOUTS,
];

const MAX_ID_BYTES: usize = 1000;

/// A checked item of a spec's `resources`.
#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub id: String,
    /// The last part of the id.
    pub name: String,
    pub r#type: String,
    pub provider: Source,
    pub import_id: Option<String>,
    pub options: ChangeOptions,
    pub depends_on: Vec<String>,
    /// The attributes as written, with their references not yet filled in.
    pub attributes: Value,
    pub extensions: Value,
}

impl Entry {
    pub fn read(document: &Value) -> Result<Self, Problem> {
        only_keys(
            document,
            &["id", "type", "attributes", "dependsOn", "extensions"],
        )?;
        let id = text(document, "id")?.ok_or_else(|| Problem::new("is required").in_key("id"))?;
        if text(document, "type")?.is_some_and(|kind| !kind.eq_ignore_ascii_case("Terraform")) {
            return Err(
                Problem::new("must be `Terraform`; tfbox manages no other kind").in_key("type"),
            );
        }

        let attributes = object(document, "attributes")?.clone();
        let depends_on = texts(document, "dependsOn")?;
        Ok(Self {
            attributes,
            depends_on,
            ..Self::from_extensions(&id, object(document, "extensions")?)?
        })
    }

    /// Its provider and type.
    pub fn kind(&self) -> (&str, &str) {
        (self.provider.address.short(), &self.r#type)
    }

    /// Builds an entry with no attributes, which is enough to find its object or to delete it.
    pub fn from_extensions(id: &str, extensions: &Value) -> Result<Self, Problem> {
        let (r#type, name) = split_id(id)?;
        Self::read_extensions(id, r#type, name, extensions)
            .map_err(|problem| problem.in_key("extensions"))
    }

    fn read_extensions(
        id: &str,
        r#type: &str,
        name: &str,
        extensions: &Value,
    ) -> Result<Self, Problem> {
        check_extension_keys(extensions)?;
        let provider = text(extensions, "provider")?
            .ok_or_else(|| Problem::new("is required").in_key("provider"))?;
        let provider = provider
            .parse()
            .map_err(|cause: Error| Problem::from(cause).in_key("provider"))?;
        check_extension_references(extensions)?;

        let ignore = texts(extensions, IGNORE)?
            .iter()
            .map(|path| Path::parse(path))
            .collect();
        Ok(Self {
            id: id.to_owned(),
            name: name.to_owned(),
            r#type: text(extensions, "resourceType")?.unwrap_or_else(|| r#type.to_owned()),
            provider,
            import_id: text(extensions, IMPORT_ID)?.filter(|id| !id.is_empty()),
            options: ChangeOptions {
                ignore,
                timeouts: timeouts(object(extensions, TIMEOUTS)?)
                    .map_err(|problem| problem.in_key(TIMEOUTS))?,
            },
            depends_on: Vec::new(),
            attributes: Value::Null,
            extensions: extensions.clone(),
        })
    }

    /// The address that Terraform would give the resource, so that a review's rules hold for both.
    pub fn address(&self) -> String {
        format!("{}.{}", self.r#type, self.name)
    }

    pub fn provider_config(&self) -> &Value {
        self.extensions.get("providerMeta")
    }

    /// Prefixes `error` with the resource's id.
    pub fn blame(&self, error: impl Into<Error>) -> Error {
        error.into().at(&self.id)
    }
}

/// Returns the type and the name in a resource's id.
fn split_id(id: &str) -> Result<(&str, &str), Problem> {
    let is_name = |name: &str| {
        !name.is_empty()
            && name
                .chars()
                .all(|character| character.is_alphanumeric() || "_-".contains(character))
    };
    match id.split(':').collect::<Vec<_>>()[..] {
        [_, _, r#type, .., name]
            if is_name(name)
                && id.len() <= MAX_ID_BYTES
                && !id.contains(char::is_whitespace)
                && printable(id) == id =>
        {
            Ok((r#type, name))
        }
        _ => {
            let help = "write one such as `hashicorp:local:local_file:note`, which ends in letters, digits, `_` and `-`";
            Err(Problem::new("must have four parts")
                .with_help(help.to_owned())
                .in_key("id"))
        }
    }
}

/// Kusion has more extensions of its own, so an unknown key is refused only if it seems to be meant
/// for tfbox.
fn check_extension_keys(extensions: &Value) -> Result<(), Problem> {
    let Some(members) = extensions.members() else {
        return Ok(());
    };
    for key in members.keys() {
        let help = suggest::did_you_mean(key, EXTENSIONS);
        if !EXTENSIONS.contains(&key.as_str()) && (help.is_some() || key.starts_with("tfbox/")) {
            return Err(Problem::new("there is no such extension")
                .with_help(help)
                .in_key(key));
        }
    }
    Ok(())
}

/// A provider's configuration may refer only to secrets, and an import id to nothing.
fn check_extension_references(extensions: &Value) -> Result<(), Problem> {
    let mut only_secrets = |reference: Reference<'_>| match reference {
        Reference::Secret(_) => Ok(()),
        Reference::Attribute(_) => Err(Problem::new(
            "cannot refer to a resource, since providers start first",
        )),
    };
    references::each(object(extensions, "providerMeta")?, &mut only_secrets)
        .map_err(|problem| problem.in_key("providerMeta"))?;

    references::each(extensions.get(IMPORT_ID), &mut |_| {
        Err(Problem::new("cannot refer to a secret or a resource"))
    })
    .map_err(|problem| problem.in_key(IMPORT_ID))
}

fn timeouts(written: &Value) -> Result<Timeouts, Problem> {
    only_keys(written, &Timeouts::NAMES)?;

    let mut timeouts = Timeouts::default();
    for (name, slot) in Timeouts::NAMES.into_iter().zip(timeouts.slots()) {
        let Some(text) = text(written, name)? else {
            continue;
        };
        match humantime::parse_duration(&text) {
            Ok(duration) if !duration.is_zero() => *slot = Some(duration),
            _ => return Err(Problem::new("expected a time such as `30m`").in_key(name)),
        }
    }
    Ok(timeouts)
}

/// Fails unless `object` is null, or an object with only `known` keys.
pub(super) fn only_keys(object: &Value, known: &[&str]) -> Result<(), Problem> {
    if !object.is_null() && object.members().is_none() {
        return Err(Problem::new("expected an object"));
    }
    let Some(members) = object.members() else {
        return Ok(());
    };

    match members.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(Problem::new("there is no such key")
            .with_help(suggest::one_of(key, known))
            .in_key(key)),
        None => Ok(()),
    }
}

/// Returns the object under `key`, or null if there is none.
pub(super) fn object<'a>(parent: &'a Value, key: &str) -> Result<&'a Value, Problem> {
    match parent.get(key) {
        value @ (Value::Null | Value::Map(_)) => Ok(value),
        _ => Err(Problem::new("expected an object").in_key(key)),
    }
}

/// Returns the string under `key`. A number counts too, since people do not quote numeric ids.
pub(super) fn text(parent: &Value, key: &str) -> Result<Option<String>, Problem> {
    match parent.get(key) {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.clone())),
        Value::Number(number) => Ok(Some(number.to_string())),
        _ => Err(Problem::new("expected a string").in_key(key)),
    }
}

fn texts(parent: &Value, key: &str) -> Result<Vec<String>, Problem> {
    let read_item = |_, item: &Value| {
        item.as_str()
            .map(str::to_owned)
            .ok_or_else(|| Problem::new("expected a string"))
    };
    match parent.get(key) {
        all @ (Value::Null | Value::List(_)) => each_item(all.items(), read_item),
        _ => Err(Problem::new("expected a list")),
    }
    .map_err(|problem| problem.in_key(key))
}
