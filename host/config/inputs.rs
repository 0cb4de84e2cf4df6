//! `[inputs.NAME]`: variables that come from another stack's outputs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::entry::{Entry, Problem, Table};
use super::part::Part;
use super::{SecretSpec, secrets};
use crate::Json;
use crate::os::disk;
use crate::report::suggest;
use crate::value::{ValuePath, hcl_text};

const MAX_INPUTS: usize = 1000;

#[derive(Debug, Clone)]
pub(crate) struct InputSpec {
    pub name: String,
    pub source: InputSource,
    pub workspace: Option<String>,
    /// The output that each variable takes, or the part of one.
    pub vars: BTreeMap<String, ValuePath>,
    /// The outputs that may be missing.
    pub optional: BTreeSet<String>,
    /// The default value for each output that has one.
    pub defaults: BTreeMap<String, Json>,
}

#[derive(Debug, Clone)]
pub(crate) enum InputSource {
    /// Another stack, by its resolved directory.
    Stack(PathBuf),
    Backend {
        r#type: String,
        config: BTreeMap<String, Json>,
        /// The name of a secret, by the setting that takes it.
        secrets: BTreeMap<String, String>,
    },
}

impl InputSpec {
    pub fn stack(&self) -> Option<&Path> {
        if let InputSource::Stack(dir) = &self.source {
            Some(dir)
        } else {
            None
        }
    }

    /// What `defaults` has for the part of an output at `path`.
    pub fn default_for(&self, path: &ValuePath) -> Option<Json> {
        path.find_after_first(self.defaults.get(path.first())?)
    }

    /// Describes the source for a message, with paths from the stack in `dir`.
    pub fn describe(&self, dir: &Path) -> String {
        match &self.source {
            InputSource::Stack(other) => {
                format!(
                    "the stack {}",
                    disk::relative(dir, other).trim_end_matches('/')
                )
            }
            InputSource::Backend { r#type, .. } => format!("the `{type}` backend"),
        }
    }
}

/// Merges the tables of the file `part` into `inputs`. `dir` is the stack's directory.
pub(super) fn add(
    tables: &Entry<'_>,
    part: &Part,
    dir: &Path,
    declared: &[SecretSpec],
    inputs: &mut Vec<InputSpec>,
) -> Result<(), Problem> {
    for entry in tables.members()? {
        let table = entry.table(&[
            "stack",
            "backend",
            "config",
            "secrets",
            "workspace",
            "vars",
            "optional",
            "defaults",
        ])?;
        if !hcl_text::is_identifier(entry.key) || inputs.len() == MAX_INPUTS {
            return Err(entry.problem(
                "must have a name of letters, digits, `_` and `-`, and be one of at most 1,000",
            ));
        }

        let earlier = inputs
            .iter()
            .position(|input| input.name == entry.key)
            .map(|index| inputs.remove(index));
        let source = source(
            &table,
            earlier.as_ref().map(|input| input.source.clone()),
            |path| disk::locate(dir, part.rebase(path, dir)),
            declared,
        )?;
        let (workspace, vars, optional, defaults) = earlier
            .map(|input| (input.workspace, input.vars, input.optional, input.defaults))
            .unwrap_or_default();
        let mut input = InputSpec {
            name: entry.key.to_owned(),
            source,
            workspace,
            vars,
            optional,
            defaults,
        };

        if let Some(workspace) = table.get("workspace") {
            input.workspace = Some(workspace.string()?.to_owned());
        }
        add_outputs(&table, &mut input, inputs)?;
        inputs.push(input);
    }
    Ok(())
}

/// Merges the `vars`, `optional` and `defaults` of `table` into `input`. It may set no variable
/// that one of the `others` sets.
fn add_outputs(
    table: &Table<'_>,
    input: &mut InputSpec,
    others: &[InputSpec],
) -> Result<(), Problem> {
    for variable in table.members_of("vars")? {
        if let Some(other) = others
            .iter()
            .find(|other| other.vars.contains_key(variable.key))
        {
            return Err(variable.problem(&format!("is also set by `inputs.{}`", other.name)));
        }
        input
            .vars
            .insert(variable.key.to_owned(), variable.value_path()?);
    }

    let outputs: Vec<_> = input.vars.values().map(ValuePath::first).collect();
    let taken = |entry: &Entry<'_>, output: &str| {
        if outputs.contains(&output) {
            return Ok(output.to_owned());
        }
        Err(entry
            .problem("is not an output that `vars` takes")
            .with_help(suggest::one_of(output, &outputs)))
    };
    input
        .optional
        .extend(table.each("optional", |item| taken(item, item.string()?))?);
    for default in table.members_of("defaults")? {
        input
            .defaults
            .insert(taken(&default, default.key)?, default.json()?);
    }
    Ok(())
}

/// Reads where an input comes from. `earlier` is what an extended file gave it, whose settings stay
/// unless `table` names another source.
fn source(
    table: &Table<'_>,
    earlier: Option<InputSource>,
    locate: impl Fn(&str) -> PathBuf,
    declared: &[SecretSpec],
) -> Result<InputSource, Problem> {
    let mut source = match (table.get("stack"), table.get("backend"), earlier) {
        (Some(_), Some(backend), _) => return Err(backend.problem("cannot stand beside `stack`")),
        (Some(stack), None, _) => InputSource::Stack(locate(stack.string()?)),
        (
            None,
            Some(backend),
            Some(InputSource::Backend {
                r#type,
                config,
                secrets,
            }),
        ) if backend.string()? == r#type => InputSource::Backend {
            r#type,
            config,
            secrets,
        },
        (None, Some(backend), _) => InputSource::Backend {
            r#type: backend.string()?.to_owned(),
            config: BTreeMap::new(),
            secrets: BTreeMap::new(),
        },
        (None, None, earlier) => {
            earlier.ok_or_else(|| table.entry.problem("needs `stack` or `backend`"))?
        }
    };

    let InputSource::Backend {
        config, secrets, ..
    } = &mut source
    else {
        return match table.get("config").or(table.get("secrets")) {
            Some(stray) => Err(stray.problem("is only for `backend`; a stack has its own")),
            None => Ok(source),
        };
    };
    for setting in table.members_of("config")? {
        secrets.remove(setting.key);
        config.insert(setting.key.to_owned(), setting.json()?);
    }
    for setting in table.members_of("secrets")? {
        secrets.insert(
            setting.key.to_owned(),
            secrets::declared(&setting, declared)?,
        );
    }
    Ok(source)
}
