//! `[secrets.NAME]`.

use std::path::{Path, PathBuf};

use super::entry::{Entry, Problem, Table};
use crate::http::UrlPattern;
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
    /// The name under which the CLI finds it in its environment.
    pub to_env: Option<String>,
    /// Where a step may send it. By default that is nowhere.
    pub to_http: HttpDestination,
}

impl SecretSpec {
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
pub(super) const DESTINATIONS: [&str; 5] = ["var", "env", "http", "url", "body"];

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
        let (to_var, to_env, to_http) = earlier
            .map(|spec| (spec.to_var, spec.to_env, spec.to_http))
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
            to_http: http_destination(&to)?.unwrap_or(to_http),
        };

        let same =
            |ours: &Option<String>, theirs: &Option<String>| ours.is_some() && ours == theirs;
        if let Some(other) = specs
            .iter()
            .find(|other| same(&spec.to_var, &other.to_var) || same(&spec.to_env, &other.to_env))
        {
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
