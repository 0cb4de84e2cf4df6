//! The masked plan that a review step is given.

use std::borrow::Cow;
use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::capabilities::sections;
use crate::{Result, inputs};

/// What stands in place of a value that the host hides.
pub const MASK: &str = "(sensitive)";

/// A plan, as JSON with Terraform's field names. It is read only on request.
#[derive(Debug, Clone, Copy)]
pub struct Plan<'a>(&'a str);

impl<'a> Plan<'a> {
    /// Makes a plan from its JSON, for tests of a step's logic.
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

    /// Asks the host for `variables`, `planned_values` or `configuration`, as masked JSON text.
    /// It needs the grant `plan_values`.
    pub fn section(&self, name: &str) -> Result<String> {
        Ok(sections::read(name)?)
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
    /// The data sources that were read while planning, without their values.
    #[serde(default)]
    pub data_sources: Vec<Resource<'a>>,
    /// Providers' actions that an apply would run.
    pub action_invocations: Vec<Invocation>,
}

/// One resource instance.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Resource<'a> {
    /// The address, such as `module.app.aws_instance.web["a"]`. A secret in a key is masked.
    #[serde(borrow)]
    pub address: Cow<'a, str>,
    /// The resource's address in the state, if it moves.
    pub previous_address: Option<String>,
    /// If the resource is forgotten, the address that takes over its object.
    pub next_address: Option<String>,
    /// The resource's type, such as `aws_instance`.
    #[serde(borrow)]
    pub r#type: Cow<'a, str>,
    /// The provider's source address, such as `registry.terraform.io/hashicorp/aws`.
    #[serde(borrow)]
    pub provider_name: Cow<'a, str>,
    /// What happens to the resource, in a word.
    pub action: Action,
    /// The types of the resource's provisioners, such as `local-exec`.
    #[serde(default)]
    pub provisioners: Vec<String>,
    /// The details of what happens to the resource.
    pub change: Change<'a>,
}

/// What a plan does to a [`Resource`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Action {
    /// The resource is made.
    Create,
    /// The resource is changed in place.
    Update,
    /// The resource is deleted and made again, in either order.
    Replace,
    /// The resource is deleted.
    Delete,
    /// A data source is read: during the apply, or among [`Changes::data_sources`], already.
    Read,
    /// The resource only enters the state.
    Import,
    /// Only the resource's address changes.
    Move,
    /// The resource only leaves the state.
    Forget,
    /// Nothing happens to the resource.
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
    /// The action's address, such as `action.aws_lambda_invoke.warm`.
    pub address: String,
    /// The action's type, such as `aws_lambda_invoke`.
    pub r#type: String,
    /// The provider's source address, as for a [`Resource`].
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

    /// The shape of [`Self::after`], with `true` for what is known only after the apply.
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
