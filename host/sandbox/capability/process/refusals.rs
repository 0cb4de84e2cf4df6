//! Why a granted program is not run.

use crate::sandbox::Refusal;

const TRUST: &str =
    "if you trust it with all that you can reach, move it from `exec` to `exec_unconfined`";

pub(super) fn unconfinable(program: &str, reason: &str) -> Refusal {
    Refusal {
        message: format!("may not run `{program}`, which cannot be confined: {reason}"),
        help: Some(TRUST.to_owned()),
    }
}

/// Refuses a program that would lack something that it needs.
#[cfg(linux)]
pub(super) fn cannot_start(program: &str, reason: &str) -> Refusal {
    let remedy = "install it, with all that it needs, in a directory of its own, and put that first on `PATH`";
    Refusal {
        message: format!("may not run `{program}`, which cannot start confined: {reason}"),
        help: Some(format!("{remedy}; or, {TRUST}")),
    }
}
