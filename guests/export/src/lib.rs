//! `builtin:export`: writes the outputs to one file.

#[path = "../../../host/literal/quote.rs"]
mod quote;

use serde::Deserialize;
use tfbox_sdk::secrets::Encoding;
use tfbox_sdk::{Context, Input, Inputs, OutputChanges, Outputs, Result, Value, fs, log};

/// The step's `config` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    format: Format,
    path: String,
    /// The outputs to write; by default all that are not withheld.
    only: Option<Vec<String>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Yaml,
    Dotenv,
    Shell,
}

/// The step.
pub struct Step;

impl Outputs for Step {
    type Config = Config;

    fn run(config: Config, _: &Context, outputs: &Inputs) -> Result<OutputChanges> {
        let format = config.format;
        let only = config.only.as_deref();
        if let Some(names) = only {
            for name in names {
                require(outputs, name)?;
            }
        }

        let is_wanted =
            |name: &str| only.is_none_or(|names| names.iter().any(|listed| listed == name));
        let mut entries = Vec::new();
        for (name, output) in outputs.iter().filter(|(name, _)| is_wanted(name)) {
            let written = match output {
                Input::Plain(value) => format.write(value).ok_or(format!(
                    "`{name}` holds a NUL character, which only json and yaml can carry"
                ))?,
                Input::Secret(placeholder) => placeholder.encode(format.encoding())?.to_string(),
                Input::Withheld => {
                    log::debug(&format!("`{name}` is sensitive, and left out"));
                    continue;
                }
            };
            entries.push(format.entry(name, &written)?);
        }

        fs::write(&config.path, format.document(&entries))?;
        Ok(OutputChanges::default())
    }
}

tfbox_sdk::export!(Step: Outputs);

/// Fails unless the output `name`, which `only` lists, exists and is granted to the step.
fn require(outputs: &Inputs, name: &str) -> Result<(), String> {
    match outputs.input(name) {
        None => Err(format!(
            "`only` lists `{name}`, but there is no such output"
        )),
        Some(Input::Withheld) => Err(format!(
            "`{name}` is sensitive; add `sensitive = [\"{name}\"]` under `allow` to export it"
        )),
        Some(Input::Plain(_) | Input::Secret(_)) => Ok(()),
    }
}

impl Format {
    fn entry(self, name: &str, written: &str) -> Result<String> {
        Ok(match self {
            Self::Json => format!("  {}: {written}", Value::from(name)),
            Self::Yaml => format!("{}: {written}", yaml_key(name)),
            Self::Dotenv => format!("{}={written}", variable_name(name)?),
            Self::Shell => format!("export {}={written}", variable_name(name)?),
        })
    }

    fn encoding(self) -> Encoding {
        match self {
            Self::Json | Self::Yaml => Encoding::Json,
            Self::Dotenv => Encoding::Dotenv,
            Self::Shell => Encoding::Shell,
        }
    }

    /// Returns `value` as this format spells it, or `None` if the format cannot carry it.
    fn write(self, value: &Value) -> Option<String> {
        let text = || {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        match self {
            Self::Json | Self::Yaml => {
                Some(quote::portable_json(&format!("{value:#}")).replace('\n', "\n  "))
            }
            Self::Dotenv => quote::dotenv(&text()),
            Self::Shell => quote::shell(&text()),
        }
    }

    fn document(self, entries: &[String]) -> String {
        match self {
            Self::Json | Self::Yaml if entries.is_empty() => "{}\n".to_owned(),
            Self::Json => format!("{{\n{}\n}}\n", entries.join(",\n")),
            Self::Yaml | Self::Dotenv | Self::Shell => {
                entries.iter().flat_map(|entry| [entry, "\n"]).collect()
            }
        }
    }
}

fn is_word(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn variable_name(name: &str) -> Result<&str> {
    if is_word(name) {
        return Ok(name);
    }
    Err(format!(
        "`{name}` cannot name an environment variable; rename the output, or leave it out with `only`"
    )
    .into())
}

fn yaml_key(name: &str) -> String {
    // YAML 1.1 readers take these words for booleans or null.
    const RESERVED: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    if is_word(name) && !RESERVED.iter().any(|word| name.eq_ignore_ascii_case(word)) {
        name.to_owned()
    } else {
        quote::portable_json(&Value::from(name).to_string())
    }
}
