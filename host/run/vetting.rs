//! `init` under a policy: the module is looked at first, and gets only what was allowed.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use crate::config::{ChosenBackend, Fence, never};
use crate::error::Result;
use crate::terraform::{self, Cli, InitOptions, Module, Requirements, Surveyed};
use crate::{Error, disk};

/// Each is a download, and a process in every call of the CLI.
const MAX_PROVIDERS: usize = 100;

/// Returns a digest of all the code that the policy was held against, less what `is_generated`.
pub(super) async fn init(
    fence: &Arc<Fence>,
    cli: &mut Cli,
    module: &Module,
    chosen: Option<ChosenBackend>,
    options: InitOptions<'_>,
    is_generated: impl Fn(&str) -> bool,
) -> Result<String> {
    // The survey checks the module's own block together with the settings for it.
    let own = module.backend.as_ref().map(|it| &it.r#type);
    if let Some(alone) = chosen.as_ref().filter(|it| Some(&it.r#type) != own) {
        fence.check_backend(&alone.r#type, &Vec::new(), Some(alone))?;
    }
    let chosen = Arc::new(chosen);
    let mut surveyed = survey(fence, cli, &chosen, Vec::new()).await?;
    if surveyed.needs_download {
        cli.get().await?;
        let downloaded = cli.installed_modules()?.into_iter().filter(|it| it.is_downloaded);
        surveyed = survey(fence, cli, &chosen, downloaded.map(|it| it.dir).collect()).await?;
    }

    let plugins = cli.site.data_dir.join("offered");
    disk::create_private_dir(&plugins).map_err(|cause| Error::file("create", &plugins, cause))?;
    let options =
        InitOptions { plugin_dir: Some(&plugins), has_modules: surveyed.needs_download, ..options };
    let (mut required, mut offered) = (surveyed.providers, BTreeSet::new());
    loop {
        offered.extend(required.keys().cloned());
        if offered.len() > MAX_PROVIDERS {
            return Err(never("more than 100 providers"));
        }
        cli.offer(&required, options.upgrade, &plugins).await?;
        // Only the CLI can tell which providers the state names, wherever that is kept.
        let missing = cli.init_unless_missing(&options, &offered).await?;
        if missing.is_empty() {
            break;
        }
        for provider in &missing {
            fence.check_provider(provider).map_err(|error| error.at("the state, or a test"))?;
        }
        required = Requirements::from_iter(missing.into_iter().map(|it| (it, BTreeSet::new())));
    }

    if let Some(unseen) =
        cli.installed_modules()?.iter().find(|it| !surveyed.dirs.contains(&it.dir))
    {
        let dir = disk::relative(&cli.site.dir, &unseen.dir);
        return Err(never(format!("the module in {dir}, which it did not see")));
    }
    // Downloaded modules lie somewhere new in each run, so only a file's own name counts.
    let written = surveyed.digests.iter().filter(|(path, _)| !is_generated(path));
    let mut files: Vec<_> = written
        .map(|(path, digest)| format!("{}\0{digest}", path.rsplit('/').next().unwrap_or(path)))
        .collect();
    files.sort();
    Ok(disk::digest(format!("policy\0{}", files.concat()).as_bytes()))
}

async fn survey(
    fence: &Arc<Fence>,
    cli: &Cli,
    chosen: &Arc<Option<ChosenBackend>>,
    downloaded: Vec<PathBuf>,
) -> Result<Surveyed> {
    let (fence, chosen, site) = (fence.clone(), chosen.clone(), cli.site.clone());
    let flavor = cli.program.flavor;
    let work = move || {
        terraform::survey(&site.dir, flavor, downloaded, &|used| {
            fence.check_use(used, Option::as_ref(&chosen), &site.data_dir)
        })
    };
    cli.reporter.control.unless_stopped(disk::off_executor(work)).await??
}
