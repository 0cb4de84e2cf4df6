use serde::Deserialize;
use tfbox_sdk::http::Request;
use tfbox_sdk::{Context, Input, Inputs, OutputChanges, Outputs, Result, Values, json, secrets};

#[derive(Deserialize)]
struct Config {
    url: String,
    token: String,
    outputs: Vec<String>,
}

struct Step;

impl Outputs for Step {
    type Config = Config;

    fn run(config: Config, context: &Context, outputs: &Inputs) -> Result<OutputChanges> {
        // The step is also called where the outputs are only read.
        if context.operation.as_deref() != Some("apply") {
            return Ok(OutputChanges::default());
        }

        let mut data = Values::new();
        for name in config.outputs {
            let value = match outputs.input(&name) {
                Some(Input::Plain(value)) => value.clone(),
                _ => outputs.secret(&name)?.into(),
            };
            data.insert(name, value);
        }
        Request::post(&config.url)
            .header("x-vault-token", secrets::get(&config.token)?)
            .json(&json!({ "data": data }))?
            .send()?
            .require_success()?;
        Ok(OutputChanges::default())
    }
}

tfbox_sdk::export!(Step: Outputs);
