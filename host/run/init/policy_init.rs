//! `init` under a policy: the module is looked at first, and gets only what was allowed.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use crate::Error;
use crate::config::{BoundPolicy, ChosenBackend, policy_denied};
use crate::module;
use crate::module::survey::Surveyed;
use crate::os::disk;
use crate::report::Result;
use crate::terraform::relay::{Code, Offered};
use crate::terraform::{self, Cli, InitOptions, WorkDir};

/// Each provider is a download, and a process in every call of the CLI.
const MAX_PROVIDERS: usize = 100;

/// Returns a digest of all the code that the policy was held against, less what `is_generated`.
pub(crate) async fn init(
    policy: &Arc<BoundPolicy>,
    cli: &mut Cli,
    chosen: Option<ChosenBackend>,
    options: InitOptions<'_>,
    is_generated: impl Fn(&str) -> bool,
) -> Result<String> {
    let chosen = Arc::new(chosen);
    let (mut surveyed, mut code) = survey(policy, cli, &chosen, Vec::new()).await?;
    // The survey checks the module's own block together with the settings for it.
    if let Some(backend) = &*chosen
        && !surveyed.backends.contains(&backend.r#type)
    {
        policy.check_backend(&backend.r#type, &Vec::new(), Some(backend))?;
    }
    if surveyed.needs_download {
        cli.get().await?;
        let downloaded = cli
            .installed_modules()?
            .into_iter()
            .filter(|module| module.is_downloaded);
        (surveyed, code) = survey(
            policy,
            cli,
            &chosen,
            downloaded.map(|module| module.dir).collect(),
        )
        .await?;
    }

    let plugins = cli.work_dir.data_dir.join("offered");
    disk::create_private_dir(&plugins).map_err(|cause| Error::file("create", &plugins, cause))?;
    let mut options = InitOptions {
        plugin_dir: Some(&plugins),
        has_modules: surveyed.needs_download,
        ..options
    };

    let mut required = surveyed.providers.clone();
    let mut offered = Offered::new();
    let hindrance = cli.hindrance(options.backend);
    let can_relay = hindrance.is_none();
    loop {
        if offered.len() + required.len() > MAX_PROVIDERS {
            return Err(policy_denied("more than 100 providers"));
        }
        offered.extend(cli.offer(&required, options.upgrade, &plugins).await?);
        let linked = cli
            .link_packages(can_relay && options.may_attach(), Some(&offered))
            .await?;
        if code.admits(&linked) {
            options.attached = linked.into_keys().collect();
        }

        // Only the CLI can tell which providers the state names, wherever that is kept.
        let missing = cli
            .init_unless_missing(&options, &offered.keys().cloned().collect())
            .await?;
        if missing.is_empty() {
            break;
        }
        for provider in &missing {
            policy
                .check_provider(provider)
                .map_err(|error| error.at("the state, or a test"))?;
        }
        required = missing
            .into_iter()
            .map(|provider| (provider, BTreeSet::new()))
            .collect();
    }

    check_initialised(cli, &surveyed, options.backend.unwrap_or("local"))?;
    if can_relay {
        cli.relay_providers(Some(code), Some(&offered)).await?;
    }
    cli.require_relay_where_needed(hindrance.as_deref())?;
    Ok(digest(&cli.work_dir, &surveyed, is_generated))
}

/// Holds the CLI's own records against the survey, in case the two read a file differently.
fn check_initialised(cli: &Cli, surveyed: &Surveyed, backend: &str) -> Result<()> {
    for module in cli.installed_modules()? {
        let was_seen = |as_test| surveyed.dirs.contains(&(module.dir.clone(), as_test));
        if !was_seen(false) && !was_seen(module.is_test) {
            let dir = disk::relative(&cli.work_dir.module_dir, &module.dir);
            return Err(policy_denied(format!(
                "the module in {dir}, which it did not see"
            )));
        }
    }

    let initialised = terraform::initialised_backend(&cli.work_dir.data_dir)?.r#type;
    if initialised != backend {
        return Err(policy_denied(format!(
            "the `{initialised}` backend, where it saw `{backend}`"
        )));
    }
    Ok(())
}

fn digest(work_dir: &WorkDir, surveyed: &Surveyed, is_generated: impl Fn(&str) -> bool) -> String {
    let line = |((path, is_test), digest): (&(PathBuf, bool), &String)| {
        // Downloaded modules lie somewhere new in each run.
        let name = match path.strip_prefix(&work_dir.data_dir) {
            Ok(downloaded) if !(work_dir.is_apart() && path.starts_with(&work_dir.module_dir)) => {
                format!("\0{}", downloaded.display())
            }
            _ => disk::relative(&work_dir.module_dir, path),
        };
        (!is_generated(&name)).then(|| format!("{name}\0{is_test}\0{digest}"))
    };
    let lines: BTreeSet<_> = surveyed.digests.iter().filter_map(line).collect();
    disk::digest(format!("policy\0{}", String::from_iter(lines)).as_bytes())
}

async fn survey(
    policy: &Arc<BoundPolicy>,
    cli: &Cli,
    chosen: &Arc<Option<ChosenBackend>>,
    downloaded: Vec<PathBuf>,
) -> Result<(Surveyed, Code)> {
    let policy = policy.clone();
    let chosen = chosen.clone();
    let work_dir = cli.work_dir.clone();
    let flavor = cli.program.flavor;

    let work = move || {
        let runs_commands = Cell::new(false);
        let surveyed = module::survey::survey(&work_dir.module_dir, flavor, downloaded, &|used| {
            Code::note(&used, &runs_commands);
            policy.check_use(used, Option::as_ref(&chosen), &work_dir.modules_dir())
        })?;
        let code = Code::new(&surveyed, runs_commands.get());
        Ok((surveyed, code))
    };
    cli.reporter
        .control
        .unless_stopped(disk::off_executor(work))
        .await??
}
