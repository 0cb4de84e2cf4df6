//! `builtin:check`: runs a program, and makes a finding of any exit code but 0.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use tfbox_sdk::{Context, Finding, Plan, Result, Review, log, process};

/// The step's `config` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    command: Vec<String>,
    stdin: Option<Stdin>,
    #[serde(default)]
    severity: Severity,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stdin {
    Plan,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    #[default]
    Deny,
    Warn,
}

/// What a plan says of itself.
#[derive(Deserialize)]
struct Contents {
    plan_values: bool,
    #[serde(default)]
    sections: Vec<String>,
}

/// The step.
pub struct Step;

impl Review for Step {
    type Config = Config;

    fn run(config: Config, _: &Context, plan: Plan<'_>) -> Result<Vec<Finding>> {
        let program = config.command.first().ok_or("`command` is empty")?;
        let contents: Contents = serde_json::from_str(plan.json())?;
        let stdin = match config.stdin {
            Some(Stdin::Plan) if contents.plan_values => with_sections(plan, &contents.sections)?,
            Some(Stdin::Plan) => plan.json().into(),
            None => Vec::new(),
        };

        let finished = process::run(&config.command, &stdin)?;
        if finished.status != 0 {
            let message = finished.describe(program);
            return Ok(vec![match config.severity {
                Severity::Deny => Finding::deny(message),
                Severity::Warn => Finding::warn(message),
            }]);
        }

        log::debug(&finished.describe(program));
        let is_blind = config.stdin.is_some() && !contents.plan_values;
        let remark = is_blind.then(|| {
            Finding::note(format!(
                "`{program}` was given the plan without its values; to judge those, add `plan_values = true` under `allow`"
            ))
        });
        Ok(remark.into_iter().collect())
    }
}

tfbox_sdk::export!(Step: Review);

/// The plan with its large sections in place, where programs that read the CLI's JSON look for them.
fn with_sections(plan: Plan<'_>, names: &[String]) -> Result<Vec<u8>> {
    let sections = names
        .iter()
        .map(|name| Ok(RawValue::from_string(plan.section(name)?)?));
    let sections = sections.collect::<Result<Vec<_>>>()?;

    let mut members: BTreeMap<&str, &RawValue> = serde_json::from_str(plan.json())?;
    members.remove("sections");
    members.extend(
        names
            .iter()
            .map(String::as_str)
            .zip(sections.iter().map(|section| &**section)),
    );
    Ok(serde_json::to_vec(&members)?)
}
