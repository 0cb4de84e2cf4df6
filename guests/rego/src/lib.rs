//! `builtin:rego`: conftest-style policies. What could make one pass by accident is an error.

mod builtins;
mod extension;
mod failure;
mod lower;
mod policies;
#[path = "../../../host/literal/source.rs"]
mod source;
mod syntax;
mod verdicts;
mod withheld;

use std::collections::HashMap;

use failure::Failure;
use lower::Definitions;
use serde::Deserialize;
use tfbox_sdk::{Context, Finding, Plan, Result, Review, Values, fs, log};
use withheld::StandIns;

/// The step's `config` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// Files, and directories of them.
    policy: Vec<String>,
    /// The packages whose rules count; by default all.
    namespaces: Option<Vec<String>>,
    /// JSON and YAML files for `data`.
    #[serde(default)]
    data_files: Vec<String>,
    #[serde(default)]
    data: Values,
}

/// The step.
pub struct Step;

impl Review for Step {
    type Config = Config;

    fn run(config: Config, _: &Context, plan: Plan<'_>) -> Result<Vec<Finding>> {
        let policies = policies::load(&config.policy)?;
        let rules = verdicts::rules(&policies, config.namespaces.as_deref())?;

        let (mut stand_ins, input) = StandIns::add_to_plan(plan.json())?;
        let definitions = Definitions::from_policies(&policies);
        let mut lowered = HashMap::new();
        for policy in &policies {
            lowered.insert(
                &*policy.path,
                lower::lower(policy, &definitions, &mut stand_ins)?,
            );
        }
        let explain = |error| {
            Failure::parse(&error).describe(|file, line| {
                lowered
                    .get(file)
                    .map_or(line, |text| lower::source_line(text, line))
            })
        };

        let mut engine = policies::new_engine();
        builtins::add(&mut engine)?;
        engine.set_input(input);
        for policy in &policies {
            engine
                .add_policy(policy.path.clone(), lowered[&*policy.path].clone())
                .map_err(explain)?;
        }
        add_data(&mut engine, &config)?;

        engine.set_gather_prints(true);
        let findings = verdicts::evaluate(&mut engine, &rules, &explain);
        for line in engine.take_prints()? {
            log::info(&line);
        }
        findings
    }
}

tfbox_sdk::export!(Step: Review);

/// Fills the policies' `data` from the config's `data_files`, and then from its `data`.
fn add_data(engine: &mut regorus::Engine, config: &Config) -> Result<()> {
    for path in &config.data_files {
        let text = source::decode(path, &fs::read(path)?)?;
        let is_json = path.to_ascii_lowercase().ends_with(".json");
        let data = if is_json {
            regorus::Value::from_json_str(&text)
        } else {
            regorus::Value::from_yaml_str(&text)
        };
        data.and_then(|data| engine.add_data(data))
            .map_err(|error| format!("{path}: {error}"))?;
    }
    engine.add_data_json(&tfbox_sdk::json!(config.data).to_string())?;
    Ok(())
}
