//! Resources and data sources as callers receive them, with their secrets masked or in the clear.

use std::fmt;

use serde::{Serialize, Serializer};

use super::entry::Entry;
use super::references::MarkedValue;
use super::session::Session;
use crate::Json;
use crate::provider::{Path, Value};
use crate::secret::Secrets;

/// A resource as its spec lists it, with the attributes that it has, or will have. It serialises as
/// Kusion's document, with secrets masked.
#[derive(Debug, Clone)]
pub struct Resource {
    id: String,
    depends_on: Json,
    attributes: Attributes,
    extensions: Attributes,
}

/// An object's attributes, less those that are known only after an apply. Null if there is no
/// object.
#[derive(Clone)]
pub struct Attributes {
    masked: Json,
    clear: Json,
}

impl Resource {
    /// Returns the listed resources, without those that the spec has dropped. `known` is in the
    /// order of the session's nodes.
    pub(super) fn all(session: &Session, known: &[MarkedValue]) -> Vec<Self> {
        let secrets = &session.reporter().secrets;
        let entries = session.listing.entries.iter();
        entries
            .zip(known)
            .map(|(entry, known)| Self::new(entry, known, secrets))
            .collect()
    }

    fn new(entry: &Entry, known: &MarkedValue, secrets: &Secrets) -> Self {
        let depends_on: Vec<_> = entry.depends_on.iter().map(|id| Json::string(id)).collect();
        let extensions = MarkedValue {
            value: entry.extensions.clone(),
            sensitive: provider_config_paths(&entry.extensions),
        };
        Self {
            id: entry.id.clone(),
            depends_on: Json::list(&depends_on),
            attributes: Attributes::new(known, secrets),
            extensions: Attributes::new(&extensions, secrets),
        }
    }

    /// The resource's id, such as `hashicorp:local:local_file:note`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// All of the resource's attributes, not only those that the spec sets.
    pub fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    /// The whole document, with its secrets in the clear.
    pub fn reveal(&self) -> Json {
        self.document(Attributes::reveal)
    }

    fn document(&self, view: fn(&Attributes) -> &Json) -> Json {
        Json::object([
            ("id", &Json::string(&self.id)),
            ("type", &Json::string("Terraform")),
            ("attributes", view(&self.attributes)),
            ("dependsOn", &self.depends_on),
            ("extensions", view(&self.extensions)),
        ])
    }
}

/// The paths of all the provider's settings. They are all masked, because a credential can have any
/// name, or be part of an address.
fn provider_config_paths(extensions: &Value) -> Vec<Path> {
    extensions.paths_where(
        &|path, _| matches!(&path.0[..], [top, _] if top.to_string() == "providerMeta"),
    )
}

impl Attributes {
    pub(super) fn new(MarkedValue { value, sensitive }: &MarkedValue, secrets: &Secrets) -> Self {
        Self {
            masked: value.masked(sensitive, secrets).to_json(),
            clear: value.to_json(),
        }
    }

    /// The attributes, with `(sensitive)` for each value that is a secret or holds one.
    pub fn masked(&self) -> &Json {
        &self.masked
    }

    /// The attributes, with secrets in the clear.
    pub fn reveal(&self) -> &Json {
        &self.clear
    }
}

impl Serialize for Resource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.document(Attributes::masked).serialize(serializer)
    }
}

impl fmt::Debug for Attributes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.masked.as_str())
    }
}
