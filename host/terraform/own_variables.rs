//! The variables that the CLI finds by itself. tfbox reads them only to show them to steps and to
//! learn which are secrets; it never passes them on.

use std::path::Path;

use super::Module;
use super::module::file_names;
use crate::error::Result;
use crate::literal::hcl;
use crate::{Error, Json, disk};

pub(crate) struct OwnVariable {
    pub name: String,
    /// `None` for an expression, which only the CLI can evaluate.
    pub value: Option<Json>,
    pub origin: String,
}

/// Lowest first. `hidden` names environment variables that the CLI will not get.
pub(crate) fn own_variables(
    dir: &Path,
    module: &Module,
    hidden: &[&str],
) -> Result<Vec<OwnVariable>> {
    let mut found = Vec::new();
    for (name, declaration) in &module.variables {
        let origin = format!("TF_VAR_{name}");
        if let Some(text) = std::env::var(&origin).ok().filter(|_| !hidden.contains(&&*origin)) {
            let value = declaration.parse(&text).unwrap_or_else(|| Json::string(&text));
            found.push(OwnVariable { name: name.clone(), value: Some(value), origin });
        }
    }
    let names = file_names(dir)?;
    let fixed = ["terraform.tfvars", "terraform.tfvars.json"]
        .into_iter()
        .filter_map(|name| names.get(name));
    let automatic =
        names.iter().filter(|name| name.trim_end_matches(".json").ends_with(".auto.tfvars"));
    for file in fixed.chain(automatic) {
        let declared =
            read(dir, file)?.into_iter().filter(|(name, _)| module.variables.contains_key(name));
        found.extend(declared.map(|(name, value)| OwnVariable {
            name,
            value,
            origin: file.clone(),
        }));
    }
    Ok(found)
}

/// A syntax error is reported here, because the CLI would quote the line.
fn read(dir: &Path, file: &str) -> Result<Vec<(String, Option<Json>)>> {
    let text = disk::read_text(dir, file)?;
    if file.ends_with(".json") {
        let document =
            Json::parse(&text).map_err(|cause| Error::invalid(format!("{file}: {cause}")))?;
        let members = document.node().members().into_iter();
        return Ok(members
            .map(|(name, value)| (name.into_owned(), Some(value.to_json())))
            .collect());
    }
    let located =
        |mistake: crate::literal::source::Mistake| Error::invalid(mistake.describe(file, &text));
    let body = hcl::parse(&text).map_err(located)?;
    let literal = |expression| Json::parse(&hcl::to_json(expression, &text).ok()?).ok();
    let assignments = hcl::assignments(&body).map_err(located)?.into_iter();
    Ok(assignments.map(|(name, expression)| (name.to_owned(), literal(expression))).collect())
}
