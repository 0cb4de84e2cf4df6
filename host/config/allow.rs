//! A step's `allow` and `limits`.

use std::path::Path;
use std::time::Duration;

use bytesize::ByteSize;
use http::Method;

use super::entry::{Entry, Problem, Table};
use super::{SecretSpec, secrets};
use crate::http::UrlPattern;
use crate::network::Destination;
use crate::sandbox::{
    BackendGrant, CommandPattern, Grants, HttpGrant, Limits, NameGlob, PathGlob, VariableGrant,
};

const MAX_TIME: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) const KEYS: [&str; 12] = [
    "read",
    "write",
    "terraform_code",
    "exec",
    "exec_unconfined",
    "env",
    "network",
    "http",
    "secrets",
    "sensitive",
    "backend",
    "plan_values",
];
pub(super) const LIMITS: [&str; 7] = [
    "time",
    "memory",
    "output",
    "log",
    "files",
    "file_bytes",
    "requests",
];

/// Reads an `allow` table. If `declared` is `None`, any name counts as a secret's.
pub(crate) fn grants(
    allow: &Entry<'_>,
    dir: &Path,
    declared: Option<&[SecretSpec]>,
) -> Result<Grants, Problem> {
    grants_in(&allow.table(&KEYS)?, dir, declared)
}

pub(super) fn grants_in(
    table: &Table<'_>,
    dir: &Path,
    declared: Option<&[SecretSpec]>,
) -> Result<Grants, Problem> {
    Ok(Grants {
        read: table.each("read", |glob| path_glob(glob, dir))?,
        write: table.each("write", |glob| path_glob(glob, dir))?,
        terraform_code: table.flag("terraform_code")?,
        plan_values: table.flag("plan_values")?,
        exec: table.each("exec", command_pattern)?,
        exec_unconfined: table.each("exec_unconfined", command_pattern)?,
        env: table.each("env", |variable| variable.pattern(VariableGrant::parse))?,
        network: table.each("network", |entry| entry.pattern(Destination::parse))?,
        http: table.each("http", http)?,
        secrets: table.each("secrets", |entry| match declared {
            Some(declared) => secrets::declared(entry, declared),
            None => entry.string().map(str::to_owned),
        })?,
        sensitive: table.each("sensitive", |name| name.pattern(NameGlob::parse))?,
        backend: table
            .get("backend")
            .map(|grant| backend(&grant))
            .transpose()?,
    })
}

pub(super) fn path_glob(entry: &Entry<'_>, dir: &Path) -> Result<PathGlob, Problem> {
    entry.pattern(|text| PathGlob::parse(dir, text))
}

pub(super) fn command_pattern(entry: &Entry<'_>) -> Result<CommandPattern, Problem> {
    let example = "this is a list of commands, each a list itself, as in [[\"date\", \"+%Y\"]]";
    let words = entry
        .command()
        .map_err(|problem| problem.with_help(example))?;
    CommandPattern::parse(words).map_err(|cause| entry.unfit(&cause))
}

/// Reads an entry of `allow.http`: a pattern, or a table that has one under `url`.
fn http(entry: &Entry<'_>) -> Result<HttpGrant, Problem> {
    if entry.members().is_err() {
        return Ok(HttpGrant {
            url: entry.pattern(UrlPattern::parse)?,
            methods: Vec::new(),
            sensitive: false,
            private: false,
        });
    }

    let table = entry.table(&["url", "methods", "sensitive", "private"])?;
    let methods = table.each("methods", |method| {
        let name = method.string()?.to_ascii_uppercase();
        Method::from_bytes(name.as_bytes()).map_err(|_| method.problem("is not a method of HTTP"))
    })?;
    if let Some(listed) = table.get("methods").filter(|_| methods.is_empty()) {
        return Err(listed
            .problem("is empty")
            .with_help("leave it out to allow any method"));
    }
    Ok(HttpGrant {
        url: table.require("url")?.pattern(UrlPattern::parse)?,
        methods,
        sensitive: table.flag("sensitive")?,
        private: table.flag("private")?,
    })
}

fn backend(entry: &Entry<'_>) -> Result<BackendGrant, Problem> {
    let table = entry.table(&["type", "keys"])?;
    Ok(BackendGrant {
        r#type: table.require("type")?.string()?.to_owned(),
        keys: table
            .get("keys")
            .map_or(Ok(Vec::new()), |keys| keys.strings())?,
    })
}

pub(crate) fn limits(entry: &Entry<'_>) -> Result<Limits, Problem> {
    limits_in(&entry.table(&LIMITS)?)
}

pub(super) fn limits_in(table: &Table<'_>) -> Result<Limits, Problem> {
    let default = Limits::default();
    Ok(Limits {
        time: time(table, "time", default.time)?,
        memory: size(table, "memory", default.memory)?,
        output: size(table, "output", default.output)?,
        log: size(table, "log", default.log)?,
        files: count(table, "files", default.files)?,
        file_bytes: size(table, "file_bytes", default.file_bytes)?,
        requests: count(table, "requests", default.requests)?,
    })
}

pub(super) fn count(table: &Table<'_>, key: &str, default: u64) -> Result<u64, Problem> {
    table.get(key).map_or(Ok(default), |entry| entry.count())
}

pub(super) fn size(table: &Table<'_>, key: &str, default: u64) -> Result<u64, Problem> {
    let Some(entry) = table.get(key) else {
        return Ok(default);
    };
    let size = entry
        .string()
        .ok()
        .and_then(|text| text.parse::<ByteSize>().ok());
    size.map(|size| size.as_u64())
        .ok_or_else(|| entry.problem("must be a size in quotes, such as \"256MiB\""))
}

pub(super) fn time(table: &Table<'_>, key: &str, default: Duration) -> Result<Duration, Problem> {
    let Some(entry) = table.get(key) else {
        return Ok(default);
    };
    let time = entry
        .string()
        .ok()
        .and_then(|text| humantime::parse_duration(text).ok());
    (time.filter(|time| !time.is_zero() && *time <= MAX_TIME)).ok_or_else(|| {
        entry.problem("must be a time of at most a day in quotes, such as \"10s\" or \"2m\"")
    })
}
