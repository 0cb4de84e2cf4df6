//! `builtin:template`: renders Go templates into files and variables.

#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests;

use std::collections::BTreeMap;

use go_template::{Dot, Escape, Missing, Renderer, Secret};
use serde::Deserialize;
use tfbox_sdk::{Context, Files, Inputs, Result, Values, Vars, fs};

/// The step's `config` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    files: BTreeMap<String, String>,
    vars: BTreeMap<String, String>,
    json: BTreeMap<String, String>,
    data: Option<Values>,
    secrets: Vec<Secret>,
    delimiters: Option<[String; 2]>,
    missing: Missing,
    escape: Escape,
}

impl Config {
    fn renderer(&self, variables: &Inputs) -> Result<Renderer<'_>> {
        let dot = self
            .data
            .as_ref()
            .map_or(Dot::Variables(variables), Dot::Data);
        let delimiters = self
            .delimiters
            .as_ref()
            .map_or(Renderer::BRACES, |[open, close]| [open, close]);
        Ok(Renderer::new(dot, &self.secrets, delimiters, self.missing)?.with_escape(self.escape))
    }
}

/// The step.
pub struct Step;

impl Vars for Step {
    type Config = Config;

    fn run(config: Config, _: &Context, so_far: &Inputs) -> Result<Values> {
        let mut set = Values::new();
        if config.vars.is_empty() && config.json.is_empty() {
            return Ok(set);
        }

        let renderer = config.renderer(so_far)?;
        for (name, source) in &config.vars {
            let text = renderer.render(&format!("vars.{name}"), source)?;
            set.insert(name.clone(), text.with_placeholders()?.into());
        }
        for (name, source) in &config.json {
            let place = format!("json.{name}");
            let value = renderer.render(&place, source)?.parse_json();
            let value = value.map_err(|problem| format!("{place}: {problem}"))?;
            if set.insert(name.clone(), value).is_some() {
                return Err(format!("`{name}` is under both `vars` and `json`; remove one").into());
            }
        }
        Ok(set)
    }
}

impl Files for Step {
    type Config = Config;

    fn run(config: Config, _: &Context, variables: &Inputs) -> Result<()> {
        if config.files.is_empty() {
            return Ok(());
        }
        let renderer = config.renderer(variables)?;
        for (output, path) in &config.files {
            fs::write(
                output,
                renderer
                    .render(path, &fs::read_text(path)?)?
                    .with_placeholders()?,
            )?;
        }
        Ok(())
    }
}

tfbox_sdk::export!(Step: Vars, Files);
