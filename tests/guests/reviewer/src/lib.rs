//! A review step that runs the probe's script in `review`, and then returns `findings`.
//!
//! With `dump`, it logs the plan that it was given in hexadecimal, which no redaction can alter.
//! Each of `sections` that it asks for is added to that plan.

#[path = "../../probe/src/actions.rs"]
mod actions;

use serde::Deserialize;
use tfbox_sdk::{Context, Finding, Plan, Result, Review, Severity, Value, Values, log};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    review: Vec<Value>,
    /// Each is a severity, a message and an address.
    findings: Vec<(String, String, String)>,
    dump: bool,
    sections: Vec<String>,
}

pub struct Reviewer;

impl Review for Reviewer {
    type Config = Config;

    fn run(config: Config, context: &Context, plan: Plan<'_>) -> Result<Vec<Finding>> {
        let mut seen = plan.json().to_owned();
        for name in &config.sections {
            seen.insert_str(1, &format!("\"{name}\":{},", plan.section(name)?));
        }
        if config.dump {
            let digits = seen.bytes().map(|byte| format!("{byte:02x}"));
            log::info(&digits.collect::<String>());
        }
        actions::Script::run(config.review, context, Values::new())?;
        let finding = |(severity, message, address): (String, String, String)| Finding {
            severity: match &*severity {
                "deny" => Severity::Deny,
                "warn" => Severity::Warn,
                _ => Severity::Note,
            },
            message,
            address: Some(address).filter(|it| !it.is_empty()),
        };
        Ok(config.findings.into_iter().map(finding).collect())
    }
}

tfbox_sdk::export!(Reviewer: Review);
