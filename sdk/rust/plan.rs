//! The masked plan that a review step is given.

use std::borrow::Cow;
use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Result, Value, inputs};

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
    /// If it is forgotten, the address that takes over its object.
    pub next_address: Option<String>,
    /// Such as `aws_instance`.
    #[serde(borrow)]
    pub r#type: Cow<'a, str>,
    /// Such as `registry.terraform.io/hashicorp/aws`.
    #[serde(borrow)]
    pub provider_name: Cow<'a, str>,
    /// What happens to it, in a word.
    pub action: Action,
    /// The details.
    pub change: Change<'a>,
}

/// What a plan does to a [`Resource`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Action {
    /// It is made.
    Create,
    /// It is changed in place.
    Update,
    /// It is deleted and made again, in either order.
    Replace,
    /// It is deleted.
    Delete,
    /// A data source is read during the apply.
    Read,
    /// It only enters the state.
    Import,
    /// Only its address changes.
    Move,
    /// It only leaves the state.
    Forget,
    /// Nothing.
    NoOp,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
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

    /// Whether the resource is deleted, also as part of a replacement.
    pub fn deletes(&self) -> bool {
        self.actions.contains(&"delete")
    }

    /// The attributes now, as a [`Value`] or a type of your own. Null without `plan_values`.
    pub fn before<T: DeserializeOwned>(&self) -> Result<T> {
        parse("before", self.before)
    }

    /// The attributes after the apply, less the unknown ones. Null without `plan_values`.
    pub fn after<T: DeserializeOwned>(&self) -> Result<T> {
        parse("after", self.after)
    }

    /// The same shape, with `true` for what is known only after the apply.
    pub fn after_unknown(&self) -> Result<Value> {
        parse("after_unknown", self.after_unknown)
    }
}

fn parse<T: DeserializeOwned>(name: &str, raw: Option<&RawValue>) -> Result<T> {
    let json = raw.map_or("null", RawValue::get);
    Ok(inputs::typed(
        name,
        &mut serde_json::Deserializer::from_str(json),
    )?)
}
