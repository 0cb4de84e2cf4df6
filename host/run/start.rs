//! From a stack to an initialised run.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;

use tokio::sync::MutexGuard;
use tracing::{Instrument, Span, info_span};

use super::prepare::inputs::Inputs;
use super::prepare::{BackendMemory, CliSelector, Preparation, backend, environment, policy_init};
use super::{Run, RunOptions, intent, state_files};
use crate::control::Reporter;
use crate::module::{LOCK_FILE, Module};
use crate::os::records::RecordDirs;
use crate::os::{Scratch, cache_dir, disk};
use crate::plan::saved::Header;
use crate::program::Program;
use crate::report::Result;
use crate::runtime::fetch_secrets;
use crate::step::GeneratedFiles;
use crate::terraform::{
    self, BackendConfig, Cli, InitOptions, Location, Overrides, OwnRank, SharedFlags, WorkDir,
};
use crate::{BackendChange, Control, Error, Flavor, Runtime, Stack, StepKind};

impl Runtime {
    /// Fetches the secrets, runs the `vars`, `backend` and `files` steps, and then `init`. Under a
    /// policy, the module is checked before the CLI loads it.
    pub async fn start(
        &self,
        stack: &Stack,
        options: &RunOptions,
        control: &Control,
    ) -> Result<Run> {
        let reporter = Reporter::new(control);
        reporter.clean(start(self, stack, options, None, &reporter).await)
    }
}

/// `planned` is the header of the saved plan that the run is for.
pub(crate) async fn start(
    runtime: &Runtime,
    stack: &Stack,
    options: &RunOptions,
    planned: Option<&Header>,
    reporter: &Reporter,
) -> Result<Run> {
    let span =
        info_span!("run", stack = %stack.dir.display(), workspace = options.workspace_of(stack));
    let starting = info_span!(parent: &span, "start");
    prepare_and_init(runtime, stack, options, planned, reporter, span)
        .instrument(starting)
        .await
}

async fn prepare_and_init(
    runtime: &Runtime,
    stack: &Stack,
    options: &RunOptions,
    planned: Option<&Header>,
    reporter: &Reporter,
    span: Span,
) -> Result<Run> {
    let dir = &stack.dir;
    if !stack.has_file() && stack.trust.is_full() && stack.steps.is_empty() {
        // Installs nothing for a directory that is no stack at all, and leaves nothing in it.
        require_files(dir, &Module::read(dir, stack.syntax(), &[])?)?;
    }
    let (program, version) = match options.supplied {
        // A controller has chosen it.
        Some(_) => (Program::find(stack.cli)?, None),
        None => CliSelector::of(stack).await?.program(reporter).await?,
    };
    intent::check_withheld(stack, options, program.flavor)?;
    let mut work_dir = claim(runtime, stack)?;

    let mut generated = GeneratedFiles::new(stack, reporter.clone())?;
    let mut prepared = Preparation::begin(
        runtime,
        stack,
        options,
        program.flavor,
        generated.ledger(),
        reporter,
    )
    .await?;
    let secrets = fetch_secrets(stack, reporter).await?;
    prepared.planned = planned;
    prepared.inputs = Inputs::read(runtime, stack, options, &secrets, reporter).await?;
    let called = async {
        prepared.choose(&secrets).await?;
        if generate(&mut prepared, &mut generated).await? {
            prepared.reread_module(program.flavor).await?;
        }
        Ok(())
    };
    let called: Result<()> = called.await;
    prepared.brief_recorder(called.is_ok());
    prepared.steps.write_recordings().await;
    called?;
    require_files(dir, &prepared.module)?;
    require_loadable(stack, &program, &generated)?;
    prepared.check_variables()?;

    let mut unmarked_variables = prepared.unmarked_variables();
    let Preparation {
        module,
        steps,
        variables,
        own_variables,
        backend,
        inputs,
        ..
    } = prepared;
    let in_state_dir = |dir| backend::in_state_dir(dir, backend.as_ref(), &module);
    let backend = stack
        .state_dir
        .as_deref()
        .and_then(in_state_dir)
        .or(backend);
    let overrides = Overrides::write(dir, &module, backend.as_ref().map(|chosen| &*chosen.r#type))?;
    let wanted = backend::effective(stack, backend.as_ref(), &module);
    let mut location = wanted
        .as_ref()
        .and_then(|wanted| locate(stack, wanted, &steps.scope.workspace, &secrets));
    // Nothing else says that two such archives are of one stack.
    if let Some(Location::Remote(digest)) = location
        .as_ref()
        .filter(|_| stack.unpacked.is_some() && stack.state_dir.is_none())
    {
        work_dir.records = RecordDirs::only(cache_dir::for_stack(digest.as_ref())?);
    }
    let mut cli = Cli {
        environment: environment::environment(
            stack,
            &work_dir,
            &secrets,
            &variables,
            options.supplied.as_deref(),
        )?,
        allowed_paths: environment::allowed_paths(stack, &work_dir, &program),
        program,
        work_dir: work_dir.into(),
        // A controller selects it with a call of its own.
        workspace: options
            .named_workspace()
            .filter(|_| options.supplied.is_none()),
        variables: variables.for_cli(&module)?,
        shared_flags: SharedFlags {
            lock_timeout: options.lock_timeout,
            parallelism: options.parallelism,
        },
        reporter: reporter.clone(),
        version: version.map_or_else(OnceLock::new, OnceLock::from),
    };
    cli.variables.beneath = options.supplied_files();
    cli.variables.beneath_is_needed = own_variables
        .iter()
        .any(|own| own.rank == OwnRank::Named && !module.is_planned(&own.name));
    let r#type = backend::effective_type(backend.as_ref(), &module);
    let settings: Vec<_> = backend
        .iter()
        .flat_map(|it| &it.settings)
        .map(|(name, it)| (&**name, &it.value))
        .collect();
    let has_settings = !settings.is_empty();
    // Given no settings at all, the CLI would keep those that a step has since stopped making.
    let must_pass = has_settings
        || (generated.ledger().backend_settings && r#type.is_some_and(|it| it != "cloud"));
    let memory = BackendMemory::open(stack, options)?;
    let change = match &memory {
        Some(memory) => memory.change_for_init(options.backend_change),
        None if wanted.as_ref().is_some_and(|wanted| {
            backend::has_new_login(&cli.work_dir.data_dir, wanted, must_pass)
        }) =>
        {
            BackendChange::Reconfigure
        }
        None => options.backend_change,
    };
    let init = InitOptions {
        backend: r#type,
        settings: must_pass.then_some(settings),
        change,
        upgrade: options.upgrade,
        ..InitOptions::default()
    };
    let module_digest = if let Some(policy) = stack.trust.module_policy() {
        options
            .supplied
            .iter()
            .try_for_each(|it| it.check_backend(&module))?;
        let chosen = backend.as_ref().map(|it| it.for_policy(&reporter.secrets));
        let is_generated = |name: &str| generated.fingerprints().contains_key(name);
        policy_init::init(policy, &mut cli, chosen, init, is_generated).await?
    } else {
        generated.update_ledger(|ledger| ledger.backend_settings |= has_settings)?;
        let _turn = share_plugin_cache(&mut cli, options).await?;
        if r#type.is_some() {
            state_files::reserve_backend_record(stack, &cli, wanted.as_ref()).await;
        }
        cli.init(&init).await?;
        generated.update_ledger(|ledger| ledger.backend_settings = has_settings)?;
        module.digest(|name| generated.fingerprints().contains_key(name))
    };
    if let Some(memory) = memory {
        memory.update(
            &terraform::initialised_backend(&cli.work_dir.data_dir)?,
            options.backend_change,
        )?;
    }
    stack.records.leave_pointer();
    if wanted.is_none() {
        let initialised = terraform::initialised_backend(&cli.work_dir.data_dir)?;
        location = locate(stack, &initialised, &steps.scope.workspace, &secrets);
    }
    for waiting in cli.work_dir.rescued_states() {
        reporter.warn(waiting.to_string(), waiting.help().map(str::to_owned));
    }

    let is_remote = matches!(r#type, Some("cloud" | "remote"));
    // A controller's remote run gives only text, from which no output's name can be read.
    if is_remote && options.supplied.is_some() {
        unmarked_variables.clear();
    }
    let run = Run {
        runtime: runtime.clone(),
        stack: stack.clone(),
        options: options.clone(),
        loses_state: loses_state(&cli.work_dir, &steps.scope.workspace)?,
        is_remote,
        saved_variables: variables.for_saving(&module),
        steps,
        generated,
        module_digest,
        input_digests: inputs.digests(&module),
        missing_inputs: inputs.missing_inputs,
        overrides,
        unmarked_variables,
        location,
        span,
        cli,
    };
    run.guard_state_files().await;
    Ok(run)
}

/// `secrets` has the stack's declared ones, which may go to the backend's environment.
fn locate(
    stack: &Stack,
    backend: &BackendConfig,
    workspace: &str,
    secrets: &BTreeMap<String, String>,
) -> Option<Location> {
    let environment = stack
        .secrets
        .iter()
        .filter_map(|secret| Some((secret.to_env.as_deref()?, &*secrets[&secret.name])));
    backend.location(&stack.dir, workspace, &environment.collect())
}

/// The CLI was chosen before the steps ran, and Terraform would pass over such a file without a word.
fn require_loadable(stack: &Stack, program: &Program, generated: &GeneratedFiles) -> Result<()> {
    let is_tofus = |path: &&String| path.trim_end_matches(".json").ends_with(".tofu");
    match generated.fingerprints().keys().find(is_tofus) {
        Some(path) if stack.cli.is_none() && program.flavor == Flavor::Terraform => {
            Err(Error::invalid(format!(
                "a step has written {path}, which Terraform does not load"
            ))
            .with_help("set `cli` in tfbox.toml"))
        }
        _ => Ok(()),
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
        .and_then(|it| it.init_turn.as_ref());
    let Some(turn) = turn.filter(|_| terraform::cli_config::has_plugin_cache()) else {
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
    let own = cli.work_dir.data_dir.join("plugin-cache");
    disk::create_private_dir(&own).map_err(|cause| Error::file("create", &own, cause))?;
    cli.environment
        .changes
        .push(("TF_PLUGIN_CACHE_DIR".to_owned(), Some(own.into())));
    Ok(None)
}

fn loses_state(work_dir: &WorkDir, workspace: &str) -> Result<bool> {
    let Some(unpacked) = &work_dir.unpacked else {
        return Ok(false);
    };
    Ok(work_dir
        .local_state(workspace)?
        .is_some_and(|it| disk::locate(&work_dir.dir, it).starts_with(unpacked.path())))
}

/// With no files, the CLI would plan to destroy whatever the state holds.
fn require_files(dir: &Path, module: &Module) -> Result<()> {
    if module.has_files {
        return Ok(());
    }
    Err(
        Error::invalid(format!("{} has no Terraform files", dir.display()))
            .with_help("run tfbox in a module's directory, or name one with `-C DIR`"),
    )
}

fn claim(runtime: &Runtime, stack: &Stack) -> Result<WorkDir> {
    let (lock, scratch) = (
        stack.lock()?,
        stack
            .trust
            .module_policy()
            .map(|_| Scratch::new())
            .transpose()?,
    );
    let own_data_dir = scratch.as_ref().map(|it| it.path().join("data"));
    Ok(WorkDir {
        dir: stack.dir.clone(),
        data_dir: own_data_dir.unwrap_or_else(|| terraform::data_dir(&stack.dir)),
        records: stack.records.clone(),
        unpacked: stack.unpacked.clone(),
        scratch: scratch.map(Into::into),
        lock,
        activity: runtime.activity.subscribe(),
    })
}

/// Runs the `files` steps. Returns whether the module's own files may have changed.
async fn generate(prepared: &mut Preparation<'_>, generated: &mut GeneratedFiles) -> Result<bool> {
    let has_module_file = |generated: &GeneratedFiles| {
        generated
            .ledger()
            .files
            .iter()
            .any(|(path, entry)| entry.kind == StepKind::Files && !path.contains('/'))
    };
    // Steps would fail without their inputs, and what they wrote before serves for reading the state.
    if prepared.inputs.are_broken()
        && generated
            .ledger()
            .files
            .values()
            .any(|entry| entry.kind == StepKind::Files)
    {
        return Ok(false);
    }
    let had_module_file = has_module_file(generated);
    for loaded in prepared.steps.of(StepKind::Files) {
        let files = prepared.call_files(&loaded).await?;
        generated
            .commit(
                &mut prepared.steps,
                &loaded.step.name,
                StepKind::Files,
                &files,
            )
            .await?;
    }
    generated.remove_unclaimed(StepKind::Files)?;
    Ok(had_module_file || has_module_file(generated))
}
