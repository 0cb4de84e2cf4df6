use serde::Deserialize;
use tfbox_sdk::{Context, Inputs, Result, Values, Vars, json, values};

#[derive(Deserialize)]
struct Config {
    prefix: Option<String>,
}

struct Step;

impl Vars for Step {
    type Config = Config;

    fn run(config: Config, context: &Context, _variables: &Inputs) -> Result<Values> {
        let prefix = config.prefix.as_deref().unwrap_or("app");
        let name = format!("{prefix}-{}-{}", context.stack, context.workspace);
        values(json!({ "name": name }))
    }
}

tfbox_sdk::export!(Step: Vars);
