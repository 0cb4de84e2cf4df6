//! The key under which another product hands a policy the plan.

use serde::Deserialize;

use crate::value::{Object, Value};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Envelope {
    /// Scalr's.
    Tfplan,
    /// HCP Terraform's.
    Plan,
    /// Spacelift's.
    Terraform,
}

impl Envelope {
    pub fn from_key(key: &Value) -> Option<Self> {
        [Self::Tfplan, Self::Plan, Self::Terraform]
            .into_iter()
            .find(|it| *key == it.name().into())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Tfplan => "tfplan",
            Self::Plan => "plan",
            Self::Terraform => "terraform",
        }
    }

    pub fn wrap(self, plan: Value) -> Value {
        Object::new(vec![(self.name().into(), plan)]).into()
    }
}
