use serde::Deserialize;
use tfbox_sdk::{Context, Inputs, OutputChanges, Outputs, Result};

#[derive(Deserialize)]
struct Config {
    name: Option<String>,
}

struct Step;

impl Outputs for Step {
    type Config = Config;

    fn run(config: Config, context: &Context, outputs: &Inputs) -> Result<OutputChanges> {
        let names: Vec<_> = outputs.iter().map(|(name, _)| name).collect();
        let summary = format!("{} has {}", context.stack, names.join(", "));
        let mut changes = OutputChanges::default();
        let name = config.name.unwrap_or("summary".into());
        changes.set.insert(name, summary.into());
        Ok(changes)
    }
}

tfbox_sdk::export!(Step: Outputs);
