//! The type aliases that the whole SDK uses.

use serde_json::Value;

/// Values by name. Numbers keep every digit.
pub type Values = std::collections::BTreeMap<String, Value>;

/// Any error fails the step, and its text is shown to the user.
pub type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;
