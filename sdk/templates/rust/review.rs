use serde::Deserialize;
use tfbox_sdk::{Context, Finding, Plan, Result, Review};

#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    disposable: Vec<String>,
}

struct Step;

impl Review for Step {
    type Config = Config;

    fn run(config: Config, _: &Context, plan: Plan<'_>) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for resource in plan.read()?.resource_changes {
            let is_disposable = config.disposable.iter().any(|it| *it == resource.r#type);
            if resource.change.deletes() && !is_disposable {
                findings.push(Finding::deny("it would be deleted").at(&resource.address));
            }
        }
        Ok(findings)
    }
}

tfbox_sdk::export!(Step: Review);
