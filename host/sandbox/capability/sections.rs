//! The `sections` capability: the large parts of the plan under review.

use super::host_call::{self, CallError, HostCall};
use crate::StepKind;
use crate::sandbox::Refusal;
use crate::sandbox::exchange::{CallFormat, Part, Parts, Replay, Shape};
use crate::sandbox::state::CallState;
use crate::sandbox::store_data::StoreData;
use crate::sandbox::wit::sections;
use crate::sandbox::wit::types::Failure;

pub(super) const READ: CallFormat = CallFormat {
    request: &[("see", Shape::Text)],
    answer: &[("json", Shape::Text)],
    replay: Replay::FromRecordings,
};

/// Asks for the section of this name.
struct Read(String);

impl HostCall for Read {
    const FORMAT: &'static CallFormat = &READ;
    const HAS_EFFECTS: bool = false;

    type Permit = ();

    fn arguments(&self) -> Parts {
        Parts::new([("see", Part::Text(self.0.clone()))])
    }

    fn permit(&self, state: &CallState) -> Result<(), Refusal> {
        state.check_name(&self.0)?;

        let what = format!("see the plan's `{}`", self.0);
        if state.kind != StepKind::Review {
            Err(Refusal::always(what, "only a `review` step has a plan"))
        } else if !state.step.grants.plan_values {
            Err(Refusal::unless(what, "plan_values = true"))
        } else {
            Ok(())
        }
    }

    fn audited_as(&self, _: Option<&()>) -> (&'static str, String) {
        ("plan_values", self.0.clone())
    }

    async fn perform(&self, (): (), state: &mut CallState) -> Result<Parts, CallError> {
        let name = &self.0;
        match state.sections.as_ref().and_then(|section| section(name)) {
            Some(json) => Ok(Parts::new([("json", Part::Text(json.to_string()))])),
            None => Err(CallError::Failed(Failure::NotFound(format!(
                "the plan has no section `{name}`"
            )))),
        }
    }
}

impl sections::Host for StoreData {
    async fn read(&mut self, name: String) -> wasmtime::Result<Result<String, Failure>> {
        let state = &mut *self.call.lock().await;
        let reply = host_call::answer(state, Read(name)).await?;
        Ok(reply.map(|mut answer| answer.take_text("json")))
    }
}
