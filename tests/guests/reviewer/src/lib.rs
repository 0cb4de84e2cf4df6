//! A review step that denies every plan.

use tfbox_sdk::{Context, Finding, Result, Review, Severity, Value};

pub struct Reviewer;

impl Review for Reviewer {
    type Config = Value;

    fn run(_: Value, _: &Context, _: &Value) -> Result<Vec<Finding>> {
        Ok(vec![Finding { severity: Severity::Deny, message: "no".into(), address: None }])
    }
}

tfbox_sdk::export!(Reviewer: Review);
