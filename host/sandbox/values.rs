//! The values that pass between a run and a step.

use std::sync::Arc;

use crate::Json;

/// A variable, setting or output that a step is about to be told of.
#[derive(Clone, Copy)]
pub(crate) struct Offered<'a> {
    pub name: &'a str,
    pub value: &'a Json,
    pub sensitive: bool,
}

/// A variable, setting or output that a step has set, with its placeholders filled in.
pub(crate) struct Assigned {
    pub name: String,
    pub value: Json,
    pub has_placeholder: bool,
}

pub(crate) struct BackendChoice {
    pub r#type: String,
    pub settings: Vec<Assigned>,
}

pub(crate) struct OutputChanges {
    pub set: Vec<Assigned>,
    pub remove: Vec<String>,
}

/// Returns a large part of the plan under review by its name, masked, or `None` if it has none.
pub(crate) type Sections = Arc<dyn Fn(&str) -> Option<Json> + Send + Sync>;
