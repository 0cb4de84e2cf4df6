//! `[inputs.NAME]`: variables that come from another stack's outputs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::entry::{Entry, Problem, Table};
use super::{SecretSpec, secrets};
use crate::Json;
use crate::os::disk;
use crate::report::suggest;
use crate::value::hcl_text;

const MAX_INPUTS: usize = 1000;

#[derive(Debug, Clone)]
pub(crate) struct InputSpec {
    pub name: String,
    pub source: InputSource,
    pub workspace: Option<String>,
    /// The output that each variable takes.
    pub vars: BTreeMap<String, String>,
    /// By output.
    pub optional: BTreeSet<String>,
    pub defaults: BTreeMap<String, Json>,
}

#[derive(Debug, Clone)]
pub(crate) enum InputSource {
    /// Resolved.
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

    /// For messages, from the stack in `dir`.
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

/// Merges one file's tables into `inputs`. `dir` is that file's.
pub(super) fn add(
    tables: &Entry<'_>,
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
            .position(|it| it.name == entry.key)
            .map(|index| inputs.remove(index));
        let source = source(
            &table,
            earlier.as_ref().map(|it| it.source.clone()),
            dir,
            declared,
        )?;
        let (workspace, vars, optional, defaults) = earlier
            .map(|it| (it.workspace, it.vars, it.optional, it.defaults))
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
        for variable in table.members_of("vars")? {
            if let Some(other) = inputs.iter().find(|it| it.vars.contains_key(variable.key)) {
                return Err(variable.problem(&format!("is also set by `inputs.{}`", other.name)));
            }
            input
                .vars
                .insert(variable.key.to_owned(), variable.string()?.to_owned());
        }
        let taken = |entry: &Entry<'_>, output: &str| {
            let outputs = Vec::from_iter(input.vars.values().map(String::as_str));
            let stray = || {
                entry
                    .problem("is not an output that `vars` takes")
                    .with_help(suggest::one_of(output, &outputs))
            };
            outputs
                .contains(&output)
                .then(|| output.to_owned())
                .ok_or_else(stray)
        };
        input
            .optional
            .extend(table.each("optional", |it| taken(it, it.string()?))?);
        for default in table.members_of("defaults")? {
            input
                .defaults
                .insert(taken(&default, default.key)?, default.json()?);
        }
        inputs.push(input);
    }
    Ok(())
}

fn source(
    table: &Table<'_>,
    earlier: Option<InputSource>,
    dir: &Path,
    declared: &[SecretSpec],
) -> Result<InputSource, Problem> {
    let mut source = match (table.get("stack"), table.get("backend"), earlier) {
        (Some(_), Some(backend), _) => return Err(backend.problem("cannot stand beside `stack`")),
        (Some(stack), None, _) => InputSource::Stack(disk::locate(dir, stack.string()?)),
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
        let stray = table.get("config").or(table.get("secrets"));
        return stray.map_or(Ok(source), |it| {
            Err(it.problem("is only for `backend`; a stack has its own"))
        });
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
