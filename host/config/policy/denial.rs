//! The errors with which a policy refuses.

use std::fmt;

use crate::value::json;
use crate::{Error, ErrorKind};

/// `what` completes "does not allow ...", and `line` would allow it in the policy's `table`.
pub(super) fn refusal(what: impl fmt::Display, table: &str, line: impl fmt::Display) -> Error {
    policy_denied(what).with_help(format!(
        "to allow it, add `{line}` under `[{table}]` in the policy"
    ))
}

/// A denial that names no line to add to the policy. `what` completes "does not allow ...".
pub(crate) fn policy_denied(what: impl fmt::Display) -> Error {
    Error::new(
        ErrorKind::Policy,
        format!("the policy does not allow {what}"),
    )
}

/// The policy's line `key = ["item"]`.
pub(super) fn listing(key: &str, item: &str) -> String {
    format!("{key} = [{}]", json::quote(item))
}
