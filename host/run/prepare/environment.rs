//! What the CLI or a provider is started with: its environment, and under a policy, its own directories.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use super::variables::Variables;
use crate::network::Proxies;
use crate::os::{HostSettings, disk};
use crate::program::Program;
use crate::report::Result;
use crate::run::ControllerOverrides;
use crate::terraform::{Allowance, ChildEnvironment, ScopedVariable, WorkDir};
use crate::{Error, ErrorKind, Stack};

/// Linux's limit for one `NAME=value`.
const MAX_BYTES: usize = 128 << 10;

/// The CLI's environment. Under a policy, this also creates the CLI's own directories.
pub(crate) fn cli_environment(
    stack: &Stack,
    work_dir: &WorkDir,
    secrets: &BTreeMap<String, String>,
    variables: &Variables,
    overrides: &ControllerOverrides,
) -> Result<ChildEnvironment> {
    let supplied = overrides
        .environment
        .iter()
        .filter(|(name, value)| value.is_none() || stack.passes_on(name));
    let supplied = supplied.map(|(name, value)| (name.clone(), value.clone().map(Into::into)));
    // OpenTofu refuses to apply a plan that disagrees with a `TF_VAR_`, even an overridden one.
    let overridden = variables
        .passed()
        .map(|(name, _)| (format!("TF_VAR_{name}"), None));
    let mut environment =
        stack_environment(&work_dir.host, stack, supplied.chain(overridden), secrets)?;

    if let Some(scratch) = &work_dir.scratch {
        add_own_dirs(&mut environment, scratch.path(), &work_dir.data_dir)?;
    } else if work_dir.is_apart() && work_dir.host.environment.path("TF_DATA_DIR").is_some() {
        // A relative path starts from the stack's directory, and the CLI does not.
        environment.changes.push((
            "TF_DATA_DIR".to_owned(),
            Some(work_dir.data_dir.clone().into()),
        ));
    }
    Ok(environment)
}

/// The environment of a CLI that only downloads the stack's source, into `scratch`.
pub(crate) fn download_environment(
    host: &HostSettings,
    stack: &Stack,
    scratch: &Path,
    secrets: &BTreeMap<String, String>,
) -> Result<ChildEnvironment> {
    let mut environment = stack_environment(host, stack, std::iter::empty(), secrets)?;
    if stack.trust.module_policy().is_some() {
        add_own_dirs(&mut environment, scratch, &scratch.join("data"))?;
    }
    Ok(environment)
}

/// Creates the directories that a CLI has to itself under a policy, and leads it to them.
fn add_own_dirs(environment: &mut ChildEnvironment, scratch: &Path, data_dir: &Path) -> Result<()> {
    let changes = &mut environment.changes;
    for (name, dir) in [
        ("HOME", &*scratch.join("home")),
        ("TMPDIR", &scratch.join("tmp")),
        ("TF_DATA_DIR", data_dir),
    ] {
        disk::create_private_dir(dir).map_err(|cause| Error::file("create", dir, cause))?;
        changes.push((name.to_owned(), Some(dir.into())));
    }
    changes.extend(["TF_WORKSPACE", "TF_PLUGIN_CACHE_DIR"].map(|name| (name.to_owned(), None)));
    Ok(())
}

/// A provider's environment. `context` has what a spec sets. A secret that is not among `secrets`
/// is left out.
pub(crate) fn provider_environment(
    host: &HostSettings,
    stack: &Stack,
    context: &BTreeMap<String, String>,
    secrets: &BTreeMap<String, String>,
) -> Result<ChildEnvironment> {
    stack_environment(
        host,
        stack,
        context
            .iter()
            .map(|(name, value)| (name.clone(), Some(value.into()))),
        secrets,
    )
}

/// The environment that the CLI and providers share. The secrets override `more`.
fn stack_environment(
    host: &HostSettings,
    stack: &Stack,
    more: impl Iterator<Item = (String, Option<OsString>)>,
    secrets: &BTreeMap<String, String>,
) -> Result<ChildEnvironment> {
    let mut changes = Vec::new();
    if let Some(policy) = stack.trust.module_policy() {
        // The CLI's own home is writable, so no configuration is taken from there.
        let defaults = [
            ("TF_CLI_CONFIG_FILE", "/dev/null"),
            ("CHECKPOINT_DISABLE", "1"),
        ];
        changes.extend(defaults.map(|(name, value)| (name.to_owned(), Some(value.into()))));
        // git gives up if that file is there and it may not read it.
        let reads = |path: &Path| policy.cli.read.iter().any(|area| path.starts_with(area));
        if !policy.cli.unconfined && !reads(&disk::resolve(Path::new("/etc/gitconfig"))) {
            changes.push(("GIT_CONFIG_NOSYSTEM".to_owned(), Some("1".into())));
        }
        let own = host
            .environment
            .iter()
            .filter_map(|(name, value)| Some((name.to_str()?.to_owned(), Some(value.clone()))));
        // The gate uses the host's proxy by itself, once it has judged a destination.
        let own = own.filter(|(name, _)| !(policy.bounds_network() && Proxies::is_variable(name)));
        changes.extend(own.filter(|(name, _)| name == "PATH" || policy.cli.inherits(name)));
    }

    let removed = stack.secret_variables().chain(["TFBOX_AGE_KEY"]);
    let own = stack
        .own_environment(host)?
        .into_iter()
        .map(|(name, value)| (name, Some(value.into())));
    changes.extend(
        removed
            .map(|name| (name.to_owned(), None))
            .chain(own)
            .chain(more),
    );

    let mut scoped = Vec::new();
    for spec in &stack.secrets {
        let secret = &spec.name;
        let (Some(name), Some(value)) = (&spec.to_env, secrets.get(secret)) else {
            continue;
        };
        if value.contains('\0') || name.len() + value.len() + 2 > MAX_BYTES {
            let message = format!(
                "the secret `{secret}` cannot go into the environment, which takes no NUL and at most 128 KiB"
            );
            return Err(
                Error::new(ErrorKind::Secret, message).with_help("send it to a variable instead")
            );
        }
        if spec.is_scoped() {
            scoped.push(ScopedVariable {
                name: name.clone(),
                value: value.into(),
                is_for_cli: spec.to_backend,
                providers: spec.to_providers.clone(),
            });
        } else {
            changes.push((name.clone(), Some(value.into())));
        }
    }

    let is_trusted = stack.trust.module_policy().is_none();
    Ok(ChildEnvironment {
        inherited: is_trusted.then(|| host.environment.clone()),
        changes,
        scoped,
    })
}

/// What a policy confines the CLI to. `None` leaves it unconfined.
pub(crate) fn allowance(stack: &Stack, work_dir: &WorkDir, program: &Program) -> Option<Allowance> {
    stack.trust.module_policy()?.allowance(
        &work_dir.host,
        work_dir.scratch.as_ref()?.path(),
        Some(&program.path),
    )
}
