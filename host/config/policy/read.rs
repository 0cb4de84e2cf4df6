//! The policy's format.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::bound::{Backends, BoundPolicy, CliRules, Coverage, LanguageRules, Sources};
use super::network;
use super::pattern::Pattern;
use crate::Flavor;
use crate::config::entry::{Entry, Problem, Table};
use crate::config::{StepSource, StepSpec, allow, secrets, steps};
use crate::os::disk;
use crate::sandbox::{CompileLimits, NameGlob};
use crate::terraform::CliLimits;
use crate::value::hcl_text;

type Result<T> = std::result::Result<T, Problem>;

const COMPILE_LIMITS: CompileLimits = CompileLimits {
    time: Duration::from_secs(60),
    memory: 2 << 30,
};

/// Reads a policy for the stack in `dir`, below `root`. The policy's own paths start from `base`.
pub(super) fn read(
    document: &Entry<'_>,
    base: &Path,
    file: Option<&Path>,
    coverage: Coverage,
    root: &Path,
    dir: &Path,
) -> Result<BoundPolicy> {
    let keys = [
        "allow",
        "limits",
        "sources",
        "terraform",
        "backends",
        "remote_state",
        "cli",
        "network",
        "secrets",
        "step",
    ];
    let all = document.table(&keys)?;
    let terraform = language(&all)?;

    let mut secrets = Vec::new();
    let mut steps = Vec::new();
    if let Some(tables) = all.get("secrets") {
        secrets::add(&tables, base, &mut secrets)?;
    }
    steps::add_listed(&all, dir, &secrets, &mut steps)?;
    for (step, entry) in steps
        .iter_mut()
        .zip(all.each("step", |entry| Ok(entry.clone()))?)
    {
        make_mandatory(step, &entry, base)?;
    }

    let ceiling = all.section("allow", &allow::KEYS)?;
    if let Some(backend) = ceiling.get("backend") {
        return Err(backend
            .problem("is not a ceiling")
            .with_help("write a `[backends.TYPE]` table"));
    }
    let limits = all.section(
        "limits",
        &[&allow::LIMITS[..], &["compile_time", "compile_memory"]].concat(),
    )?;

    let (backends, remote_state) = (backends(&all, "backends")?, backends(&all, "remote_state")?);
    let cli = cli(&all, &terraform, base, root, dir)?;

    Ok(BoundPolicy {
        root: root.to_owned(),
        dir: dir.to_owned(),
        file: file.map(Path::to_owned),
        coverage,
        allow: allow::grants_in(&ceiling, root, None)?,
        secret_names: ceiling.each("secrets", |name| name.pattern(NameGlob::parse))?,
        limits: allow::limits_in(&limits)?,
        compile_limits: CompileLimits {
            time: allow::time(&limits, "compile_time", COMPILE_LIMITS.time)?,
            memory: allow::size(&limits, "compile_memory", COMPILE_LIMITS.memory)?,
        },
        sources: sources(&all, root)?,
        network: network::read(&all, [&backends, &remote_state], &steps, cli.unconfined)?,
        backends,
        remote_state,
        cli,
        terraform,
        secrets,
        steps,
    })
}

fn make_mandatory(step: &mut StepSpec, entry: &Entry<'_>, base: &Path) -> Result<()> {
    step.is_from_policy = true;
    if let StepSource::File(path) = &mut step.source {
        *path = disk::normalize(base, &path).to_string_lossy().into_owned();
    }

    // A relative path is in the stack, so a rule that is meant to lie beside the policy would be
    // taken from the tenant.
    let allow = step.written.iter().filter(|(key, _)| *key == "allow");
    let read = allow
        .filter_map(|(_, grants)| grants.node().member("read"))
        .flat_map(|globs| globs.items());
    if read
        .map(|glob| glob.to_text())
        .any(|glob| !glob.starts_with('/') && !glob.starts_with("./"))
    {
        return Err(entry.problem("reads a relative path, which is in the tenant's stack").with_help(
            "write an absolute path for a file of your own, or begin with `./` for one of the stack's",
        ));
    }
    Ok(())
}

fn patterns(table: &Table<'_>, key: &str) -> Result<Vec<Pattern>> {
    table.each(key, |entry| entry.pattern(Pattern::parse))
}

fn sources(all: &Table<'_>, root: &Path) -> Result<Sources> {
    let keys = [
        "steps",
        "modules",
        "providers",
        "secret_env",
        "secret_files",
        "secret_commands",
        "secret_store",
    ];
    let table = all.section("sources", &keys)?;

    let mut step_files = Vec::new();
    let mut step_addresses = Vec::new();
    for entry in table.each("steps", |entry| Ok(entry.clone()))? {
        if entry.string()?.contains("://") {
            step_addresses.push(entry.pattern(Pattern::parse)?);
        } else {
            step_files.push(allow::path_glob(&entry, root)?);
        }
    }

    let provider = |entry: &Entry<'_>| match entry.string()? {
        text if text.contains('/') || text == "**" => {
            entry.pattern(|text| Pattern::parse(&text.to_ascii_lowercase()))
        }
        _ => Err(entry.problem("needs a namespace, as in \"hashicorp/random\"")),
    };
    Ok(Sources {
        step_files,
        step_addresses,
        modules: patterns(&table, "modules")?,
        providers: table.each("providers", provider)?,
        secret_env: patterns(&table, "secret_env")?,
        secret_files: table.each("secret_files", |glob| allow::path_glob(glob, root))?,
        secret_commands: table.each("secret_commands", allow::command_pattern)?,
        secret_store: patterns(&table, "secret_store")?,
    })
}

fn language(all: &Table<'_>) -> Result<LanguageRules> {
    let table = all.section(
        "terraform",
        &[
            "provisioners",
            "blocks",
            "computed_paths",
            "computed_remote_state",
        ],
    )?;
    let names = |key| table.each(key, |name| name.string().map(str::to_owned));
    Ok(LanguageRules {
        provisioners: names("provisioners")?,
        blocks: names("blocks")?,
        computed_paths: table.flag("computed_paths")?,
        computed_remote_state: table.flag("computed_remote_state")?,
    })
}

fn backends(all: &Table<'_>, key: &str) -> Result<Backends> {
    let setting = |parent: &str, entry: &Entry<'_>| {
        let value = entry.json()?;
        if !hcl_text::is_identifier(entry.key) || value.node().is_list() || value.node().is_object()
        {
            return Err(entry
                .problem("must be a setting's name with a pattern or a plain value")
                .with_help("\"**\" allows any value"));
        }
        let pattern = Pattern::parse(&value.to_text()).map_err(|cause| entry.unfit(&cause))?;
        Ok((format!("{parent}{}", entry.key), pattern))
    };
    let backend = |entry: Entry<'_>| {
        let mut settings = BTreeMap::new();
        for member in entry.members()? {
            let (parent, parts) = match member.members() {
                Ok(parts) if !parts.is_empty() => (format!("{}.", member.key), parts),
                _ => (String::new(), vec![member]),
            };
            for part in &parts {
                settings.extend([setting(&parent, part)?]);
            }
        }
        Ok((entry.key.to_owned(), settings))
    };
    all.members_of(key)?.into_iter().map(backend).collect()
}

fn cli(
    all: &Table<'_>,
    terraform: &LanguageRules,
    base: &Path,
    root: &Path,
    dir: &Path,
) -> Result<CliRules> {
    let keys = [
        "name",
        "inherit",
        "stack_env",
        "read",
        "write",
        "programs",
        "unconfined",
        "install",
        "memory",
        "time",
        "printed",
        "processes",
    ];
    let table = all.section("cli", &keys)?;

    let path = |entry: &Entry<'_>| match entry.string()? {
        text if text.contains('*') => Err(entry
            .problem("is a path, not a glob")
            .with_help("a directory covers all below it")),
        text => Ok(disk::locate(base, text)),
    };
    let paths = |key, own: &Path| -> Result<Vec<PathBuf>> {
        Ok([vec![own.to_owned()], table.each(key, path)?].concat())
    };
    let flavor = match table.get("name") {
        Some(name) => Some(Flavor::ALL[name.one_of(&Flavor::ALL.map(Flavor::name))?]),
        None => None,
    };

    let default = CliLimits::default();
    Ok(CliRules {
        flavor,
        inherit: patterns(&table, "inherit")?,
        stack_env: patterns(&table, "stack_env")?,
        read: paths("read", root)?,
        write: paths("write", dir)?,
        programs: table.flag("programs")?
            || terraform
                .provisioners
                .iter()
                .any(|name| name == "local-exec"),
        unconfined: table.flag("unconfined")?,
        install: table.flag("install")?,
        limits: CliLimits {
            memory: allow::size(&table, "memory", default.memory)?,
            time: allow::time(&table, "time", default.time)?,
            printed: allow::size(&table, "printed", default.printed)?,
            processes: allow::count(&table, "processes", default.processes as u64)? as usize,
        },
    })
}
