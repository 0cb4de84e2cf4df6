//! `[[step]]`, and the shorthands for built-in steps.

use std::path::Path;

use super::entry::{Entry, Problem, Table};
use super::part::Part;
use super::{SecretSpec, StepSource, allow, references, secrets};
use crate::os::disk;
use crate::sandbox::{BackendGrant, CommandPattern, Grants, Limits, PathGlob};
use crate::value::hcl_text;
use crate::{Json, builtin};

/// A step that has not been loaded.
#[derive(Debug, Clone)]
pub(crate) struct StepSpec {
    pub name: String,
    /// If a shorthand implies the step, the origin that is reported for its values.
    pub implied_by: Option<String>,
    pub source: StepSource,
    pub config: Json,
    pub grants: Grants,
    pub limits: Limits,
    /// Whether a tenant asked for it, so that the policy bounds it.
    pub is_request: bool,
    /// Whether the policy adds this step to every stack.
    pub is_from_policy: bool,
    /// A listed step's `allow` and `limits`, for a recording.
    pub written: Vec<(&'static str, Json)>,
    /// Whether it is a shorthand whose config refers to variables or to the environment.
    pub has_references: bool,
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

    /// The built-in step that the shorthand `by` stands for.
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
            is_from_policy: false,
            written: Vec::new(),
            config,
            grants,
            limits: Limits::default(),
            has_references: false,
            file: None,
        }
    }

    fn with_references(self) -> Self {
        Self {
            has_references: references::are_in(&self.config),
            ..self
        }
    }

    /// The step's component, its variables file, and each word of its commands: any may be a
    /// script.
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
pub(super) struct GatheredSteps {
    var_files: Vec<StepSpec>,
    vars: Vec<StepSpec>,
    backends: Vec<StepSpec>,
    listed: Vec<StepSpec>,
}

impl GatheredSteps {
    /// Adds the steps of the file `part`, whose content is `root`. `dir` is the stack's directory.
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
            self.vars.push(
                StepSpec::implied(
                    &part.label("[vars]"),
                    builtin::VARS,
                    config,
                    Grants::default(),
                )
                .with_references(),
            );
        }

        if let Some(entry) = root.get("backend") {
            let type_of = |step: &StepSpec| {
                step.grants
                    .backend
                    .as_ref()
                    .map(|grant| grant.r#type.clone())
            };
            let step = backend(
                &entry,
                &part.label("[backend]"),
                self.backends.last().and_then(type_of),
                secrets,
            )?;
            // One type's settings mean nothing to another.
            self.backends
                .retain(|earlier| type_of(earlier) == type_of(&step));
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

/// Appends the `[[step]]` tables of `root` to `steps`.
pub(super) fn add_listed(
    root: &Table<'_>,
    dir: &Path,
    secrets: &[SecretSpec],
    steps: &mut Vec<StepSpec>,
) -> Result<(), Problem> {
    let Some(listed) = root.get("step") else {
        return Ok(());
    };
    let entries = listed
        .items()
        .map_err(|problem| problem.with_help("write `[[step]]`, with two brackets"))?;

    for entry in entries {
        let step = listed_step(&entry, dir, secrets)?;
        if steps.iter().any(|earlier| earlier.name == step.name) {
            return Err(entry.problem(&format!("is called `{}`, as an earlier step is", step.name)));
        }
        steps.push(step);
    }
    Ok(())
}

/// Reads a `[backend]` table as a step. `earlier` is the type that an extended file has chosen.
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

    let settings = table.members_of("config")?;
    let secret_settings = table.members_of("secrets")?;
    let mut members = json_members(&table, ["config", "secrets"])?;
    members.push(("type", Json::string(&r#type)));
    let config = Json::object(members);

    let all = || settings.iter().chain(&secret_settings);
    if let Some(setting) = all().find(|setting| !hcl_text::is_identifier(setting.key)) {
        return Err(setting.problem("is not the name of a setting"));
    }
    let grants = Grants {
        secrets: secret_settings
            .iter()
            .map(|setting| secrets::declared(setting, declared))
            .collect::<Result<_, _>>()?,
        backend: Some(BackendGrant {
            r#type,
            keys: all().map(|setting| setting.key.to_owned()).collect(),
        }),
        ..Grants::default()
    };
    Ok(StepSpec::implied(name, builtin::BACKEND, config, grants).with_references())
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
        is_from_policy: false,
        source,
        config: table
            .get("config")
            .map_or(Ok(Json::empty_object()), |config| config.json_object())?,
        grants: match table.get("allow") {
            Some(allow) => allow::grants(&allow, dir, Some(secrets))?,
            None => Grants::default(),
        },
        limits: match table.get("limits") {
            Some(limits) => allow::limits(&limits)?,
            None => Limits::default(),
        },
        written: json_members(&table, ["allow", "limits"])?,
        has_references: false,
        file: None,
    })
}

/// Each of the `keys` that `table` has, with its value as JSON.
fn json_members(
    table: &Table<'_>,
    keys: [&'static str; 2],
) -> Result<Vec<(&'static str, Json)>, Problem> {
    let mut members = Vec::new();
    for key in keys {
        if let Some(entry) = table.get(key) {
            members.push((key, entry.json()?));
        }
    }
    Ok(members)
}
