//! From a stack to an initialised run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::generated::Generated;
use super::ledger::Ledger;
use super::prepare::Preparation;
use super::variables::Variables;
use super::{PRIVATE_DIR, Run, RunOptions, Runtime, backend};
use crate::control::Reporter;
use crate::error::Result;
use crate::lock::Lock;
use crate::plan::saved::SavedVariable;
use crate::secret::{self, MIN_LENGTH};
use crate::terraform::{self, Cli, InitOptions, Module, Program};
use crate::{Control, Error, ErrorKind, Stack, StepKind, disk};

impl Runtime {
    /// Fetches the secrets, runs the `vars`, `backend` and `files` steps, and then `init`.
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

/// `planned` has the variables of the saved plan that the run is for.
pub(super) async fn start(
    runtime: &Runtime,
    stack: &Stack,
    options: &RunOptions,
    planned: Option<&BTreeMap<String, SavedVariable>>,
    reporter: &Reporter,
) -> Result<Run> {
    let (dir, private_dir) = (&stack.dir, stack.dir.join(PRIVATE_DIR));
    let program = Program::find(stack.cli)?;
    if !stack.has_file() {
        // Leaves nothing behind in a directory that is no stack at all.
        require_files(dir, &Module::read(dir, program.flavor, &[])?)?;
    }
    let lock = claim(&private_dir)?;
    for waiting in terraform::rescued_states(dir, &private_dir) {
        reporter.warn(waiting.to_string(), waiting.help().map(str::to_owned));
    }

    let mut generated = Generated::new(dir.clone(), Ledger::read(dir)?, reporter.clone());
    let mut prepared =
        Preparation::begin(runtime, stack, options, program.flavor, generated.ledger(), reporter)
            .await?;
    let secrets = fetch_secrets(stack, reporter).await?;
    prepared.planned = planned;
    let called = async {
        prepared.choose(Some(&secrets)).await?;
        if generate(&mut prepared, &mut generated).await? {
            prepared.reread_module(program.flavor)?;
        }
        Ok(())
    };
    let called: Result<()> = called.await;
    prepared.brief_recorder(called.is_ok());
    prepared.steps.write_recordings().await;
    called?;
    require_files(dir, &prepared.module)?;
    prepared.check_variables()?;

    let Preparation { module, steps, variables, backend, .. } = prepared;
    terraform::set_backend_type(dir, &module, backend.as_ref().map(|it| &*it.r#type))?;
    let cli = Cli {
        program,
        dir: dir.clone(),
        private_dir,
        lock: Arc::new(lock),
        environment: environment(stack, &secrets, &variables)?,
        workspace: options.workspace.clone(),
        variables: variables.for_cli(&module)?,
        lock_timeout: options.lock_timeout,
        parallelism: options.parallelism,
        reporter: reporter.clone(),
        version: OnceLock::new(),
    };
    let r#type = backend::effective_type(backend.as_ref(), &module);
    let settings: Vec<_> =
        backend.iter().flat_map(|it| &it.settings).map(|(name, it)| (&**name, &it.value)).collect();
    let has_settings = !settings.is_empty();
    // Given no settings at all, the CLI would keep those that a step has since stopped making.
    let must_pass = has_settings
        || (generated.ledger().backend_settings && r#type.is_some_and(|it| it != "cloud"));
    generated.update_ledger(|ledger| ledger.backend_settings |= has_settings)?;
    let init = InitOptions {
        backend: r#type,
        settings: must_pass.then_some(settings),
        change: options.backend_change,
        upgrade: options.upgrade,
    };
    cli.init(&init).await?;
    generated.update_ledger(|ledger| ledger.backend_settings = has_settings)?;
    let module_digest = module.digest(|name| generated.fingerprints().contains_key(name));
    Ok(Run { cli, steps, generated, saved_variables: variables.for_saving(&module), module_digest })
}

/// With no files, the CLI would plan to destroy whatever the state holds.
fn require_files(dir: &Path, module: &Module) -> Result<()> {
    if module.has_files {
        return Ok(());
    }
    Err(Error::invalid(format!("{} has no Terraform files", dir.display()))
        .with_hint("run tfbox in a module's directory, or name one with `-C DIR`"))
}

fn claim(private_dir: &Path) -> Result<Lock> {
    let create = || {
        disk::create_private_dir(private_dir)?;
        fs::set_permissions(private_dir, Permissions::from_mode(0o700))?;
        let ignore = private_dir.join(".gitignore");
        if ignore.symlink_metadata().is_ok() { Ok(()) } else { fs::write(ignore, "*\n") }
    };
    create().map_err(|cause| Error::file("create", private_dir, cause))?;
    Lock::take(&private_dir.join("lock"))
}

async fn fetch_secrets(stack: &Stack, reporter: &Reporter) -> Result<BTreeMap<String, String>> {
    let mut values = BTreeMap::new();
    for spec in &stack.secrets {
        let fetching = spec.source.fetch(&spec.name, &stack.dir, &reporter.secrets);
        let value = reporter.control.unless_stopped(fetching).await??;
        if !secret::is_searchable(&value) {
            let detail = format!(
                "tfbox finds a secret in what others print only if it has {MIN_LENGTH} characters or more"
            );
            reporter.warn(format!("the secret `{}` is too short to mask", spec.name), detail);
        }
        values.insert(spec.name.clone(), value);
    }
    Ok(values)
}

/// Runs the `files` steps. Returns whether the module's own files may have changed.
async fn generate(prepared: &mut Preparation<'_>, generated: &mut Generated) -> Result<bool> {
    let has_module_file = |generated: &Generated| {
        generated
            .ledger()
            .files
            .iter()
            .any(|(path, entry)| entry.kind == StepKind::Files && !path.contains('/'))
    };
    let had_module_file = has_module_file(generated);
    for loaded in prepared.steps.of(StepKind::Files) {
        let files = prepared.call_files(&loaded).await?;
        generated.commit(&mut prepared.steps, &loaded.step.name, StepKind::Files, &files)?;
    }
    generated.remove_unclaimed(StepKind::Files)?;
    Ok(had_module_file || has_module_file(generated))
}

fn environment(
    stack: &Stack,
    secrets: &BTreeMap<String, String>,
    variables: &Variables,
) -> Result<Vec<(String, Option<OsString>)>> {
    // OpenTofu refuses to apply a plan that disagrees with a `TF_VAR_`, even an overridden one.
    let overridden = variables.given_names().map(|name| format!("TF_VAR_{name}"));
    let removed =
        stack.secret_variables().chain(["TFBOX_AGE_KEY"]).map(str::to_owned).chain(overridden);
    let mut changes: Vec<_> = removed.map(|name| (name, None)).collect();
    for (secret, name) in
        stack.secrets.iter().filter_map(|it| Some((&it.name, it.to_env.as_ref()?)))
    {
        /// Linux's limit for one `NAME=value`.
        const MAX_BYTES: usize = 128 << 10;
        let value = &secrets[secret];
        if value.contains('\0') || name.len() + value.len() + 2 > MAX_BYTES {
            let message = format!(
                "the secret `{secret}` cannot go into the environment, which takes no NUL and at most 128 KiB"
            );
            return Err(
                Error::new(ErrorKind::Secret, message).with_hint("send it to a variable instead")
            );
        }
        changes.push((name.clone(), Some(value.into())));
    }
    Ok(changes)
}
