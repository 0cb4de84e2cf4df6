//! One object that a provider manages, in memory and at rest.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Path, Value};
use crate::{Error, Json};

/// An object, in its provider's present schema.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Object {
    pub(super) r#type: String,
    pub(super) attributes: Value,
    pub(super) schema_version: i64,
    pub(super) private: Private,
    /// The resource identity, in the MessagePack that the provider sent.
    pub(super) identity: Private,
    /// The version of the schema of this type's identities, if it has one.
    pub(super) identity_version: Option<i64>,
    pub(super) tainted: bool,
}

/// All that must be kept of an [`Object`]. It holds secrets in the clear.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredObject {
    /// Such as `local_file`.
    pub r#type: String,
    /// The version of the schema that `attributes` follow.
    pub schema_version: i64,
    /// The attributes, in the form that Terraform's state has.
    pub attributes: Json,
    /// Its creation failed half way, so the next plan replaces it.
    #[serde(default)]
    pub tainted: bool,
    #[serde(default)]
    pub(super) private: Private,
    #[serde(default)]
    pub(crate) identity: Private,
    /// The version of the schema that `identity` follows, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) identity_version: Option<i64>,
}

/// Bytes that only the provider understands.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Private(pub Vec<u8>);

/// What a data source gave.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Data {
    /// All its attributes.
    pub value: Value,
    /// The paths that the schema marks as sensitive. For a remote state, that state gives the
    /// marks.
    pub sensitive: Vec<Path>,
}

/// A provider's own answer to a request for a plan.
pub(super) struct Planned {
    pub object: Object,
    pub requires_replace: Vec<Path>,
    /// The provider says that it uses the old SDK, which does not keep to its plans.
    pub is_legacy: bool,
}

/// How an apply ended. Store `object` even if there is an error.
#[derive(Debug)]
#[must_use]
#[non_exhaustive]
pub struct Applied {
    /// What exists now, as far as the provider has said.
    pub object: Option<Object>,
    /// Why the object is not as planned.
    pub error: Option<Error>,
}

impl Object {
    /// Such as `local_file`.
    pub fn r#type(&self) -> &str {
        &self.r#type
    }

    /// All of its attributes, secrets included.
    pub fn attributes(&self) -> &Value {
        &self.attributes
    }

    /// Whether its creation failed half way.
    pub fn is_tainted(&self) -> bool {
        self.tainted
    }

    /// The form to store, which [`Provider::upgrade`](super::Provider::upgrade) reads back in this
    /// or a later version of the provider.
    pub fn to_stored(&self) -> StoredObject {
        let Self {
            r#type,
            attributes,
            schema_version,
            private,
            identity,
            identity_version,
            tainted,
        } = self.clone();
        StoredObject {
            r#type,
            schema_version,
            attributes: attributes.to_state(),
            tainted,
            private,
            identity,
            identity_version,
        }
    }
}

impl StoredObject {
    /// Makes a stored object when only its attributes were kept. Version 0 makes the provider run
    /// all of its upgraders, which may change values.
    pub fn new(r#type: &str, schema_version: i64, attributes: Json) -> Self {
        Self {
            r#type: r#type.to_owned(),
            schema_version,
            attributes,
            tainted: false,
            private: Private::default(),
            identity: Private::default(),
            identity_version: None,
        }
    }
}

impl std::fmt::Debug for StoredObject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StoredObject")
            .field("type", &self.r#type)
            .finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Private {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl Serialize for Private {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        STANDARD.encode(&self.0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Private {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        STANDARD
            .decode(String::deserialize(deserializer)?)
            .map(Self)
            .map_err(serde::de::Error::custom)
    }
}
