//! `builtin:vars`: variables from files, then inline values and secrets, then commands.

mod commands;
mod files;
#[path = "../../../host/literal/format.rs"]
mod format;
#[path = "../../../host/literal/hcl/mod.rs"]
#[expect(
    dead_code,
    unused_imports,
    reason = "only the host hands expressions to the CLI"
)]
mod hcl;
mod json;
#[path = "../../../host/literal/source.rs"]
mod source;
#[path = "../../../host/literal/toml.rs"]
mod toml;
#[path = "../../../host/literal/yaml.rs"]
mod yaml;

use std::collections::BTreeMap;

use serde::Deserialize;
use tfbox_sdk::{Context, Input, Inputs, Result, Value, Values, Vars, secrets};

/// The step's `config` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    files: Vec<String>,
    /// What the CLI has made of the expressions in those files, by file and variable.
    evaluated: BTreeMap<String, Values>,
    values: Values,
    /// The name of a secret, by the variable that takes it.
    secrets: BTreeMap<String, String>,
    commands: BTreeMap<String, commands::Command>,
    merge: Merge,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Merge {
    #[default]
    Replace,
    Deep,
}

/// The step.
pub struct Step;

impl Vars for Step {
    type Config = Config;

    fn run(config: Config, _: &Context, so_far: &Inputs) -> Result<Values> {
        let mut layers = Layers {
            merge: config.merge,
            so_far,
            set: Values::new(),
        };
        for path in &config.files {
            layers.add(files::read(path, config.evaluated.get(path))?)?;
        }
        layers.add(config.values)?;
        for (name, secret) in config.secrets {
            layers.set.insert(name, secrets::get(&secret)?.into());
        }
        for (name, command) in config.commands {
            layers.add([(name, command.value()?)].into())?;
        }
        Ok(layers.set)
    }
}

tfbox_sdk::export!(Step: Vars);

/// The variables that this step has `set`, above those that were set `so_far` by other steps.
struct Layers<'a> {
    merge: Merge,
    so_far: &'a Inputs,
    set: Values,
}

impl Layers<'_> {
    fn add(&mut self, layer: Values) -> Result<()> {
        for (name, mut value) in layer {
            if self.merge == Merge::Deep && value.is_object() {
                value = merge(self.take_earlier(&name)?, value);
            }
            self.set.insert(name, value);
        }
        Ok(())
    }

    /// Returns the value that a deep merge into `name` starts from.
    fn take_earlier(&mut self, name: &str) -> Result<Value> {
        match (self.set.remove(name), self.so_far.input(name)) {
            (Some(own), _) => Ok(own),
            (None, Some(Input::Plain(earlier))) => Ok(earlier.clone()),
            (None, Some(Input::Secret(_) | Input::Withheld)) => Err(format!(
                "cannot merge into `{name}`, whose earlier value is sensitive and so hidden from \
                 this step; give all of its layers to this one step"
            )
            .into()),
            (None, None) => Ok(Value::Null),
        }
    }
}

/// Merges objects key by key. Anything else, a list too, replaces what was there.
fn merge(earlier: Value, later: Value) -> Value {
    match (earlier, later) {
        (Value::Object(mut merged), Value::Object(later)) => {
            for (key, value) in later {
                let slot = merged.entry(key).or_insert(Value::Null);
                *slot = merge(slot.take(), value);
            }
            Value::Object(merged)
        }
        (_, later) => later,
    }
}
