mod config;
mod escape;
mod fuzz;
mod limits;
mod secrets;
mod vectors;

use go_template::Result;
use tfbox_sdk::{Context, Inputs, Value, Values, Vars, json};

use crate::Step;

fn run(config: Value, variables: &Inputs) -> Result<Values> {
    let config = serde_json::from_value(config).map_err(|error| error.to_string())?;
    <Step as Vars>::run(config, &Context::default(), variables).map_err(|error| error.to_string())
}

/// Renders `template` as the variable `it`.
fn render_with(mut config: Value, variables: &Inputs, template: &str) -> Result<String> {
    config["vars"] = json!({ "it": template });
    Ok(run(config, variables)?["it"].as_str().unwrap().to_owned())
}

fn render(variables: &Inputs, template: &str) -> Result<String> {
    render_with(json!({}), variables, template)
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, part: &str) {
    let message = result.expect_err(part);
    assert!(message.contains(part), "`{message}` lacks `{part}`");
}
