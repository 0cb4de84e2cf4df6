//! The calls that make the working directory ready for plans: `init`, the workspace and the lock.

use super::runner::{Runner, Session};
use super::status::{Reply, within};
use super::{version, wire};
use crate::{BackendChange, RunOptions};

impl Runner {
    pub async fn init(&mut self, request: wire::Init) -> Reply<wire::Text> {
        let mut session = self.session(&request.instance)?;
        if !request.terraform.is_empty() {
            return Err(version::unserved("controller 0.12"));
        }

        // A forced copy would put a state file in the source over the real state, which no review
        // sees.
        let copies = request.force_copy && !session.policy.binds_module();
        let backend_change = if copies {
            BackendChange::ForceCopy
        } else {
            BackendChange::Refuse
        };

        session.instance.init = Some(RunOptions {
            upgrade: request.upgrade,
            backend_change,
            ..RunOptions::default()
        });
        session.start().await.map(|()| wire::Text::ok())
    }

    pub async fn select_workspace(&mut self, request: wire::Text) -> Reply<wire::Text> {
        let Session { instance, .. } = self.session(&request.text)?;
        let name = instance.resource.workspace().to_owned();
        if name != "default" {
            let selected = instance.initialised()?.select_workspace(&name).await;
            selected.map_err(|error| {
                within(&format!("failed to select workspace {name}"), &error.into())
            })?;
            instance.has_workspace = true;
        }
        Ok(wire::Text::ok())
    }

    pub async fn force_unlock(
        &mut self,
        wire::Text { text: id }: wire::Text,
    ) -> Reply<wire::Flagged> {
        self.current()?.instance.run()?.force_unlock(&id).await?;
        Ok(wire::Flagged::new(
            format!("Successfully unlocked state with lock identifier: {id}"),
            true,
        ))
    }
}
