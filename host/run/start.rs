//! The stages that lead from a stack to an initialised [`Run`]. `Start::run` has them in order.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::OnceLock;

use tracing::{Instrument, Span, info_span};

use super::init::Init;
use super::prepare::{Rank, backend, environment};
use super::working_copy::{self, SourceFiles};
use super::{Boxed, CliSelector, Inputs, Preparation, Setting, code, intent};
use crate::config::StackDirs;
use crate::control::Reporter;
use crate::module::Module;
use crate::os::{RecordDirs, Scratch, disk};
use crate::plan::AddedMarks;
use crate::plan::saved::Header;
use crate::program::{Program, Version};
use crate::report::Result;
use crate::runtime::{fetch_secrets, lock_stack};
use crate::step::GeneratedFiles;
use crate::terraform::{
    self, BackendConfig, Cli, ExtraFlag, FoundIn, Location, Overrides, Secrecy, SharedFlags,
    WorkDir,
};
use crate::{Control, Error, Flavor, Operation, Run, RunOptions, Runtime, Stack, StepKind};

impl Runtime {
    /// Fetches the secrets, runs the `vars`, `backend` and `files` steps, and then `init`. Under a
    /// policy, the module is checked before the CLI loads it.
    pub async fn start(
        &self,
        stack: &Stack,
        options: &RunOptions,
        control: &Control,
    ) -> Result<Run> {
        let reporter = &Reporter::new(control);
        let options = &options.with_run_id(&self.host, control);
        let started = start(self, stack, options, None, reporter).await;
        self.unless_unstarted(started, stack, options, reporter)
            .await
    }

    /// Masks the error of a start that has failed, and announces it if the operation calls for that.
    pub(super) async fn unless_unstarted<T>(
        &self,
        started: Result<T>,
        stack: &Stack,
        options: &RunOptions,
        reporter: &Reporter,
    ) -> Result<T> {
        let error = match reporter.clean(started) {
            Ok(started) => return Ok(started),
            Err(error) => error,
        };
        if options
            .context
            .operation
            .is_some_and(Operation::is_announced)
        {
            self.announce_unstarted(stack, options, reporter, Some(&error))
                .await;
        }
        Err(error)
    }
}

/// `saved_plan` is the header of the saved plan that the run is for.
///
/// Its future is boxed and has no name. A caller's own would otherwise be too large for a small stack,
/// and too deep for the compiler.
pub(crate) fn start<'a>(
    runtime: &'a Runtime,
    stack: &'a Stack,
    options: &'a RunOptions,
    saved_plan: Option<&'a Header>,
    reporter: &'a Reporter,
) -> Boxed<'a, Result<Run>> {
    let span = info_span!("run", stack = %stack.dir.display(), workspace = options.workspace_of(&runtime.host, stack));
    let starting = info_span!(parent: &span, "start");

    let start = Start {
        runtime,
        stack,
        options,
        saved_plan,
        reporter,
    };
    Box::pin(async move { start.run(span).await }.instrument(starting))
}

/// What every stage of the start is given.
#[derive(Clone, Copy)]
struct Start<'a> {
    runtime: &'a Runtime,
    stack: &'a Stack,
    options: &'a RunOptions,
    saved_plan: Option<&'a Header>,
    reporter: &'a Reporter,
}

/// The values of the stack's declared secrets, by name.
type SecretValues = BTreeMap<String, String>;

impl<'a> Start<'a> {
    async fn run(&self, span: Span) -> Result<Run> {
        let Self {
            stack,
            options,
            reporter,
            ..
        } = *self;

        // 1. Choose the CLI, and lock the stack. A source is laid out first, since its module has a say in that choice.
        let host = &self.runtime.host;
        let dirs = stack.dirs(host)?;
        let planned = self
            .saved_plan
            .and_then(|header| header.origin.source.as_ref());
        let source =
            working_copy::source_files(self.runtime, stack, &dirs, options, planned, reporter)
                .await?;
        let Some(source) = source else {
            let cli = self.choose_cli().await?;
            let work_dir = lock_work_dir(self.runtime, stack, &dirs)?;
            return Box::pin(self.set_up(span, cli, dirs, work_dir, None)).await;
        };

        let mut work_dir = lock_work_dir(self.runtime, stack, &dirs)?;
        let stack = &source.lay_out_for_run(stack, &dirs, &work_dir).await?;
        work_dir.module_dir = stack.module_dir().to_owned();
        let start = Start { stack, ..*self };
        let cli = start.choose_cli().await?;
        Box::pin(start.set_up(span, cli, dirs, work_dir, Some(&source))).await
    }

    async fn set_up(
        &self,
        span: Span,
        (program, version): (Program, Option<Version>),
        dirs: StackDirs,
        mut work_dir: WorkDir,
        source: Option<&SourceFiles>,
    ) -> Result<Run> {
        let Self {
            stack,
            options,
            reporter,
            ..
        } = *self;
        let host = &self.runtime.host;

        // 2. Let secrets, inputs and steps give the variables, the backend and the generated files.
        let mut generated = GeneratedFiles::new(host, stack, &dirs, reporter.clone())?;
        let source = source.map(|source| (source, &dirs, &work_dir));
        let (prepared, secrets) = Box::pin(self.prepare(&program, &mut generated, source)).await?;
        let module = &prepared.module;
        let workspace = &prepared.steps.scope.workspace;

        // 3. Tell the module which backend it has, and work out where its state is.
        let chosen = prepared.backend.as_ref();
        let r#type =
            backend::effective_type(chosen, module).or(work_dir.is_apart().then_some("local"));
        let overrides = Overrides::write(
            stack.module_dir(),
            module,
            r#type.filter(|_| chosen.is_some() || work_dir.is_apart()),
        )?;
        let wanted = backend::effective(host, stack, chosen, module);
        let own_environment = stack.own_environment(host)?;
        let locate =
            |backend: &BackendConfig| locate(stack, backend, workspace, &own_environment, &secrets);
        let mut location = wanted.as_ref().and_then(locate);
        self.choose_archive_records(&mut work_dir, location.as_ref())?;

        // 4. Run `init`.
        let mut cli = self.set_up_cli(program, version, work_dir, &prepared, &secrets)?;
        let init = Init {
            stack,
            dirs: &dirs,
            options,
            module,
            chosen,
            wanted: wanted.as_ref(),
        };
        let module_digest = Box::pin(init.run(&mut cli, &mut generated)).await?;
        if self
            .saved_plan
            .is_some_and(|header| header.asks_for_schemas)
        {
            cli.relay.ask_for_schemas();
        }
        if wanted.is_none() {
            let initialised = terraform::initialised_backend(&cli.work_dir.data_dir)?;
            location = locate(&initialised);
        }
        for rescued in cli.work_dir.rescued_states() {
            reporter.warn(rescued.to_string(), rescued.help().map(str::to_owned));
        }

        // 5. Keep what the later stages need.
        let is_remote =
            backend::effective_type(chosen, module).is_some_and(terraform::is_remote_backend);
        // A remote run may give only text, from which no output that needs a mark can be read.
        let goes_unmarked = is_remote && options.relaxed.marks_are_optional;
        let mut unmarked_variables = prepared.unmarked_variables();
        let is_partly_secret = |(name, setting): &(String, Setting)| {
            !setting.marked
                && !module.is_secret(name)
                && reporter.secrets.are_in(setting.value.node())
        };
        let secrecy_with_marks = if options.overrides.variables.iter().any(is_partly_secret) {
            Secrecy::Unmarked
        } else {
            Secrecy::Marked
        };
        let secrecy = if unmarked_variables.is_empty() {
            secrecy_with_marks
        } else {
            Secrecy::Unmarked
        };
        if goes_unmarked {
            unmarked_variables.clear();
        }
        let literal_variables = prepared.literal_variables.clone();
        let approved_code = match self.saved_plan {
            Some(header) => header.origin.code.clone(),
            None => Some(code::digest(&cli, &generated, &literal_variables).await?),
        };
        let mut run = Run {
            literal_variables,
            approved_code,
            runtime: self.runtime.clone(),
            stack: stack.clone(),
            dirs,
            options: options.clone(),
            loses_state: loses_state(&cli.work_dir, workspace)?,
            is_remote,
            saved_variables: prepared.saved_variables.clone(),
            constants: prepared.variables.constants(module, &reporter.secrets),
            input_digests: prepared.inputs.digests(module),
            added_marks: AddedMarks {
                variables: unmarked_variables.clone(),
                outputs: if unmarked_variables.is_empty() {
                    BTreeSet::new()
                } else {
                    module.unmarked_outputs()
                },
            },
            unmarked_variables,
            secrecy,
            secrecy_with_marks,
            replans: prepared.replans,
            missing_inputs: prepared.inputs.missing_inputs,
            steps: prepared.steps,
            generated,
            module_digest,
            overrides,
            location,
            owed: Default::default(),
            span,
            cli,
        };
        run.guard_state_files().await;
        run.storing_rescued(Ok(())).await?;
        if let Some(operation) = options.context.operation {
            run.begin(operation);
        }
        Ok(run)
    }

    /// Returns the CLI's program, and its version if that had to be known.
    async fn choose_cli(&self) -> Result<(Program, Option<Version>)> {
        let Self {
            stack,
            options,
            reporter,
            ..
        } = *self;
        let host = &self.runtime.host;
        if !stack.has_file()
            && stack.trust.is_full()
            && stack.steps.is_empty()
            && stack.source.is_none()
        {
            // Installs nothing for a directory that is no stack at all, and leaves nothing in it.
            require_files(&stack.dir, &Module::read(&stack.dir, stack.syntax(), &[])?)?;
        }

        let (program, version) = if options.relaxed.any_cli_version {
            let finding = Program::find(host, stack.cli, CliSelector::asking_dir(stack));
            reporter.control.unless_stopped(finding).await??
        } else {
            CliSelector::for_stack(host, stack)
                .await?
                .program(reporter)
                .await?
        };
        intent::check_withheld(host, stack, options, program.flavor)?;
        Ok((program, version))
    }

    /// Secrets are fetched before any step is called, so that nothing can log one unmasked.
    async fn prepare(
        &self,
        program: &Program,
        generated: &mut GeneratedFiles,
        source: Option<(&SourceFiles, &StackDirs, &WorkDir)>,
    ) -> Result<(Preparation<'a>, SecretValues)> {
        let Self {
            runtime,
            stack,
            options,
            saved_plan,
            reporter,
        } = *self;
        let mut prepared = Preparation::begin(
            runtime,
            stack,
            options,
            program.flavor,
            generated.ledger(),
            reporter,
        )
        .await?;
        prepared.saved_plan = saved_plan;

        let secrets = fetch_secrets(
            &runtime.host,
            stack,
            |secret| prepared.can_do_without(secret),
            reporter,
        )
        .await?;
        prepared.inputs = Inputs::read(runtime, stack, options, &secrets, reporter).await?;
        prepared.steps.offer_secrets(&secrets);

        let calling = async {
            prepared.choose().await?;
            if prepared.generate_files(generated).await? {
                if let Some((source, dirs, work_dir)) = source {
                    source.lay_out_for_run(stack, dirs, work_dir).await?;
                }
                prepared.reread_module(program.flavor).await?;
            }
            Ok(())
        };
        let called: Result<()> = calling.await;
        prepared.write_recordings(called.is_ok()).await;
        called?;

        require_files(&stack.dir, &prepared.module)?;
        require_loadable(stack, program, generated)?;
        let providers = prepared.provider_blocks()?;
        prepared.check_variables().await?;
        terraform::write_provider_blocks(stack.module_dir(), providers.as_ref())?;

        if let Some(dir) = &stack.state_dir
            && let Some(backend) =
                backend::in_state_dir(dir, prepared.backend.as_ref(), &prepared.module)
        {
            prepared.backend = Some(backend);
        }
        Ok((prepared, secrets))
    }

    /// With no `state_dir`, only the location of their state says that two archives are of one stack.
    fn choose_archive_records(
        &self,
        work_dir: &mut WorkDir,
        location: Option<&Location>,
    ) -> Result<()> {
        if self.stack.unpacked.is_some()
            && self.stack.state_dir.is_none()
            && let Some(Location::Remote(digest)) = location
        {
            let host = &self.runtime.host;
            work_dir.records = RecordDirs::only(host, host.dir_for_stack(digest.as_ref())?);
        }
        Ok(())
    }

    /// This is where secrets go into the CLI's environment and into its variables file.
    fn set_up_cli(
        &self,
        program: Program,
        version: Option<Version>,
        work_dir: WorkDir,
        prepared: &Preparation<'_>,
        secrets: &SecretValues,
    ) -> Result<Cli> {
        let Self {
            stack,
            options,
            reporter,
            ..
        } = *self;
        let environment = environment::cli_environment(
            stack,
            &work_dir,
            secrets,
            &prepared.variables,
            &options.overrides,
        )?;

        let on_disk = options.overrides.is_in_file.then_some(Rank::Controller);
        let mut variables =
            prepared
                .variables
                .for_cli(&self.runtime.host, &prepared.module, on_disk)?;
        variables.beneath = options.overrides.var_files.clone();
        let resolved = environment.resolved();
        let encryption = resolved.text("TF_ENCRYPTION").unwrap_or_default();
        variables.for_encryption = prepared
            .variables
            .for_encryption(&prepared.module, encryption);
        variables.beneath_is_needed = prepared.found_variables.iter().any(|found| {
            found.rank == FoundIn::ControllerFile && !prepared.module.is_planned(&found.name)
        });

        let r#type = backend::effective_type(prepared.backend.as_ref(), &prepared.module);
        let stays_local = r#type.is_some_and(terraform::is_remote_backend)
            && !prepared.steps.of_kind(StepKind::Review).is_empty();
        let inherited = || ExtraFlag::parallelism(&resolved).filter(|_| stays_local);
        let shared_flags = SharedFlags {
            lock_timeout: options.lock_timeout,
            parallelism: options.parallelism.or_else(inherited),
            stays_local,
        };

        Ok(Cli {
            environment,
            allowance: environment::allowance(stack, &work_dir, &program),
            limits: stack.trust.cli_limits(),
            program,
            work_dir: work_dir.into(),
            workspace: options
                .named_workspace(&self.runtime.host)
                .filter(|_| !options.relaxed.caller_selects_workspace),
            variables,
            shared_flags,
            reporter: reporter.clone(),
            version: version.map_or_else(OnceLock::new, OnceLock::from),
            grace: options.overrides.grace,
            relay: Default::default(),
            leases: Vec::new(),
        })
    }
}

/// Returns where `backend` keeps the state. `secrets` has the stack's declared secrets, which may
/// go to the backend's environment.
fn locate(
    stack: &Stack,
    backend: &BackendConfig,
    workspace: &str,
    own_environment: &BTreeMap<String, String>,
    secrets: &BTreeMap<String, String>,
) -> Option<Location> {
    let environment = stack
        .secrets
        .iter()
        .filter_map(|secret| Some((secret.cli_variable()?, &*secrets[&secret.name])));
    let plain = own_environment
        .iter()
        .map(|(name, value)| (&**name, &**value));
    backend.location(&stack.dir, workspace, &environment.chain(plain).collect())
}

/// Refuses a generated `.tofu` file if Terraform was chosen for the stack. The choice was made
/// before the steps ran, and Terraform would silently ignore the file.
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

/// Whether the state is a file in an unpacked archive's temporary directory.
fn loses_state(work_dir: &WorkDir, workspace: &str) -> Result<bool> {
    let Some(unpacked) = &work_dir.unpacked else {
        return Ok(false);
    };
    Ok(work_dir
        .local_state(workspace)?
        .is_some_and(|state| disk::locate(&work_dir.dir, state).starts_with(unpacked.path())))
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

/// Locks the stack. A module under a policy also gets a new data directory.
fn lock_work_dir(runtime: &Runtime, stack: &Stack, dirs: &StackDirs) -> Result<WorkDir> {
    let host = &runtime.host;
    let lock = lock_stack(stack, dirs)?;
    let scratch = match stack.trust.module_policy() {
        Some(_) => Some(Scratch::new_in(&host.temp_dir)?),
        None => None,
    };

    let own_data_dir = scratch.as_ref().map(|scratch| scratch.path().join("data"));
    Ok(WorkDir {
        dir: stack.dir.clone(),
        module_dir: stack.dir.clone(),
        data_dir: own_data_dir
            .unwrap_or_else(|| terraform::data_dir(&host.environment, &stack.dir)),
        records: dirs.records.clone(),
        host: host.clone(),
        unpacked: stack.unpacked.clone(),
        scratch: scratch.map(Into::into),
        lock,
        activity: runtime.activity.subscribe(),
    })
}
