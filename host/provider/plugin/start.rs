//! Starts a provider's program and asks it for its schemas.

use std::path::Path;

use super::protocol::Description;
use super::{Call, Plugin, Process, schemas, wire};
use crate::provider::{Block, Launch, failed};
use crate::report::Result;

impl Plugin {
    pub async fn start(launch: &Launch, program: &Path) -> Result<Self> {
        let mut plugin = Self::using(Process::start(launch, program).await?, launch).await?;

        let mut reply: wire::Schemas = plugin
            .ask(["GetSchema", "GetProviderSchema"], &wire::Empty {}, None)
            .await?;
        let call = Call {
            plugin: &plugin,
            block: &Block::default(),
            values: Vec::new(),
            given: &launch.reporter.secrets,
        };
        call.diagnose(std::mem::take(&mut reply.diagnostics))?;

        let has_meta = reply.provider_meta.is_some();
        let plans_deletes = reply
            .capabilities
            .as_ref()
            .is_some_and(|capabilities| capabilities.plan_destroy);
        let schemas = schemas::read(plugin.process().protocol, reply)
            .ok_or_else(|| failed("the provider's schema is malformed"))?;
        plugin.set_description(Description {
            schemas,
            has_meta,
            plans_deletes,
        });
        Ok(plugin)
    }
}
