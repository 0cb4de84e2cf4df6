//! `[secrets.NAME]`.

use std::path::{Path, PathBuf};

use super::entry::{Entry, Problem, Table};
use crate::Flavor;
use crate::http::UrlPattern;
use crate::module::Provider;
use crate::os::disk;
use crate::report::suggest;
use crate::sandbox::HttpDestination;
use crate::secret::Source;
use crate::value::{ValuePath, hcl_text};

#[derive(Debug, Clone)]
pub(crate) struct SecretSpec {
    pub name: String,
    pub source: Source,
    /// The way to the secret in the source's JSON; `None` if it is all of the source's text.
    pub field: Option<ValuePath>,
    /// The directory of the file that declares the secret. A command runs there.
    pub dir: PathBuf,
    /// Whether a tenant declared it.
    pub is_request: bool,
    /// The variable that gets it.
    pub to_var: Option<String>,
    /// The name under which the CLI and providers find it in their environments.
    pub to_env: Option<String>,
    /// With any of these, only they get `to_env`. Each is as [`Provider::short`] gives it.
    pub to_providers: Vec<String>,
    /// Whether the CLI gets `to_env` for its backend, and no provider but those.
    pub to_backend: bool,
    /// Where a step may send it. By default that is nowhere.
    pub to_http: HttpDestination,
}

impl SecretSpec {
    /// Whether only some of a run's programs find it in their environments.
    pub fn is_scoped(&self) -> bool {
        self.to_backend || !self.to_providers.is_empty()
    }

    /// The name under which the CLI itself finds it in its environment.
    pub fn cli_variable(&self) -> Option<&str> {
        self.to_env
            .as_deref()
            .filter(|_| self.to_backend || !self.is_scoped())
    }

    /// Whether some program would get both under one name. One for a few goes over one for all.
    fn shares_variable_with(&self, other: &Self) -> bool {
        let shares_audience = (!self.is_scoped() && !other.is_scoped())
            || (self.to_backend && other.to_backend)
            || self
                .to_providers
                .iter()
                .any(|name| other.to_providers.contains(name));
        self.to_env.is_some() && self.to_env == other.to_env && shares_audience
    }

    /// The files that a secret may come from. For a command, those are the arguments that name a file.
    pub fn source_files(&self, stack_dir: &Path) -> Vec<PathBuf> {
        match &self.source {
            Source::Env(_) | Source::Store(_) => Vec::new(),
            Source::File(path) => vec![disk::locate(stack_dir, path)],
            Source::Command(words) => words[1..]
                .iter()
                .map(|word| disk::locate(&self.dir, word))
                .filter(|path| path.is_file())
                .collect(),
        }
    }

    pub(crate) fn command(&self) -> &[String] {
        match &self.source {
            Source::Command(words) => words,
            Source::Env(_) | Source::File(_) | Source::Store(_) => &[],
        }
    }
}

/// The keys of a secret's `to`.
pub(super) const DESTINATIONS: [&str; 7] =
    ["var", "env", "provider", "backend", "http", "url", "body"];

/// Merges one file's tables into `specs`. `dir` is that file's directory.
pub(super) fn add(
    secrets: &Entry<'_>,
    dir: &Path,
    specs: &mut Vec<SecretSpec>,
) -> Result<(), Problem> {
    for entry in secrets.members()? {
        if !hcl_text::is_identifier(entry.key) {
            return Err(entry.problem("must have a name of letters, digits, `_` and `-`"));
        }
        let table = entry.table(&["from", "to"])?;

        // What this file leaves out stays as an extended file declared it.
        let earlier = specs
            .iter()
            .position(|spec| spec.name == entry.key)
            .map(|index| specs.remove(index));
        let ((source, field), dir) = match (&earlier, table.get("from")) {
            (Some(earlier), None) => (
                (earlier.source.clone(), earlier.field.clone()),
                earlier.dir.clone(),
            ),
            _ => (source(&table.require("from")?, dir)?, dir.to_owned()),
        };
        let to = table.section("to", &DESTINATIONS)?;
        let (to_var, to_env, to_providers, to_backend, to_http) = earlier
            .map(|spec| {
                (
                    spec.to_var,
                    spec.to_env,
                    spec.to_providers,
                    spec.to_backend,
                    spec.to_http,
                )
            })
            .unwrap_or_default();
        let spec = SecretSpec {
            name: entry.key.to_owned(),
            source,
            field,
            dir,
            is_request: false,
            to_var: match to.get("var") {
                Some(variable) => Some(variable.string()?.to_owned()),
                None => to_var,
            },
            to_env: match to.get("env") {
                Some(name) => Some(environment_name(&name)?),
                None => to_env,
            },
            to_providers: to
                .get("provider")
                .map_or(Ok(to_providers), |names| providers(&names))?,
            to_backend: to
                .get("backend")
                .map_or(Ok(to_backend), |_| to.flag("backend"))?,
            to_http: http_destination(&to)?.unwrap_or(to_http),
        };

        if let Some(scope) = to
            .get("provider")
            .or(to.get("backend"))
            .filter(|_| spec.to_env.is_none())
        {
            return Err(scope.problem("needs `env` beside it, with the variable's name"));
        }

        let clashes = |other: &&SecretSpec| {
            (spec.to_var.is_some() && spec.to_var == other.to_var)
                || spec.shares_variable_with(other)
        };
        if let Some(other) = specs.iter().find(clashes) {
            return Err(entry.problem(&format!(
                "goes to the same place as `secrets.{}`",
                other.name
            )));
        }
        specs.push(spec);
    }
    Ok(())
}

/// Reads the name of a secret that must have been declared.
pub(super) fn declared(entry: &Entry<'_>, secrets: &[SecretSpec]) -> Result<String, Problem> {
    let name = entry.string()?;
    let names = || secrets.iter().map(|secret| &*secret.name);
    if names().any(|declared| declared == name) {
        return Ok(name.to_owned());
    }
    let help = suggest::did_you_mean(name, names());
    let help = help.unwrap_or_else(|| {
        "declare it in a `[secrets.NAME]` table, and give its name here".to_owned()
    });
    Err(entry.problem("is not a declared secret").with_help(help))
}

fn source(from: &Entry<'_>, dir: &Path) -> Result<(Source, Option<ValuePath>), Problem> {
    let example =
        "write `from = { env = \"NAME\" }`, or `file`, `command` or `store` in place of `env`";
    let mut sources = from
        .members()
        .map_err(|problem| problem.with_help(example))?;
    let table = from.table(&["env", "file", "command", "store", "field"])?;
    sources.retain(|member| member.key != "field");
    let source = match &sources[..] {
        [env] if env.key == "env" => Source::Env(environment_name(env)?),
        [file] if file.key == "file" => Source::File(disk::normalize(dir, file.string()?)),
        [command] if command.key == "command" => Source::Command(command.command()?),
        [store] => Source::Store(store.string()?.to_owned()),
        _ => {
            return Err(from
                .problem("must name exactly one source")
                .with_help(example));
        }
    };
    Ok((
        source,
        table
            .get("field")
            .map(|field| field.value_path())
            .transpose()?,
    ))
}

/// Reads `http`, `url` and `body` of a secret's `to`. They go together, also over an extended file's.
fn http_destination(to: &Table<'_>) -> Result<Option<HttpDestination>, Problem> {
    if to.get("http").is_none() {
        return match to.get("url").or(to.get("body")) {
            Some(part) => Err(part.problem("needs `http` beside it, with the origins")),
            None => Ok(None),
        };
    }

    let origin = |entry: &Entry<'_>| {
        let origin =
            entry.pattern(|text| UrlPattern::parse(text.strip_suffix('/').unwrap_or(text)))?;
        if origin.has_any_host() {
            Err(entry.problem("must name a host"))
        } else if !origin.is_confidential() {
            Err(entry.problem("must use https, unless it is on loopback"))
        } else {
            Ok(origin)
        }
    };
    Ok(Some(HttpDestination {
        origins: to.each("http", origin)?,
        url: to.flag("url")?,
        body: to.flag("body")?,
    }))
}

/// Reads one provider's address, or a list of them.
fn providers(names: &Entry<'_>) -> Result<Vec<String>, Problem> {
    let entries = names.items().unwrap_or_else(|_| vec![names.clone()]);
    let provider = |entry: &Entry<'_>| {
        let text = Some(entry.string()?).filter(|text| text.contains('/'));
        let provider = text.and_then(|text| Provider::parse(text, Flavor::Terraform));
        let provider = provider.ok_or_else(|| {
            entry.problem("must be a provider's address, such as \"hashicorp/aws\"")
        })?;
        Ok(provider.short().to_owned())
    };
    // That would give the secret to all.
    if entries.is_empty() {
        return Err(names.problem("is empty"));
    }
    entries.iter().map(provider).collect()
}

fn environment_name(entry: &Entry<'_>) -> Result<String, Problem> {
    let name = entry.string()?;
    if !is_environment_name(name) {
        return Err(entry.problem("must be just the name of an environment variable"));
    }
    Ok(name.to_owned())
}

pub(super) fn is_environment_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(['=', '$', '\0']) && !name.contains(char::is_whitespace)
}
