//! The variables that the CLI finds by itself. tfbox reads them only to show them to steps and to
//! learn which are secrets; it never passes them on.

use std::path::{Path, PathBuf};

use super::ExtraFlag;
use crate::literal::hcl;
use crate::literal::source::Mistake;
use crate::module::{Module, file_names};
use crate::os::{Environment, disk};
use crate::report::Result;
use crate::{Error, Json};

pub(crate) struct FoundVariable {
    pub name: String,
    /// `None` for an expression, which only the CLI can evaluate.
    pub value: Option<Json>,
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
    let declared = read_assignments(dir, file, |name| module.is_secret(name))?
        .into_iter()
        .filter(|(name, _)| module.variables.contains_key(name));
    Ok(declared
        .map(|(name, value)| FoundVariable {
            name,
            value,
            origin: file.to_owned(),
            rank,
        })
        .collect())
}

/// Reads a variables file. A value is `None` unless it is a literal. A syntax error is reported here,
/// because the CLI would quote the line.
pub(crate) fn read_assignments(
    dir: &Path,
    file: &str,
    is_secret: impl Fn(&str) -> bool,
) -> Result<Vec<(String, Option<Json>)>> {
    let text = disk::read_lossy(dir, file)?;
    let parse =
        |json: &str| Json::parse(json).map_err(|cause| Error::invalid(format!("{file}: {cause}")));

    if file.ends_with(".json") {
        let document = parse(&text)?;
        let members = document.node().members().into_iter();
        return Ok(members
            .map(|(name, value)| (name.into_owned(), Some(value.to_json())))
            .collect());
    }

    let located = |mistake: Mistake| Error::invalid(mistake.describe(file, &text));
    let tokens = hcl::lex(&text).map_err(located)?;
    let evaluate = |(name, expression): (&str, _)| match hcl::to_json(expression) {
        Ok(json) => Ok((name.to_owned(), Some(parse(&json)?))),
        Err(mistake) if is_secret(name) => Err(located(mistake).with_help(format!(
            "`{name}` is sensitive, and tfbox can mask only a value that it knows"
        ))),
        Err(_) => Ok((name.to_owned(), None)),
    };
    hcl::assignments(hcl::Tokens(&tokens))
        .map_err(located)?
        .into_iter()
        .map(evaluate)
        .collect()
}
