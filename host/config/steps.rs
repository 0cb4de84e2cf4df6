//! `[[step]]`, and the shorthands for built-in steps.

use std::path::Path;

use super::entry::{Entry, Problem, Table};
use super::part::Part;
use super::{SecretSpec, StepSource, allow, secrets};
use crate::os::disk;
use crate::sandbox::{BackendGrant, CommandPattern, Grants, Limits, PathGlob};
use crate::value::hcl_text;
use crate::{Json, builtin};

/// A step that has not been loaded.
#[derive(Debug, Clone)]
pub(crate) struct StepSpec {
    pub name: String,
    /// For a shorthand, what its values are said to come from.
    pub implied_by: Option<String>,
    pub source: StepSource,
    pub config: Json,
    pub grants: Grants,
    pub limits: Limits,
    /// Whether a tenant asked for it, so that the policy bounds it.
    pub is_request: bool,
    /// Whether it is the policy's own.
    pub is_mandatory: bool,
    /// A listed step's `allow` and `limits`, for a recording.
    pub written: Vec<(&'static str, Json)>,
    /// The variables file that a shorthand reads.
    file: Option<String>,
}

impl StepSpec {
    /// Reads one variables file, and may read nothing else. `name` is the key or flag that gave it.
    pub fn var_file(name: &str, dir: &Path, file: &str) -> Self {
        let path = disk::normalize(dir, file);
        // The user named this file, so it may be a link to wherever they like.
        let read = vec![PathGlob::exact(disk::resolve(&path)), PathGlob::exact(path)];
        let config = Json::object([("files", &Json::list(&[Json::string(file)]))]);
        let grants = Grants {
            read,
            ..Grants::default()
        };
        Self {
            name: name.to_owned(),
            file: Some(file.to_owned()),
            ..Self::implied(file, builtin::VARS, config, grants)
        }
    }

    pub fn implied(
        by: &str,
        (builtin, component): (&'static str, &'static [u8]),
        config: Json,
        grants: Grants,
    ) -> Self {
        Self {
            name: by.to_owned(),
            implied_by: Some(by.to_owned()),
            source: StepSource::Builtin(builtin, component),
            is_request: false,
            is_mandatory: false,
            written: Vec::new(),
            config,
            grants,
            limits: Limits::default(),
            file: None,
        }
    }

    /// Its component, its variables file, and each word of its commands: any may be a script.
    pub fn named_files(&self) -> impl Iterator<Item = &String> {
        let component = match &self.source {
            StepSource::File(path) => Some(path),
            StepSource::Builtin(..) | StepSource::Remote(_) => None,
        };
        let commands = self.grants.exec.iter().chain(&self.grants.exec_unconfined);
        commands
            .flat_map(CommandPattern::words)
            .chain(component)
            .chain(&self.file)
    }
}

/// A stack's steps, file by file. Each list takes a later file's after an earlier one's.
#[derive(Default)]
pub(super) struct Gathered {
    var_files: Vec<StepSpec>,
    vars: Vec<StepSpec>,
    backends: Vec<StepSpec>,
    listed: Vec<StepSpec>,
}

impl Gathered {
    /// `root` is the content of `part`, and `dir` the stack's.
    pub fn add(
        &mut self,
        root: &Table<'_>,
        part: &Part,
        dir: &Path,
        secrets: &[SecretSpec],
    ) -> Result<(), Problem> {
        let var_file = |file: &Entry<'_>| {
            Ok(StepSpec::var_file(
                "var_files",
                dir,
                &part.rebase(file.string()?, dir),
            ))
        };
        self.var_files.extend(root.each("var_files", var_file)?);
        if let Some(vars) = root.get("vars") {
            let config = Json::object([("values", &vars.json_object()?)]);
            self.vars.push(StepSpec::implied(
                &part.label("[vars]"),
                builtin::VARS,
                config,
                Grants::default(),
            ));
        }
        if let Some(entry) = root.get("backend") {
            let type_of =
                |step: &StepSpec| step.grants.backend.as_ref().map(|it| it.r#type.clone());
            let step = backend(
                &entry,
                &part.label("[backend]"),
                self.backends.last().and_then(type_of),
                secrets,
            )?;
            // One type's settings mean nothing to another.
            self.backends.retain(|it| type_of(it) == type_of(&step));
            self.backends.push(step);
        }
        let earlier = self.listed.len();
        add_listed(root, dir, secrets, &mut self.listed)?;
        for step in &mut self.listed[earlier..] {
            if let StepSource::File(path) = &mut step.source {
                *path = part.rebase(path, dir);
            }
        }
        Ok(())
    }

    pub fn into_steps(self) -> Vec<StepSpec> {
        [self.var_files, self.vars, self.backends, self.listed]
            .into_iter()
            .flatten()
            .collect()
    }
}

pub(super) fn add_listed(
    root: &Table<'_>,
    dir: &Path,
    secrets: &[SecretSpec],
    steps: &mut Vec<StepSpec>,
) -> Result<(), Problem> {
    let listed = root.get("step").map(|it| {
        it.items()
            .map_err(|problem| problem.with_help("write `[[step]]`, with two brackets"))
    });
    for entry in listed.transpose()?.unwrap_or_default() {
        let step = listed_step(&entry, dir, secrets)?;
        if steps.iter().any(|earlier| earlier.name == step.name) {
            return Err(entry.problem(&format!("is called `{}`, as an earlier step is", step.name)));
        }
        steps.push(step);
    }
    Ok(())
}

/// `earlier` is the type that an extended file has chosen.
fn backend(
    entry: &Entry<'_>,
    name: &str,
    earlier: Option<String>,
    declared: &[SecretSpec],
) -> Result<StepSpec, Problem> {
    let table = entry
        .table(&["type", "config", "secrets"])
        .map_err(|problem| match &problem.help {
            Some(help) if help.starts_with("expected") => {
                problem.with_help("the backend's settings go in `config = { ... }`")
            }
            _ => problem,
        })?;
    let r#type = match (table.get("type"), earlier) {
        (None, Some(earlier)) => earlier,
        _ => table.require("type")?.string()?.to_owned(),
    };
    let (settings, secret_settings) = (table.members_of("config")?, table.members_of("secrets")?);
    let tables = ["config", "secrets"]
        .into_iter()
        .filter_map(|key| Some(table.get(key)?.json().map(|it| (key, it))));
    let config = Json::object(
        tables
            .chain([Ok(("type", Json::string(&r#type)))])
            .collect::<Result<Vec<_>, _>>()?,
    );
    let all = || settings.iter().chain(&secret_settings);
    if let Some(setting) = all().find(|setting| !hcl_text::is_identifier(setting.key)) {
        return Err(setting.problem("is not the name of a setting"));
    }
    let grants = Grants {
        secrets: secret_settings
            .iter()
            .map(|it| secrets::declared(it, declared))
            .collect::<Result<_, _>>()?,
        backend: Some(BackendGrant {
            r#type,
            keys: all().map(|setting| setting.key.to_owned()).collect(),
        }),
        ..Grants::default()
    };
    Ok(StepSpec::implied(name, builtin::BACKEND, config, grants))
}

fn listed_step(entry: &Entry<'_>, dir: &Path, secrets: &[SecretSpec]) -> Result<StepSpec, Problem> {
    let table = entry.table(&["name", "use", "sha256", "config", "allow", "limits"])?;
    let name = table.require("name")?;
    if !name
        .string()?
        .chars()
        .all(|c| c.is_alphanumeric() || "_-.".contains(c))
    {
        return Err(name.problem("may have only letters, digits, `_`, `-` and `.`"));
    }
    let mut source = StepSource::read(&table.require("use")?)?;
    if let Some(sha256) = table.get("sha256")
        && !source.pin(&sha256.digest()?)
    {
        return Err(sha256
            .problem("is only for an https address")
            .with_help("an `oci://` address ends in `@sha256:DIGEST`"));
    }
    Ok(StepSpec {
        name: name.string()?.to_owned(),
        implied_by: None,
        is_request: false,
        is_mandatory: false,
        source,
        config: table
            .get("config")
            .map_or(Ok(Json::empty_object()), |it| it.json_object())?,
        grants: table
            .get("allow")
            .map(|it| allow::grants(&it, dir, Some(secrets)))
            .transpose()?
            .unwrap_or_default(),
        limits: table
            .get("limits")
            .map(|it| allow::limits(&it))
            .transpose()?
            .unwrap_or_default(),
        written: ["allow", "limits"]
            .into_iter()
            .filter_map(|key| Some(table.get(key)?.json().map(|json| (key, json))))
            .collect::<Result<_, _>>()?,
        file: None,
    })
}
