//! `builtin:rego`: conftest-style policies. What could make one pass by accident is an error.

mod functions;
mod policies;
#[path = "../../../host/literal/source.rs"]
mod source;
mod syntax;
mod verdicts;
mod withheld;

use serde::Deserialize;
use tfbox_sdk::{Context, Finding, Plan, Result, Review, Values, fs, log};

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
        functions::check(&policies)?;
        let rules = verdicts::rules(&policies, config.namespaces.as_deref())?;
        let mut engine = withheld::watching_engine(&policies, plan.json())?;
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
        engine.set_gather_prints(true);
        let findings = verdicts::evaluate(&mut engine, &rules);
        engine.take_prints()?.iter().for_each(|line| log::info(line));
        findings
    }
}

tfbox_sdk::export!(Step: Review);
