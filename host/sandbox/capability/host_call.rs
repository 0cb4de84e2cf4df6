//! The one route of a step's call to the host: permit, audit, replay or perform, and record.

use crate::sandbox::exchange::{CallFormat, Parts, Reply, Request};
use crate::sandbox::grants::Refusal;
use crate::sandbox::limits::Exceeded;
use crate::sandbox::state::CallState;
use crate::sandbox::wit::types::Failure;

/// One function of a capability, with the arguments that a step has given it.
pub(super) trait HostCall: Send + Sync {
    /// How a recording writes the call.
    const FORMAT: &'static CallFormat;

    /// Whether performing it changes anything outside the step. Such a call is audited before it is
    /// performed, since the step may be cancelled meanwhile. Any other is audited by its outcome.
    const HAS_EFFECTS: bool;

    /// What [`permit`](Self::permit) has allowed. Only that can be performed.
    type Permit: Send;

    /// The arguments, under the keys of [`CallFormat::request`].
    fn arguments(&self) -> Parts;

    /// Checks all that can be known without touching the outside world. It also holds in a replay.
    fn permit(&self, state: &CallState) -> Result<Self::Permit, Refusal>;

    /// The grant's key under `allow`, and what the call uses it for. `permit` is `None` for a refused call.
    fn audited_as(&self, permit: Option<&Self::Permit>) -> (&'static str, String);

    /// Does the work, and returns the answer under the keys of [`CallFormat::answer`].
    async fn perform(
        &self,
        permit: Self::Permit,
        state: &mut CallState,
    ) -> Result<Parts, CallError>;
}

/// Why a permitted call has no answer.
pub(super) enum CallError {
    /// It turned out not to be allowed, as when a granted path leads elsewhere. The user is told.
    Refused(Refusal),
    /// It went wrong in a way that the step can handle.
    Failed(Failure),
    /// It ends the step, as passing one of its limits does.
    Trap(wasmtime::Error),
}

impl From<Refusal> for CallError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Exceeded> for CallError {
    fn from(limit: Exceeded) -> Self {
        Self::Trap(limit.into())
    }
}

/// Answers a step's call. The outer error ends the step, and the step is given the inner one.
pub(super) async fn answer<C: HostCall>(state: &mut CallState, call: C) -> wasmtime::Result<Reply> {
    let request = Request {
        format: C::FORMAT,
        arguments: call.arguments(),
    };
    let permit = call.permit(state);

    let (grant, target) = call.audited_as(permit.as_ref().ok());
    let audit = |state: &CallState, allowed| {
        state.audit(grant, &target, allowed);
        state.step.audit.check_size()
    };

    let reply = match permit {
        Err(refusal) => {
            audit(state, false)?;
            Err(state.refuse(refusal))
        }
        Ok(permit) => {
            if C::HAS_EFFECTS {
                audit(state, true)?;
            }
            let outcome = replay_or_perform(state, &call, permit, &request).await;
            let is_refused = matches!(outcome, Ok(Err(Failure::Denied(_))));
            if is_refused || !C::HAS_EFFECTS {
                audit(state, !is_refused)?;
            }
            outcome?
        }
    };

    if let Some(tape) = &mut state.tape {
        tape.record(request, &reply);
    }
    Ok(reply)
}

async fn replay_or_perform<C: HostCall>(
    state: &mut CallState,
    call: &C,
    permit: C::Permit,
    request: &Request,
) -> wasmtime::Result<Reply> {
    if let Some(tape) = &mut state.tape
        && let Some(reply) = tape.replay(request)?
    {
        if let Err(Failure::Denied(message)) = &reply {
            state.refuse(Refusal {
                message: message.clone(),
                help: None,
            });
        }
        return Ok(reply);
    }

    match call.perform(permit, state).await {
        Ok(answer) => Ok(Ok(answer)),
        Err(CallError::Refused(refusal)) => Ok(Err(state.refuse(refusal))),
        Err(CallError::Failed(failure)) => Ok(Err(failure)),
        Err(CallError::Trap(trap)) => Err(trap),
    }
}
