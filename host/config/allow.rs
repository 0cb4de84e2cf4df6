//! A step's `allow` and `limits`.

use std::path::Path;
use std::time::Duration;

use bytesize::ByteSize;

use super::entry::{Entry, Problem};
use super::{SecretSpec, secrets};
use crate::sandbox::{BackendGrant, CommandPattern, Grants, Limits, NameGlob, PathGlob};

const MAX_TIME: Duration = Duration::from_secs(24 * 60 * 60);

/// With no `declared` secrets, any name counts as one.
pub(crate) fn grants(
    allow: &Entry<'_>,
    dir: &Path,
    declared: Option<&[SecretSpec]>,
) -> Result<Grants, Problem> {
    let keys = [
        "read",
        "write",
        "terraform_code",
        "exec",
        "exec_unconfined",
        "secrets",
        "sensitive",
        "backend",
        "plan_values",
    ];
    let table = allow.table(&keys, &[])?;
    let unfit = |entry: &Entry<'_>, cause: String| {
        entry.problem(&format!("is not a valid pattern: {cause}"))
    };
    let path = |entry: &Entry<'_>| {
        PathGlob::parse(dir, entry.string()?).map_err(|cause| unfit(entry, cause))
    };
    let name =
        |entry: &Entry<'_>| NameGlob::parse(entry.string()?).map_err(|cause| unfit(entry, cause));
    let command = |entry: &Entry<'_>| {
        let example = "this is a list of commands, each a list itself, as in [[\"date\", \"+%Y\"]]";
        let words = entry.command().map_err(|problem| problem.with_help(example))?;
        CommandPattern::parse(words).map_err(|cause| unfit(entry, cause))
    };
    Ok(Grants {
        read: table.each("read", path)?,
        write: table.each("write", path)?,
        terraform_code: table.get("terraform_code").map_or(Ok(false), |it| it.boolean())?,
        plan_values: table.get("plan_values").map_or(Ok(false), |it| it.boolean())?,
        exec: table.each("exec", command)?,
        exec_unconfined: table.each("exec_unconfined", command)?,
        secrets: table.each("secrets", |entry| match declared {
            Some(declared) => secrets::declared(entry, declared),
            None => entry.string().map(str::to_owned),
        })?,
        sensitive: table.each("sensitive", name)?,
        backend: table.get("backend").map(|it| backend(&it)).transpose()?,
    })
}

fn backend(entry: &Entry<'_>) -> Result<BackendGrant, Problem> {
    let table = entry.table(&["type", "keys"], &[])?;
    Ok(BackendGrant {
        r#type: table.require("type")?.string()?.to_owned(),
        keys: table.get("keys").map_or(Ok(Vec::new()), |keys| keys.strings())?,
    })
}

pub(crate) fn limits(entry: &Entry<'_>) -> Result<Limits, Problem> {
    let table = entry.table(&["time", "memory", "output", "log", "files", "file_bytes"], &[])?;
    let default = Limits::default();
    let size = |key, default| {
        let Some(entry) = table.get(key) else { return Ok(default) };
        let size = entry.string().ok().and_then(|text| text.parse::<ByteSize>().ok());
        size.map(|size| size.as_u64())
            .ok_or_else(|| entry.problem("must be a size in quotes, such as \"256MiB\""))
    };
    let time = |entry: Entry<'_>| {
        let time = entry.string().ok().and_then(|text| humantime::parse_duration(text).ok());
        (time.filter(|time| !time.is_zero() && *time <= MAX_TIME)).ok_or_else(|| {
            entry.problem("must be a time of at most a day in quotes, such as \"10s\" or \"2m\"")
        })
    };
    Ok(Limits {
        time: table.get("time").map_or(Ok(default.time), time)?,
        memory: size("memory", default.memory)?,
        output: size("output", default.output)?,
        log: size("log", default.log)?,
        files: table.get("files").map_or(Ok(default.files), |it| it.count())?,
        file_bytes: size("file_bytes", default.file_bytes)?,
    })
}
