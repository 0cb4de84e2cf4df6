//! The variables that the CLI finds by itself. tfbox reads them only to show them to steps and to
//! learn which are secrets; it never passes them on.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde_json::value::RawValue;

use super::ExtraFlag;
use super::expressions::{Expression, Written, hcl_assignments};
use crate::module::{Module, file_names};
use crate::os::{Environment, disk};
use crate::report::Result;
use crate::{Error, Json};

pub(crate) struct FoundVariable {
    pub name: String,
    /// `None` for an expression that has not been evaluated.
    pub value: Option<Json>,
    /// The expression, if a file sets it by one.
    pub expression: Option<Expression>,
    pub origin: String,
    pub rank: FoundIn,
}

/// How the CLI comes by a variable.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FoundIn {
    /// From `TF_VAR_*`.
    Environment,
    /// From a file that it looks for.
    AutomaticFile,
    /// From a `-var` or `-var-file` in `TF_CLI_ARGS`.
    ExtraFlag,
    /// From a file that a controller names.
    ControllerFile,
}

/// Finds the CLI's own variables, lowest precedence first. `is_inherited` tells whether the CLI will
/// get an environment variable.
pub(crate) fn found_variables(
    environment: &Environment,
    dir: &Path,
    module: &Module,
    named: &[PathBuf],
    is_inherited: impl Fn(&str) -> bool,
) -> Result<Vec<FoundVariable>> {
    let mut variables = Vec::new();
    for (name, declaration) in &module.variables {
        let origin = format!("TF_VAR_{name}");
        if let Some(text) = environment.text(&origin).filter(|_| is_inherited(&origin)) {
            let value = declaration
                .parse(text)
                .unwrap_or_else(|| Json::string(text));
            variables.push(FoundVariable {
                name: name.clone(),
                value: Some(value),
                expression: None,
                origin,
                rank: FoundIn::Environment,
            });
        }
    }

    let names = file_names(dir)?;
    let fixed = ["terraform.tfvars", "terraform.tfvars.json"]
        .into_iter()
        .filter_map(|name| names.get(name));
    let automatic = names
        .iter()
        .filter(|name| name.trim_end_matches(".json").ends_with(".auto.tfvars"));
    for file in fixed.chain(automatic) {
        variables.extend(variables_in_file(
            dir,
            file,
            module,
            FoundIn::AutomaticFile,
        )?);
    }

    for flag in ExtraFlag::all_for(environment, "plan")
        .into_iter()
        .filter(|flag| is_inherited(&flag.origin))
    {
        match (&*flag.name, flag.value) {
            // The CLI reports a file that is missing.
            ("var-file", Some(file)) if dir.join(&file).is_file() => {
                variables.extend(variables_in_file(dir, &file, module, FoundIn::ExtraFlag)?);
            }
            ("var", Some(assignment)) => {
                let Some((name, text)) = assignment.split_once('=') else {
                    continue;
                };
                if let Some(declaration) = module.variables.get(name) {
                    variables.push(FoundVariable {
                        name: name.to_owned(),
                        value: declaration.parse(text),
                        expression: None,
                        origin: flag.origin,
                        rank: FoundIn::ExtraFlag,
                    });
                }
            }
            _ => {}
        }
    }

    for path in named {
        variables.extend(variables_in_file(
            dir,
            &disk::relative(dir, path),
            module,
            FoundIn::ControllerFile,
        )?);
    }
    Ok(variables)
}

/// The assignments in `file` to variables that the module declares.
fn variables_in_file(
    dir: &Path,
    file: &str,
    module: &Module,
    rank: FoundIn,
) -> Result<Vec<FoundVariable>> {
    let declared = read_assignments(dir, file)?
        .into_iter()
        .filter(|(name, _)| module.variables.contains_key(name));
    let found = |(name, written)| {
        let (value, expression) = match written {
            Written::Literal(value) => (Some(value), None),
            Written::Expression(expression) => (None, Some(expression)),
        };
        FoundVariable {
            name,
            value,
            expression,
            origin: file.to_owned(),
            rank,
        }
    };
    Ok(declared.map(found).collect())
}

/// Reads a variables file as the CLI would: as JSON if it is named so, and otherwise as HCL.
pub(crate) fn read_assignments(dir: &Path, file: &str) -> Result<Vec<(String, Written)>> {
    let text = disk::read_lossy(dir, file)?;
    if !file.ends_with(".json") {
        return hcl_assignments(file, &text);
    }

    let invalid = |cause: &dyn Display| Error::invalid(format!("{file}: {cause}"));
    // The limit on nesting is for each value.
    let members: BTreeMap<String, &RawValue> =
        serde_json::from_str(&text).map_err(|cause| invalid(&describe(&cause)))?;
    let literal = |(name, raw): (String, &RawValue)| {
        let value = Json::parse(raw.get()).map_err(|cause| invalid(&cause))?;
        Ok((name, Written::Literal(value)))
    };
    members.into_iter().map(literal).collect()
}

/// The parser's own message would quote a value that is no object.
fn describe(cause: &serde_json::Error) -> String {
    if cause.is_data() {
        return "expected variable names and values at the top level".to_owned();
    }
    cause.to_string()
}
