//! A step that does, well or badly, whatever a test tells it to.
//!
//! Its config holds a script for each kind, such as `vars = [{ read = "a" }, { set = ["x", "<0>"] }]`.
//! Each action yields a text, and `<N>` in a later action's strings stands for the Nth. `<in>`
//! stands for all of the step's input, and `<NAME>` for one value in it.

mod actions;

use serde::Deserialize;
use tfbox_sdk::{
    Backend, BackendChoice, Context, CurrentBackend, Files, Output, OutputChanges, Outputs, Result,
    Value, Values, Variable, Vars, json,
};

use actions::Script;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    vars: Vec<Value>,
    backend: Vec<Value>,
    files: Vec<Value>,
    outputs: Vec<Value>,
}

pub struct Probe;

fn by_name(variables: &[Variable]) -> Values {
    let describe = |it: &Variable| json!({ "value": it.value, "sensitive": it.sensitive });
    variables.iter().map(|it| (it.name.clone(), describe(it))).collect()
}

impl Vars for Probe {
    type Config = Config;

    fn run(config: Config, context: &Context, so_far: &[Variable]) -> Result<Values> {
        Ok(Script::run(config.vars, context, by_name(so_far))?.set)
    }
}

impl Backend for Probe {
    type Config = Config;

    fn run(
        config: Config,
        context: &Context,
        so_far: &CurrentBackend,
    ) -> Result<Option<BackendChoice>> {
        let input = [("type", json!(so_far.r#type)), ("settings", json!(so_far.settings))];
        let input = input.map(|(name, value)| (name.to_owned(), json!({ "value": value })));
        let script = Script::run(config.backend, context, input.into())?;
        let settings = script.set;
        Ok(script.backend.map(|r#type| BackendChoice { r#type, settings }))
    }
}

impl Files for Probe {
    type Config = Config;

    fn run(config: Config, context: &Context, variables: &[Variable]) -> Result<()> {
        Script::run(config.files, context, by_name(variables)).map(drop)
    }
}

impl Outputs for Probe {
    type Config = Config;

    fn run(config: Config, context: &Context, outputs: &[Output]) -> Result<OutputChanges> {
        let describe = |it: &Output| json!({ "value": it.value, "sensitive": it.sensitive, "type": it.r#type });
        let input = outputs.iter().map(|it| (it.name.clone(), describe(it)));
        let Script { set, remove, .. } = Script::run(config.outputs, context, input.collect())?;
        Ok(OutputChanges { set, remove })
    }
}

tfbox_sdk::export!(Probe: Vars, Backend, Files, Outputs);
