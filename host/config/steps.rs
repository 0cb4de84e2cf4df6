//! `[[step]]`, and the shorthands for built-in steps.

use std::path::Path;

use super::entry::{Entry, Problem, Table};
use super::{SecretSpec, StepSource, allow, secrets};
use crate::sandbox::{BackendGrant, CommandPattern, Grants, Limits, PathGlob};
use crate::{Json, builtin, disk, hcl_text};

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
        let grants = Grants { read, ..Grants::default() };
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
        commands.flat_map(CommandPattern::words).chain(component).chain(&self.file)
    }
}

pub(super) fn read(
    root: &Table<'_>,
    dir: &Path,
    secrets: &[SecretSpec],
) -> Result<Vec<StepSpec>, Problem> {
    let mut steps =
        root.each("var_files", |file| Ok(StepSpec::var_file("var_files", dir, file.string()?)))?;
    if let Some(vars) = root.get("vars") {
        let config = Json::object([("values", &vars.json_object()?)]);
        steps.push(StepSpec::implied("[vars]", builtin::VARS, config, Grants::default()));
    }
    if let Some(entry) = root.get("backend") {
        steps.push(backend(&entry, secrets)?);
    }
    add_listed(root, dir, secrets, &mut steps).map(|()| steps)
}

pub(super) fn add_listed(
    root: &Table<'_>,
    dir: &Path,
    secrets: &[SecretSpec],
    steps: &mut Vec<StepSpec>,
) -> Result<(), Problem> {
    let listed = root.get("step").map(|it| {
        it.items().map_err(|problem| problem.with_help("write `[[step]]`, with two brackets"))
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

fn backend(entry: &Entry<'_>, declared: &[SecretSpec]) -> Result<StepSpec, Problem> {
    let table =
        entry.table(&["type", "config", "secrets"], &[]).map_err(|problem| {
            match &problem.help {
                Some(help) if help.starts_with("expected") => {
                    problem.with_help("the backend's settings go in `config = { ... }`")
                }
                _ => problem,
            }
        })?;
    let members = |key| table.get(key).map_or(Ok(Vec::new()), |it| it.members());
    let (settings, secret_settings) = (members("config")?, members("secrets")?);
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
            r#type: table.require("type")?.string()?.to_owned(),
            keys: all().map(|setting| setting.key.to_owned()).collect(),
        }),
        ..Grants::default()
    };
    Ok(StepSpec::implied("[backend]", builtin::BACKEND, entry.json_object()?, grants))
}

fn listed_step(entry: &Entry<'_>, dir: &Path, secrets: &[SecretSpec]) -> Result<StepSpec, Problem> {
    let table = entry.table(&["name", "use", "sha256", "config", "allow", "limits"], &[])?;
    let name = table.require("name")?;
    if !name.string()?.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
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
        config: table.get("config").map_or(Ok(Json::empty_object()), |it| it.json_object())?,
        grants: table
            .get("allow")
            .map(|it| allow::grants(&it, dir, Some(secrets)))
            .transpose()?
            .unwrap_or_default(),
        limits: table.get("limits").map(|it| allow::limits(&it)).transpose()?.unwrap_or_default(),
        written: ["allow", "limits"]
            .into_iter()
            .filter_map(|key| Some(table.get(key)?.json().map(|json| (key, json))))
            .collect::<Result<_, _>>()?,
        file: None,
    })
}
