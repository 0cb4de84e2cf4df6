//! Starts a provider's program, and gets its schemas from the cache or from the provider.

use std::path::Path;

use prost::Message;

use super::protocol::Description;
use super::{Call, Plugin, Process, schemas, wire};
use crate::plugin::{self, handshake};
use crate::provider::{Block, Launch, failed};
use crate::report::Result;

impl Plugin {
    /// `cached` is what the provider has said before.
    pub async fn start(
        launch: &Launch,
        program: &Path,
        cached: Option<plugin::Description>,
    ) -> Result<Self> {
        let mut plugin = Self::using(Process::start(launch, program).await?, launch).await?;

        let cached = cached.filter(|cached| !cached.must_be_asked());
        let identities = cached.as_ref().map(|cached| cached.identities.clone());
        let mut reply = match cached.and_then(|cached| wire::Schemas::decode(cached.schemas).ok()) {
            Some(reply) => reply,
            None => {
                plugin
                    .ask(handshake::GET_SCHEMAS, &wire::Empty {}, None)
                    .await?
            }
        };
        let call = Call {
            plugin: &plugin,
            block: &Block::default(),
            values: Vec::new(),
            given: &launch.reporter.secrets,
        };
        call.diagnose(std::mem::take(&mut reply.diagnostics))?;

        let identities = match identities {
            Some(cached) => wire::IdentitySchemas::decode(cached).ok(),
            // An older provider does not know the call.
            None => plugin
                .ask(handshake::GET_IDENTITIES, &wire::Empty {}, None)
                .await
                .ok(),
        };
        let identities = identities.unwrap_or_default().by_type.into_iter();

        let has_meta = reply.provider_meta.is_some();
        let plans_deletes = reply
            .capabilities
            .as_ref()
            .is_some_and(|capabilities| capabilities.plan_destroy);
        let schemas = schemas::read(plugin.process().protocol, reply)
            .ok_or_else(|| failed("the provider's schema is malformed"))?;
        plugin.set_description(Description {
            schemas,
            identity_versions: identities
                .map(|(name, schema)| (name, schema.version))
                .collect(),
            has_meta,
            plans_deletes,
        });
        Ok(plugin)
    }
}
