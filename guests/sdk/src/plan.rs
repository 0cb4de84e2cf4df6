//! The masked plan that a review step is given.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Result, Value};

/// What stands in place of a value that the host hides.
pub const MASK: &str = "(sensitive)";

/// A plan, as JSON with Terraform's field names. It is read only on request.
#[derive(Debug, Clone, Copy)]
pub struct Plan<'a>(&'a str);

impl<'a> Plan<'a> {
    /// For tests of a step's logic.
    pub fn new(json: &'a str) -> Self {
        Self(json)
    }

    /// The text, exactly as the host sent it.
    pub fn json(&self) -> &'a str {
        self.0
    }

    /// The parts that most reviews need.
    pub fn read(&self) -> Result<Changes<'a>> {
        Ok(serde_json::from_str(self.0)?)
    }
}

/// What a plan does.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Changes<'a> {
    /// Whether the step has the grant of that name, without which it sees no values.
    pub plan_values: bool,
    /// Every resource, also those that do not change.
    #[serde(borrow)]
    pub resource_changes: Vec<Resource<'a>>,
    /// What changed outside Terraform.
    pub resource_drift: Vec<Resource<'a>>,
    /// Providers' actions that an apply would run.
    pub action_invocations: Vec<Invocation>,
}

/// One resource instance.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Resource<'a> {
    /// Such as `module.app.aws_instance.web["a"]`. A secret in a key is masked.
    #[serde(borrow)]
    pub address: Cow<'a, str>,
    /// Its address in the state, if it moves.
    pub previous_address: Option<String>,
    /// Such as `aws_instance`.
    #[serde(borrow)]
    pub r#type: Cow<'a, str>,
    /// Such as `registry.terraform.io/hashicorp/aws`.
    #[serde(borrow)]
    pub provider_name: Cow<'a, str>,
    /// `create`, `update`, `replace`, `delete`, `read`, `import`, `move`, `forget` or `no-op`.
    pub action: &'a str,
    /// The details.
    pub change: Change<'a>,
}

/// What happens to a [`Resource`].
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Change<'a> {
    /// The CLI's own list, such as `["delete", "create"]`.
    #[serde(borrow)]
    pub actions: Vec<&'a str>,
    /// The names of the attributes that change.
    pub changed: Vec<String>,
    importing: Option<&'a RawValue>,
    before: Option<&'a RawValue>,
    after: Option<&'a RawValue>,
    after_unknown: Option<&'a RawValue>,
}

/// A provider's action.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Invocation {
    /// Such as `action.aws_lambda_invoke.warm`.
    pub address: String,
    /// Such as `aws_lambda_invoke`.
    pub r#type: String,
    /// As for a resource.
    pub provider_name: String,
}

impl Change<'_> {
    /// Whether the resource is imported, whatever else happens to it.
    pub fn is_importing(&self) -> bool {
        self.importing.is_some()
    }

    /// The attributes now. Null without `plan_values`.
    pub fn before(&self) -> Result<Value> {
        parse(self.before)
    }

    /// The attributes after the apply, less the unknown ones. Null without `plan_values`.
    pub fn after(&self) -> Result<Value> {
        parse(self.after)
    }

    /// The same shape, with `true` for what is known only after the apply.
    pub fn after_unknown(&self) -> Result<Value> {
        parse(self.after_unknown)
    }
}

fn parse(raw: Option<&RawValue>) -> Result<Value> {
    Ok(serde_json::from_str(raw.map_or("null", RawValue::get))?)
}
