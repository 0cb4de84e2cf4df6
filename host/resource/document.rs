//! Resources and data, as results.

use std::fmt;

use serde::{Serialize, Serializer};

use super::references::Known;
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

/// An object's attributes, less those that are known only after an apply. Null if there is no object.
#[derive(Clone)]
pub struct Attributes {
    masked: Json,
    clear: Json,
}

impl Resource {
    /// `known` is in the order of the session's nodes. Those that the spec has dropped are left out.
    pub(super) fn all(session: &Session, known: &[Known]) -> Vec<Self> {
        let secrets = &session.reporter().secrets;
        let document = |(entry, known): (&super::entry::Entry, _)| Self {
            id: entry.id.clone(),
            depends_on: Json::list(&Vec::from_iter(
                entry.depends_on.iter().map(|it| Json::string(it)),
            )),
            attributes: Attributes::of(known, secrets),
            extensions: Attributes::of(
                &Known {
                    value: entry.extensions.clone(),
                    sensitive: configuration(&entry.extensions),
                },
                secrets,
            ),
        };
        session
            .listing
            .entries
            .iter()
            .zip(known)
            .map(document)
            .collect()
    }

    /// Such as `hashicorp:local:local_file:note`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// All of them, not only those that the spec sets.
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

/// A credential in a provider's configuration can have any name, or be part of an address.
fn configuration(extensions: &Value) -> Vec<Path> {
    extensions.paths_where(
        &|path, _| matches!(&path.0[..], [top, _] if top.to_string() == "providerMeta"),
    )
}

impl Attributes {
    pub(super) fn of(Known { value, sensitive }: &Known, secrets: &Secrets) -> Self {
        Self {
            masked: value.masked(sensitive, secrets).to_json(),
            clear: value.to_json(),
        }
    }

    /// With `(sensitive)` for each value that is a secret, or holds one.
    pub fn masked(&self) -> &Json {
        &self.masked
    }

    /// With secrets in the clear.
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
