//! The init stage: decides what to tell `init` about the backend, and runs it.

mod backend_memory;
mod policy_init;

use backend_memory::BackendMemory;
use tokio::sync::MutexGuard;

use super::prepare::backend::{self, Backend};
use super::state_files;
use crate::config::StackDirs;
use crate::module::{LOCK_FILE, Module};
use crate::os::disk;
use crate::report::Result;
use crate::step::{GeneratedFiles, Ledger};
use crate::terraform::{self, BackendConfig, Cli, InitOptions};
use crate::{BackendChange, Error, RunOptions, Stack};

pub(super) struct Init<'a> {
    pub stack: &'a Stack,
    pub dirs: &'a StackDirs,
    pub options: &'a RunOptions,
    pub module: &'a Module,
    /// The backend that steps chose.
    pub chosen: Option<&'a Backend>,
    /// The backend with the settings of all sources; `None` if only the CLI can tell.
    pub wanted: Option<&'a BackendConfig>,
}

impl Init<'_> {
    /// Returns a digest of the module's code, less the files that steps generate.
    pub async fn run(&self, cli: &mut Cli, generated: &mut GeneratedFiles) -> Result<String> {
        let memory = BackendMemory::open(&cli.work_dir.host, self.stack, self.dirs, self.options)?;
        let init_options = self.init_options(cli, generated.ledger(), memory.as_ref());

        let module_digest = match self.stack.trust.module_policy() {
            Some(policy) => {
                self.options.overrides.check_backend(self.module)?;
                let chosen = self
                    .chosen
                    .map(|backend| backend.for_policy(&cli.reporter.secrets));
                let is_generated = |name: &str| generated.fingerprints().contains_key(name);
                policy_init::init(policy, cli, chosen, init_options, is_generated).await?
            }
            None => self.run_trusted(cli, generated, &init_options).await?,
        };

        if let Some(memory) = memory {
            let initialised = terraform::initialised_backend(&cli.work_dir.data_dir)?;
            memory.update(&initialised, self.options.backend_change)?;
        }
        self.dirs.records.leave_pointer();
        Ok(module_digest)
    }

    fn init_options(
        &self,
        cli: &Cli,
        ledger: &Ledger,
        memory: Option<&BackendMemory>,
    ) -> InitOptions<'_> {
        let r#type = backend::effective_type(self.chosen, self.module);
        let settings: Vec<_> = match self.chosen {
            Some(backend) => backend
                .settings
                .iter()
                .map(|(name, setting)| (&**name, &setting.value))
                .collect(),
            None => Vec::new(),
        };
        // Given no settings at all, the CLI would keep those that a step has since stopped making.
        let must_pass = !settings.is_empty()
            || (ledger.backend_settings && r#type.is_some_and(|name| name != "cloud"));

        let has_new_login =
            |wanted| backend::has_new_login(&cli.work_dir.data_dir, wanted, must_pass);
        let change = match memory {
            Some(memory) => memory.change_for_init(self.options.backend_change),
            None if self.wanted.is_some_and(has_new_login) => BackendChange::Reconfigure,
            None => self.options.backend_change,
        };
        InitOptions {
            backend: r#type,
            settings: must_pass.then_some(settings),
            change,
            upgrade: self.options.upgrade,
            ..InitOptions::default()
        }
    }

    async fn run_trusted(
        &self,
        cli: &mut Cli,
        generated: &mut GeneratedFiles,
        init_options: &InitOptions<'_>,
    ) -> Result<String> {
        // The CLI may record the settings even if it then fails.
        let has_settings = self
            .chosen
            .is_some_and(|backend| !backend.settings.is_empty());
        generated.update_ledger(|ledger| ledger.backend_settings |= has_settings)?;

        let _turn = share_plugin_cache(cli, self.options).await?;
        if init_options.backend.is_some() {
            state_files::reserve_backend_record(self.stack, cli, self.wanted).await;
        }
        cli.init(init_options).await?;

        generated.update_ledger(|ledger| ledger.backend_settings = has_settings)?;
        Ok(self
            .module
            .digest(|name| generated.fingerprints().contains_key(name)))
    }
}

/// The CLI's plugin cache does not bear two `init`s at once. With no lock file it is not even read,
/// but written again, under the providers that other stacks are running.
async fn share_plugin_cache<'a>(
    cli: &mut Cli,
    options: &'a RunOptions,
) -> Result<Option<MutexGuard<'a, ()>>> {
    let turn = options
        .output_cache
        .as_ref()
        .and_then(|cache| cache.init_turn.as_ref());
    let environment = &cli.work_dir.host.environment;
    let Some(turn) = turn.filter(|_| terraform::cli_config::has_plugin_cache(environment)) else {
        return Ok(None);
    };

    if cli.work_dir.dir.join(LOCK_FILE).exists() && !options.upgrade {
        return cli
            .reporter
            .control
            .unless_stopped(turn.lock())
            .await
            .map(Some);
    }

    let own_cache = cli.work_dir.data_dir.join("plugin-cache");
    disk::create_private_dir(&own_cache)
        .map_err(|cause| Error::file("create", &own_cache, cause))?;
    cli.environment
        .changes
        .push(("TF_PLUGIN_CACHE_DIR".to_owned(), Some(own_cache.into())));
    Ok(None)
}
