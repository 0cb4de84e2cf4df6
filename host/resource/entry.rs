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
    /// As written, with their references.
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
        if text(document, "type")?.is_some_and(|it| !it.eq_ignore_ascii_case("Terraform")) {
            return Err(
                Problem::new("must be `Terraform`; tfbox manages no other kind").in_key("type"),
            );
        }
        let attributes = object(document, "attributes")?.clone();
        let depends_on = texts(document, "dependsOn")?;
        Ok(Self {
            attributes,
            depends_on,
            ..Self::of(&id, object(document, "extensions")?)?
        })
    }

    /// Its provider and type.
    pub fn kind(&self) -> (&str, &str) {
        (self.provider.address.short(), &self.r#type)
    }

    /// All that is needed to find its object, or to delete it.
    pub fn of(id: &str, extensions: &Value) -> Result<Self, Problem> {
        let is_name = |name: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|it| it.is_alphanumeric() || "_-".contains(it))
        };
        let (r#type, name) = match id.split(':').collect::<Vec<_>>()[..] {
            [_, _, r#type, .., name]
                if is_name(name)
                    && id.len() <= MAX_ID_BYTES
                    && !id.contains(char::is_whitespace)
                    && printable(id) == id =>
            {
                (r#type, name)
            }
            _ => {
                let help = "write one such as `hashicorp:local:local_file:note`, which ends in letters, digits, `_` and `-`";
                return Err(Problem::new("must have four parts")
                    .with_help(help.to_owned())
                    .in_key("id"));
            }
        };
        let read = || {
            for key in extensions.members().into_iter().flat_map(|it| it.keys()) {
                // Kusion has more of its own, so only what was meant for tfbox is refused.
                let help = suggest::did_you_mean(key, EXTENSIONS);
                if !EXTENSIONS.contains(&&**key) && (help.is_some() || key.starts_with("tfbox/")) {
                    return Err(Problem::new("there is no such extension")
                        .with_help(help)
                        .in_key(key));
                }
            }
            let provider = text(extensions, "provider")?
                .ok_or_else(|| Problem::new("is required").in_key("provider"))?;
            let provider = provider
                .parse()
                .map_err(|cause: Error| Problem::from(cause).in_key("provider"))?;
            let refers = |it: Reference<'_>| match it {
                Reference::Secret(_) => Ok(()),
                Reference::Attribute(_) => Err(Problem::new(
                    "cannot refer to a resource, since providers start first",
                )),
            };
            references::each(object(extensions, "providerMeta")?, &mut { refers })
                .map_err(|it| it.in_key("providerMeta"))?;
            references::each(extensions.get(IMPORT_ID), &mut |_| {
                Err(Problem::new("cannot refer to a secret or a resource"))
            })
            .map_err(|it| it.in_key(IMPORT_ID))?;
            let ignore = texts(extensions, IGNORE)?
                .iter()
                .map(|it| Path::parse(it))
                .collect();
            Ok(Self {
                id: id.to_owned(),
                name: name.to_owned(),
                r#type: text(extensions, "resourceType")?.unwrap_or_else(|| r#type.to_owned()),
                provider,
                import_id: text(extensions, IMPORT_ID)?.filter(|it| !it.is_empty()),
                options: ChangeOptions {
                    ignore,
                    timeouts: timeouts(object(extensions, TIMEOUTS)?)
                        .map_err(|it| it.in_key(TIMEOUTS))?,
                },
                depends_on: Vec::new(),
                attributes: Value::Null,
                extensions: extensions.clone(),
            })
        };
        read().map_err(|it| it.in_key("extensions"))
    }

    /// As Terraform would call it, so that a review's rules hold for both.
    pub fn address(&self) -> String {
        format!("{}.{}", self.r#type, self.name)
    }

    pub fn provider_config(&self) -> &Value {
        self.extensions.get("providerMeta")
    }

    pub fn blame(&self, error: impl Into<Error>) -> Error {
        error.into().at(&self.id)
    }
}

fn timeouts(written: &Value) -> Result<Timeouts, Problem> {
    only_keys(written, &Timeouts::NAMES)?;
    let mut timeouts = Timeouts::default();
    for (name, slot) in Timeouts::NAMES.into_iter().zip(timeouts.slots()) {
        let parsed = text(written, name)?.map(|it| {
            humantime::parse_duration(&it)
                .ok()
                .filter(|it| !it.is_zero())
        });
        *slot = parsed
            .map(|it| it.ok_or_else(|| Problem::new("expected a time such as `30m`").in_key(name)))
            .transpose()?;
    }
    Ok(timeouts)
}

pub(super) fn only_keys(object: &Value, known: &[&str]) -> Result<(), Problem> {
    if !object.is_null() && object.members().is_none() {
        return Err(Problem::new("expected an object"));
    }
    match object
        .members()
        .into_iter()
        .flat_map(|it| it.keys())
        .find(|it| !known.contains(&&***it))
    {
        Some(key) => Err(Problem::new("there is no such key")
            .with_help(suggest::one_of(key, known))
            .in_key(key)),
        None => Ok(()),
    }
}

/// Null if it is not there.
pub(super) fn object<'a>(parent: &'a Value, key: &str) -> Result<&'a Value, Problem> {
    match parent.get(key) {
        value @ (Value::Null | Value::Map(_)) => Ok(value),
        _ => Err(Problem::new("expected an object").in_key(key)),
    }
}

/// Many ids are numbers, which people do not quote.
pub(super) fn text(parent: &Value, key: &str) -> Result<Option<String>, Problem> {
    match parent.get(key) {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.clone())),
        Value::Number(number) => Ok(Some(number.to_string())),
        _ => Err(Problem::new("expected a string").in_key(key)),
    }
}

fn texts(parent: &Value, key: &str) -> Result<Vec<String>, Problem> {
    let one = |_, it: &Value| {
        it.as_str()
            .map(str::to_owned)
            .ok_or_else(|| Problem::new("expected a string"))
    };
    match parent.get(key) {
        all @ (Value::Null | Value::List(_)) => each_item(all.items(), one),
        _ => Err(Problem::new("expected a list")),
    }
    .map_err(|it| it.in_key(key))
}
