//! Stands in for `confinement/` where there is no Landlock.

use super::child::Invocation;
use super::refusals::unconfinable;
use crate::sandbox::capability::host_call::CallError;
use crate::sandbox::state::CallState;
use crate::sandbox::wit::process::Finished;

const REASON: &str = "confinement needs Linux";

pub(crate) fn probe() -> Result<(), String> {
    Err(REASON.to_owned())
}

pub(super) async fn run(
    _: &mut CallState,
    invocation: Invocation<'_>,
) -> Result<Finished, CallError> {
    Err(unconfinable(invocation.name, REASON).into())
}
