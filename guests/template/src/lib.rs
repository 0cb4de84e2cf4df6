//! `builtin:template`: Go's `text/template`, with common Sprig functions.
//!
//! The engine is written here, and is not a library's, so that secrets are a kind of value which no
//! function can read, and so that every error has a line and a column.

mod data;
mod evaluate;
mod format;
mod functions;
mod number;
mod options;
mod result;
mod strconv;
mod syntax;
#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests;
mod text;
mod value;

use std::collections::BTreeMap;

use serde::Deserialize;
use tfbox_sdk::{Context, Files, Inputs, Values, Vars, fs};

use crate::number::Numbers;
use crate::options::{Missing, Options};
use crate::result::Result;
use crate::text::Text;
use crate::value::Value;

/// The step's `config` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    files: BTreeMap<String, String>,
    vars: BTreeMap<String, String>,
    json: BTreeMap<String, String>,
    data: Option<Values>,
    secrets: Vec<data::Secret>,
    delimiters: Option<[String; 2]>,
    missing: Missing,
}

/// The step.
pub struct Step;

impl Vars for Step {
    type Config = Config;

    fn run(config: Config, _: &Context, so_far: &Inputs) -> tfbox_sdk::Result<Values> {
        let mut set = Values::new();
        if config.vars.is_empty() && config.json.is_empty() {
            return Ok(set);
        }

        let renderer = Renderer::new(&config, so_far)?;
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

    fn run(config: Config, _: &Context, variables: &Inputs) -> tfbox_sdk::Result<()> {
        if config.files.is_empty() {
            return Ok(());
        }
        let renderer = Renderer::new(&config, variables)?;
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

/// What all the templates of one call share.
struct Renderer<'a> {
    delimiters: [&'a str; 2],
    options: Options,
    dot: Value,
}

impl<'a> Renderer<'a> {
    fn new(config: &'a Config, variables: &Inputs) -> Result<Self> {
        let delimiters = config
            .delimiters
            .as_ref()
            .map_or(["{{", "}}"], |[open, close]| [open, close]);
        if delimiters.contains(&"") {
            return Err("`delimiters` may not be empty".into());
        }

        let (numbers, mut dot) = match &config.data {
            Some(data) => (Numbers::Float, data::from_object(data, Numbers::Float)?),
            None => (Numbers::Exact, data::from_variables(variables)?),
        };
        for secret in &config.secrets {
            secret.put_into(&mut dot)?;
        }
        Ok(Self {
            delimiters,
            options: Options {
                missing: config.missing,
                numbers,
            },
            dot,
        })
    }

    fn render(&self, name: &str, source: &str) -> Result<Text> {
        let source = source.trim_start_matches('\u{feff}');
        // `set` and `merge` change maps in place, which the next template must not see.
        let dot = self.dot.deep_copy(0)?;
        syntax::parse(source, self.delimiters)
            .and_then(|template| evaluate::run(&template, dot, self.options))
            .map_err(|problem| problem.describe(name, source))
    }
}
