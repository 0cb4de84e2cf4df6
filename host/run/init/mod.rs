//! The init stage: decides what to tell `init` about the backend, and runs it.

mod backend_memory;
mod policy_init;

use backend_memory::BackendMemory;
use tokio::sync::MutexGuard;

use super::prepare::backend::{self, Backend};
use super::retry::Attempts;
use super::state_files;
use crate::config::StackDirs;
use crate::module::{LOCK_FILE, Module};
use crate::os::disk;
use crate::report::Result;
use crate::step::{GeneratedFiles, Ledger};
use crate::terraform::{self, BackendConfig, Cli, InitOptions};
use crate::{BackendChange, Error, Json, RunOptions, Stack};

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
        let local_settings = self.lead_to_stack(cli)?;
        let init_options = self.init_options(
            cli,
            generated.ledger(),
            memory.as_ref(),
            local_settings.as_deref(),
        );

        if matches!(
            init_options.change,
            BackendChange::MigrateState | BackendChange::ForceCopy
        ) {
            cli.work_dir.require_state_in_reach()?;
        }

        let mut attempts = Attempts::new(self.stack, &cli.reporter);
        let mut module_digest = loop {
            match self.run_once(cli, generated, init_options.clone()).await {
                Ok(digest) => break digest,
                Err(error) => attempts.wait_after(error).await?,
            }
        };
        cli.work_dir.keep_lock_file()?;
        if let Some(copy) = &self.stack.working_copy {
            module_digest = disk::digest(format!("{module_digest} {}", copy.digest).as_bytes());
        }

        if let Some(memory) = memory {
            let initialised = terraform::initialised_backend(&cli.work_dir.data_dir)?;
            memory.update(&initialised, self.options.backend_change)?;
        }
        self.dirs.records.leave_pointer();
        Ok(module_digest)
    }

    async fn run_once(
        &self,
        cli: &mut Cli,
        generated: &mut GeneratedFiles,
        init_options: InitOptions<'_>,
    ) -> Result<String> {
        let Some(policy) = self.stack.trust.module_policy() else {
            return self.run_trusted(cli, generated, &init_options).await;
        };
        self.options.overrides.check_backend(self.module)?;
        let chosen = self
            .chosen
            .map(|backend| backend.for_policy(&cli.reporter.secrets));
        let is_generated = |name: &str| generated.fingerprints().contains_key(name);
        policy_init::init(policy, cli, chosen, init_options, is_generated).await
    }

    /// Links a working copy to its stack. Returns the settings that its backend needs, if that is `local`.
    fn lead_to_stack(&self, cli: &Cli) -> Result<Option<Vec<(&'static str, Json)>>> {
        let work_dir = &cli.work_dir;
        if !work_dir.is_apart() {
            return Ok(None);
        }
        let is_local = backend::effective_type(self.chosen, self.module)
            .is_none_or(|r#type| r#type == "local");
        work_dir.link_to_stack(is_local)?;
        if !is_local {
            return Ok(None);
        }

        let wanted = self.wanted.ok_or_else(|| {
            Error::invalid("the `local` backend has a computed path, so tfbox cannot keep its state in the stack's directory")
                .with_help("set the path under `[backend]`")
        })?;
        require_no_cached_state(self.stack, wanted)?;
        Ok(Some(work_dir.local_settings(wanted)))
    }

    fn init_options<'a>(
        &'a self,
        cli: &Cli,
        ledger: &Ledger,
        memory: Option<&BackendMemory>,
        local_settings: Option<&'a [(&'static str, Json)]>,
    ) -> InitOptions<'a> {
        let r#type =
            backend::effective_type(self.chosen, self.module).or(local_settings.map(|_| "local"));
        let settings: Vec<_> = match (local_settings, self.chosen) {
            (Some(settings), _) => settings
                .iter()
                .map(|(name, value)| (*name, value))
                .collect(),
            (None, Some(backend)) => backend
                .settings
                .iter()
                .map(|(name, setting)| (&**name, &setting.value))
                .collect(),
            (None, None) => Vec::new(),
        };
        // Given no settings at all, the CLI would keep those that a step has since stopped making.
        let must_pass = !settings.is_empty()
            || (ledger.backend_settings && r#type.is_some_and(|name| name != "cloud"));

        let has_new_login =
            |wanted| backend::has_new_login(&cli.work_dir.data_dir, wanted, must_pass);
        // The CLI knows one local state by another path once the stack has gained or lost a source.
        let is_same_file = |wanted: &BackendConfig| {
            let data_dir = &cli.work_dir.data_dir;
            wanted.r#type == "local"
                && cli.work_dir.has_moved_since_init()
                && terraform::initialised_backend(data_dir)
                    .is_ok_and(|recorded| wanted.is_same_place_as(&recorded))
        };
        let change = match memory {
            Some(memory) => memory.change_for_init(self.options.backend_change),
            None if self.wanted.is_some_and(has_new_login) => BackendChange::Reconfigure,
            None if self.wanted.is_some_and(is_same_file) => BackendChange::Reconfigure,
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

        if init_options.backend.is_some() {
            state_files::reserve_backend_record(self.stack, cli, self.wanted).await;
        }
        self.init_and_relay(cli, init_options).await?;

        generated.update_ledger(|ledger| ledger.backend_settings = has_settings)?;
        Ok(self
            .module
            .digest(|name| generated.fingerprints().contains_key(name)))
    }

    /// Runs `init`, which is spared the providers that are at hand, and has the host take them all over.
    async fn init_and_relay(&self, cli: &mut Cli, plain: &InitOptions<'_>) -> Result<()> {
        let hindrance = cli.hindrance(plain.backend);
        let can_relay = hindrance.is_none();
        let linked = cli
            .link_packages(can_relay && plain.may_attach(), None)
            .await?;
        let is_cache_read = linked.is_empty() || cli.lacks_packages(&linked);
        let _turn = share_plugin_cache(cli, self.options, is_cache_read).await?;
        let attached = linked.keys().cloned().collect();
        cli.init(&InitOptions {
            attached,
            ..plain.clone()
        })
        .await?;
        if !can_relay {
            return cli.require_relay_where_needed(hindrance.as_deref());
        }

        // The CLI has held none of those against the modules' constraints. In any doubt it must.
        let code = cli.read_code().await?;
        if !linked.is_empty() && !code.as_ref().is_some_and(|code| code.admits(&linked)) {
            cli.init(plain).await?;
        }
        cli.relay_providers(code, None).await?;
        cli.require_relay_where_needed(None)
    }
}

/// The CLI's plugin cache does not bear two `init`s at once. With no lock file it is not even read,
/// but written again, under the providers that other stacks are running. So an `init` that
/// has nothing to read from it gets one of its own.
async fn share_plugin_cache<'a>(
    cli: &mut Cli,
    options: &'a RunOptions,
    is_read: bool,
) -> Result<Option<MutexGuard<'a, ()>>> {
    let turn = options
        .output_cache
        .as_ref()
        .and_then(|cache| cache.init_turn.as_ref());
    let environment = &cli.work_dir.host.environment;
    let Some(turn) = turn.filter(|_| terraform::cli_config::has_plugin_cache(environment)) else {
        return Ok(None);
    };

    if is_read && cli.work_dir.module_dir.join(LOCK_FILE).exists() && !options.upgrade {
        return cli
            .reporter
            .control
            .unless_stopped(turn.lock())
            .await
            .map(Some);
    }

    let own_cache = cli.work_dir.own_plugin_cache();
    disk::create_private_dir(&own_cache)
        .map_err(|cause| Error::file("create", &own_cache, cause))?;
    cli.environment
        .changes
        .push(("TF_PLUGIN_CACHE_DIR".to_owned(), Some(own_cache.into())));
    Ok(None)
}

/// Terragrunt keeps the local state of a unit with a source in its cache. A run that found none in
/// the stack would create everything again.
fn require_no_cached_state(stack: &Stack, wanted: &BackendConfig) -> Result<()> {
    let Some(state) = wanted
        .local_state(&stack.dir, "default")
        .filter(|state| !state.exists())
    else {
        return Ok(());
    };
    let mut pending = vec![stack.dir.join(".terragrunt-cache")];
    while let Some(dir) = pending.pop().filter(|dir| !dir.is_symlink()) {
        for entry in dir.read_dir().into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else {
                continue;
            };
            if metadata.is_dir() && entry.file_name() != ".terraform" && entry.file_name() != ".git"
            {
                pending.push(entry.path());
            } else if metadata.len() > 0 && Some(&*entry.file_name()) == state.file_name() {
                let [cached, wanted] =
                    [&entry.path(), &state].map(|path| disk::relative(&stack.dir, path));
                return Err(Error::invalid(format!(
                    "the stack has no state, and Terragrunt has one in {cached}"
                ))
                .with_help(format!("move it to {wanted}, or delete it if it is stale")));
            }
        }
    }
    Ok(())
}
