//! Each call of the protocol, in tfbox's own types. Every value has been converted to its schema's.

use std::time::Duration;

use prost::Message;

use super::diagnostics::{Call, path};
use super::{msgpack, wire};
use crate::plugin::Protocol;
use crate::plugin::handshake::Method;
use crate::provider::checks::check_kept;
use crate::provider::{Applied, Object, Planned, Private, StoredObject, Type, Value, failed};
use crate::report::Result;
use crate::{Error, Json};

/// Some providers refuse what they take for an older Terraform.
const TERRAFORM_VERSION: &str = "1.11.0";

impl Call<'_> {
    /// Returns the configuration with the provider's defaults.
    pub async fn validate_config(&self, config: &Value) -> Result<Value> {
        let r#type = &self.block.r#type();
        let request = wire::ValidateConfig {
            config: pack(config, r#type),
        };

        let reply: wire::ValidatedConfig = self
            .ask(
                ["PrepareProviderConfig", "ValidateProviderConfig"],
                &request,
                None,
            )
            .await?;
        self.diagnose(reply.diagnostics)?;

        let prepared = match self.plugin.process().protocol {
            Protocol::Five => unpack(reply.prepared, r#type)?,
            Protocol::Six => Value::Null,
        };
        Ok(if prepared.is_null() {
            config.clone()
        } else {
            prepared
        })
    }

    pub async fn configure(&self, config: &Value) -> Result<()> {
        let config = pack(config, &self.block.r#type());
        let request = wire::Configure {
            terraform_version: TERRAFORM_VERSION.to_owned(),
            config,
            capabilities: capabilities(),
        };
        let reply: wire::Diagnosed = self
            .ask(["Configure", "ConfigureProvider"], &request, None)
            .await?;
        self.diagnose(reply.diagnostics)
    }

    pub async fn validate(&self, name: &str, config: &Value, is_data: bool) -> Result<()> {
        let r#type = &self.block.r#type();
        let method = if is_data {
            ["ValidateDataSourceConfig", "ValidateDataResourceConfig"]
        } else {
            ["ValidateResourceTypeConfig", "ValidateResourceConfig"]
        };
        let request = wire::Validate {
            r#type: name.to_owned(),
            config: pack(config, r#type),
            capabilities: capabilities().filter(|_| !is_data),
        };
        let reply: wire::Diagnosed = self.ask(method, &request, None).await?;
        self.diagnose(reply.diagnostics)
    }

    pub async fn upgrade(&self, stored: &StoredObject) -> Result<Value> {
        let r#type = &self.block.r#type();
        let state = Some(wire::RawState {
            json: stored.attributes.as_str().into(),
        });
        let request = wire::Upgrade {
            r#type: stored.r#type.clone(),
            version: stored.schema_version,
            state,
        };
        let reply: wire::Stated = self
            .ask(["UpgradeResourceState"; 2], &request, None)
            .await?;
        self.diagnose(reply.diagnostics)
            .and_then(|()| unpack(reply.state, r#type))
    }

    /// Brings the stored identity from `version` of its schema into the present one.
    pub async fn upgrade_identity(&self, stored: &StoredObject, version: i64) -> Result<Private> {
        let json = msgpack::identity_as_json(&stored.identity.0)?;
        let request = wire::Upgrade {
            r#type: stored.r#type.clone(),
            version,
            state: Some(wire::RawState {
                json: json.as_str().into(),
            }),
        };
        let reply: wire::UpgradedIdentity = self
            .ask(["UpgradeResourceIdentity"; 2], &request, None)
            .await?;
        self.diagnose(reply.diagnostics)?;
        Ok(identity_from_reply(reply.identity))
    }

    pub async fn read(&self, object: &Object, limit: Option<Duration>) -> Result<Object> {
        let r#type = &self.block.r#type();
        let request = wire::Read {
            r#type: object.r#type.clone(),
            state: pack(&object.attributes, r#type),
            private: object.private.0.clone(),
            meta: self.meta(),
            capabilities: capabilities(),
            identity: identity(object),
        };

        let reply: wire::WasRead = self.ask(["ReadResource"; 2], &request, limit).await?;
        self.diagnose(reply.diagnostics)?;
        object_from_reply(object, reply.state, r#type, reply.private, reply.identity)
    }

    /// `prior` has null attributes for a new object.
    pub async fn plan(
        &self,
        prior: &Object,
        [proposed, config]: [&Value; 2],
        limit: Option<Duration>,
    ) -> Result<Planned> {
        let r#type = &self.block.r#type();
        let request = wire::Plan {
            r#type: prior.r#type.clone(),
            prior: pack(&prior.attributes, r#type),
            proposed: pack(proposed, r#type),
            config: pack(config, r#type),
            private: prior.private.0.clone(),
            meta: self.meta(),
            capabilities: capabilities(),
            identity: identity(prior),
        };

        let reply: wire::Planned = self.ask(["PlanResourceChange"; 2], &request, limit).await?;
        self.diagnose(reply.diagnostics)?;
        Ok(Planned {
            object: object_from_reply(prior, reply.state, r#type, reply.private, reply.identity)?,
            requires_replace: reply.requires_replace.into_iter().map(path).collect(),
            is_legacy: reply.is_legacy,
        })
    }

    /// Applies a planned change. If the result has no `object`, the provider has not said what
    /// exists.
    pub async fn apply(
        &self,
        prior: &Value,
        planned: &Object,
        config: &Value,
        limit: Option<Duration>,
    ) -> Applied {
        let r#type = &self.block.r#type();
        let request = wire::Apply {
            r#type: planned.r#type.clone(),
            prior: pack(prior, r#type),
            planned: pack(&planned.attributes, r#type),
            config: pack(config, r#type),
            private: planned.private.0.clone(),
            meta: self.meta(),
            identity: identity(planned),
        };
        let (reply, stopped) = self
            .plugin
            .change::<wire::Applied>(["ApplyResourceChange"; 2], &request, limit)
            .await;

        let Applied { object, error } = match reply {
            Ok(reply) => self.read_applied(planned, r#type, reply),
            Err(error) => Applied {
                object: None,
                error: self.clean::<()>(Err(error)).err(),
            },
        };

        // A call that was stopped but finished all the same has not failed.
        let error = error.map(|error| match stopped {
            Some(cause) => cause
                .clone()
                .reword(cause.kind().clone(), |cause| format!("{cause}: {error}"))
                .leaving_doubt(),
            None => error,
        });
        Applied { object, error }
    }

    /// Reads the reply to an apply. The provider's own errors come before any that tfbox finds.
    fn read_applied(&self, planned: &Object, r#type: &Type, reply: wire::Applied) -> Applied {
        let object = object_from_reply(planned, reply.state, r#type, reply.private, reply.identity);

        // The diagnostics may quote secrets of the new object.
        let mut call = self.clone();
        if let Ok(object) = &object {
            call.values.push(&object.attributes);
        }
        let mut error = call.diagnose(reply.diagnostics).err();

        match object {
            Ok(object) => {
                if !reply.is_legacy
                    && let Err(problem) =
                        check_kept(r#type, &planned.attributes, &object.attributes)
                {
                    let bug = format!("the provider has a bug: {}", Error::from(problem));
                    error = error.or(Some(failed(bug)));
                }
                Applied {
                    object: Some(object),
                    error,
                }
            }
            Err(unreadable) => Applied {
                object: None,
                error: Some(error.unwrap_or(unreadable).leaving_doubt()),
            },
        }
    }

    /// Finds the objects that `id` names. `blank` gives their type and its schema's version.
    pub async fn import(
        &self,
        blank: &Object,
        id: &str,
        limit: Option<Duration>,
    ) -> Result<Vec<Object>> {
        let r#type = &self.block.r#type();
        let request = wire::Import {
            r#type: blank.r#type.clone(),
            id: id.to_owned(),
            capabilities: capabilities(),
        };

        let reply: wire::Imported = self
            .ask(["ImportResourceState"; 2], &request, limit)
            .await?;
        self.diagnose(reply.diagnostics)?;

        let wanted = reply
            .objects
            .into_iter()
            .filter(|object| object.r#type == blank.r#type);
        wanted
            .map(|object| {
                object_from_reply(blank, object.state, r#type, object.private, object.identity)
            })
            .collect()
    }

    pub async fn read_data(&self, name: &str, config: &Value) -> Result<Value> {
        let r#type = &self.block.r#type();
        let request = wire::ReadData {
            r#type: name.to_owned(),
            config: pack(config, r#type),
            meta: self.meta(),
            capabilities: capabilities(),
        };
        let reply: wire::Stated = self.ask(["ReadDataSource"; 2], &request, None).await?;
        self.diagnose(reply.diagnostics)
            .and_then(|()| unpack(reply.state, r#type))
    }

    async fn ask<R: Message + Default>(
        &self,
        method: Method,
        request: &impl Message,
        limit: Option<Duration>,
    ) -> Result<R> {
        self.clean(self.plugin.ask(method, request, limit).await)
    }

    fn meta(&self) -> Option<wire::Dynamic> {
        pack(&Value::Null, &Type::Dynamic).filter(|_| self.plugin.process().description.has_meta)
    }
}

fn capabilities() -> Option<wire::Capabilities> {
    Some(wire::Capabilities {
        write_only_allowed: true,
    })
}

fn pack(value: &Value, r#type: &Type) -> Option<wire::Dynamic> {
    Some(wire::Dynamic {
        msgpack: msgpack::encode(value, r#type),
        json: Vec::new(),
    })
}

fn unpack(packed: Option<wire::Dynamic>, r#type: &Type) -> Result<Value> {
    let value = match packed.unwrap_or_default() {
        wire::Dynamic { msgpack, .. } if !msgpack.is_empty() => {
            msgpack::decode(&msgpack, r#type).map_err(Error::from)
        }
        wire::Dynamic { json, .. } if !json.is_empty() => {
            Json::parse(&String::from_utf8_lossy(&json))
                .and_then(|json| Ok(Value::from_state(json.node(), r#type)?))
        }
        _ => Ok(Value::Null),
    };
    value.map_err(|cause| {
        failed(format!(
            "the provider's answer does not fit its schema: {cause}"
        ))
    })
}

/// The object in a reply. What a reply does not carry is taken from `asked`.
fn object_from_reply(
    asked: &Object,
    state: Option<wire::Dynamic>,
    r#type: &Type,
    private: Vec<u8>,
    identity: Option<wire::Identity>,
) -> Result<Object> {
    Ok(Object {
        r#type: asked.r#type.clone(),
        attributes: unpack(state, r#type)?,
        private: Private(private),
        identity: identity_from_reply(identity),
        schema_version: asked.schema_version,
        identity_version: asked.identity_version,
        tainted: asked.tainted,
    })
}

fn identity_from_reply(identity: Option<wire::Identity>) -> Private {
    let data = identity.and_then(|identity| identity.data);
    Private(data.unwrap_or_default().msgpack)
}

fn identity(object: &Object) -> Option<wire::Identity> {
    let msgpack = Some(object.identity.0.clone()).filter(|bytes| !bytes.is_empty())?;
    Some(wire::Identity {
        data: Some(wire::Dynamic {
            msgpack,
            json: Vec::new(),
        }),
    })
}
