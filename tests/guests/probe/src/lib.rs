//! A step that does, well or badly, whatever a test tells it to.
//!
//! Its config holds a script for each kind, such as `vars = [{ read = "a" }, { set = ["x", "<0>"] }]`.
//! Each action yields a text, and `<N>` in a later action's strings stands for the Nth. `<in>`
//! stands for all of the step's input, and `<NAME>` for one value in it.

mod actions;

use serde::Deserialize;
use tfbox_sdk::{
    Backend, BackendChoice, Context, CurrentBackend, Files, Input, Inputs, Notice, Notify,
    OutputChanges, Outputs, Result, Value, Values, Vars, json,
};

use actions::Script;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    vars: Vec<Value>,
    backend: Vec<Value>,
    files: Vec<Value>,
    outputs: Vec<Value>,
    notify: Vec<Value>,
}

pub struct Probe;

fn by_name(inputs: &Inputs) -> Values {
    let describe = |(name, input): (&str, &Input)| {
        let mut described = match input {
            Input::Plain(value) => json!({ "value": value, "sensitive": false }),
            Input::Secret(placeholder) => json!({ "value": placeholder, "sensitive": true }),
            Input::Withheld => json!({ "value": null, "sensitive": true }),
        };
        if let Some(r#type) = inputs.type_of(name) {
            described["type"] = r#type.clone();
        }
        (name.to_owned(), described)
    };
    inputs.iter().map(describe).collect()
}

impl Vars for Probe {
    type Config = Config;

    fn run(config: Config, context: &Context, so_far: &Inputs) -> Result<Values> {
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
        let settings = by_name(&so_far.settings).into_iter();
        let settings: Value = settings
            .map(|(name, mut it)| (name, it["value"].take()))
            .collect();
        let input = [("type", json!(so_far.r#type)), ("settings", settings)];
        let input = input.map(|(name, value)| (name.to_owned(), json!({ "value": value })));
        let script = Script::run(config.backend, context, input.into())?;
        let settings = script.set;
        Ok(script
            .backend
            .map(|r#type| BackendChoice { r#type, settings }))
    }
}

impl Files for Probe {
    type Config = Config;

    fn run(config: Config, context: &Context, variables: &Inputs) -> Result<()> {
        Script::run(config.files, context, by_name(variables)).map(drop)
    }
}

impl Outputs for Probe {
    type Config = Config;

    fn run(config: Config, context: &Context, outputs: &Inputs) -> Result<OutputChanges> {
        let Script { set, remove, .. } = Script::run(config.outputs, context, by_name(outputs))?;
        Ok(OutputChanges { set, remove })
    }
}

impl Notify for Probe {
    type Config = Config;

    fn run(config: Config, context: &Context, notice: &Notice) -> Result<()> {
        let fields = tfbox_sdk::values(notice)?.into_iter();
        let input = fields.map(|(name, value)| (name, json!({ "value": value })));
        Script::run(config.notify, context, input.collect()).map(drop)
    }
}

tfbox_sdk::export!(Probe: Vars, Backend, Files, Outputs, Notify);
