use serde::Deserialize;
use tfbox_sdk::{Context, Files, Inputs, Result, fs};

#[derive(Deserialize)]
struct Config {
    path: Option<String>,
}

struct Step;

impl Files for Step {
    type Config = Config;

    fn run(config: Config, context: &Context, variables: &Inputs) -> Result<()> {
        let mut text = format!("Variables of {}:\n", context.stack);
        text.extend(variables.iter().map(|(name, _)| format!("- {name}\n")));
        let path = config.path.as_deref().unwrap_or("out/variables.txt");
        Ok(fs::write(path, text)?)
    }
}

tfbox_sdk::export!(Step: Files);
