//! Variables files, told apart by name. No error quotes a value.

use dotenv_ng_core::{EnvLoader, EnvSequence, ParseErrorKind};
use tfbox_sdk::{Result, Value, Values, fs};

use crate::format::Format;
use crate::source::{self, Mistake};
use crate::{hcl, json, toml, yaml};

/// `evaluated` has the value of each variable that an HCL file sets by an expression.
pub fn read(path: &str, evaluated: Option<&Values>) -> Result<Values> {
    let text = source::decode(path, &fs::read(path)?)?;
    if text.trim().is_empty() {
        return Ok(Values::new());
    }

    let located = |mistake: Mistake| mistake.describe(path, &text);
    let document = match Format::of(path) {
        Format::Json => json::parse(path, &text)?,
        Format::Yaml => serde_json::from_str(&yaml::to_json(path, &text)?)
            .map_err(|cause| format!("{path}: {cause}"))?,
        Format::Toml => {
            let table = toml::parse(&text).map_err(located)?;
            serde_json::from_str(&toml::to_json(&table).map_err(located)?)?
        }
        Format::Dotenv => dotenv(path, &text)?,
        Format::Hcl => tfvars(&text, evaluated).map_err(located)?,
    };

    match document {
        Value::Object(variables) => Ok(variables.into_iter().collect()),
        Value::Null => Ok(Values::new()),
        _ => Err(format!("{path}:1:1: expected variable names and values at the top level").into()),
    }
}

fn tfvars(text: &str, evaluated: Option<&Values>) -> Result<Value, Mistake> {
    hcl::assignments(hcl::Tokens(&hcl::lex(text)?))?
        .into_iter()
        .map(|(name, expression)| {
            if let Some(value) = evaluated.and_then(|values| values.get(name)) {
                return Ok((name, value.clone()));
            }
            let value: Value = serde_json::from_str(&hcl::to_json(expression)?)
                .map_err(|_| Mistake::at(0, format!("the value of `{name}` cannot be read")))?;
            Ok((name, value))
        })
        .collect()
}

fn dotenv(path: &str, text: &str) -> Result<Value, String> {
    let loader = EnvLoader::with_reader(text.as_bytes()).sequence(EnvSequence::InputOnly);
    match loader.substitution(false).multiline(true).load() {
        Ok(variables) => Ok(variables.into_iter().collect()),
        Err(dotenv_ng_core::Error::Parse(error, _)) => {
            let problem = match error.kind() {
                ParseErrorKind::UnterminatedQuote(_) => "this quote is never closed",
                ParseErrorKind::TrailingCharacters => "expected nothing after the closing quote",
                _ => "expected `NAME=value`",
            };
            Err(format!(
                "{path}:{}:{}: {problem}",
                error.line(),
                error.column()
            ))
        }
        Err(_) => Err(format!("{path}: expected `NAME=value` lines")),
    }
}
