//! The `secrets` capability.

use super::host_call::{self, CallError, HostCall};
use crate::Json;
use crate::sandbox::exchange::{CallFormat, Part, Parts, Replay, Shape};
use crate::sandbox::state::CallState;
use crate::sandbox::store_data::StoreData;
use crate::sandbox::wit::secrets;
use crate::sandbox::wit::types::Failure;
use crate::sandbox::{Refusal, grants};
use crate::secret::{Encoding, Held};

pub(super) const GET: CallFormat = CallFormat {
    request: &[("secret", Shape::Text)],
    answer: &[],
    replay: Replay::Never,
};

/// Asks for a placeholder. That differs from call to call, so it is kept out of the answer, in
/// [`CallState::issued`].
struct Get<'a> {
    name: &'a str,
}

impl HostCall for Get<'_> {
    const FORMAT: &'static CallFormat = &GET;
    const HAS_EFFECTS: bool = false;

    /// The secret's value.
    type Permit = Json;

    fn arguments(&self) -> Parts {
        Parts::new([("secret", Part::Text(self.name.to_owned()))])
    }

    fn permit(&self, state: &CallState) -> Result<Json, Refusal> {
        let name = self.name;
        state.check_name(name)?;

        let is_granted = state
            .step
            .grants
            .secrets
            .iter()
            .any(|granted| granted == name);
        match state.scope.secrets.get(name) {
            Some(value) if is_granted => Ok(value.clone()),
            None if is_granted => Err(Refusal::always(
                format!("use the secret `{name}`"),
                "the run has not fetched it, since that failed or since it has no `to.http`",
            )),
            _ => {
                let line = format!("secrets = {}", grants::list(&[name]));
                Err(Refusal::unless(format!("use the secret `{name}`"), &line))
            }
        }
    }

    fn audited_as(&self, _: Option<&Json>) -> (&'static str, String) {
        ("secrets", self.name.to_owned())
    }

    async fn perform(&self, value: Json, state: &mut CallState) -> Result<Parts, CallError> {
        let issue = || {
            state.placeholders.issue(Held {
                name: self.name.to_owned(),
                value,
                is_declared: true,
            })
        };
        state
            .issued
            .entry(self.name.to_owned())
            .or_insert_with(issue);
        Ok(Parts::default())
    }
}

impl secrets::Host for StoreData {
    async fn get(&mut self, name: String) -> wasmtime::Result<Result<String, Failure>> {
        let state = &mut *self.call.lock().await;
        let reply = host_call::answer(state, Get { name: &name }).await?;
        Ok(reply.map(|_| state.issued[&name].clone()))
    }

    async fn encode(
        &mut self,
        placeholder: String,
        encoding: secrets::Encoding,
    ) -> wasmtime::Result<Result<String, Failure>> {
        let state = &mut *self.call.lock().await;
        let encoding = match encoding {
            secrets::Encoding::Json => Encoding::Json,
            secrets::Encoding::Base64 => Encoding::Base64,
            secrets::Encoding::Url => Encoding::Url,
            secrets::Encoding::Shell => Encoding::Shell,
            secrets::Encoding::Dotenv => Encoding::Dotenv,
        };
        let encoded = state.placeholders.encode(&placeholder, encoding);
        Ok(encoded.ok_or_else(|| {
            Failure::Failed("only a plain placeholder from this call can be encoded".to_owned())
        }))
    }
}
