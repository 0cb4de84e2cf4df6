//! The untyped values that the parts of a legacy plan share.

use std::collections::BTreeMap;

use crate::Json;

/// Values of any type, by name.
pub type Values = BTreeMap<String, Json>;
