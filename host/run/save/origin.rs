//! What a plan was made under, and whether that still holds. The CLI checks little of it, and
//! silently uses the backend that the plan names.

use std::collections::BTreeMap;
use std::path::Path;

use crate::module::LOCK_FILE;
use crate::os::{HostSettings, disk};
use crate::plan::saved::Origin;
use crate::plan::unfit;
use crate::report::Result;
use crate::{Run, RunOptions, Stack, git, terraform};

/// What a plan of `run` would be made under.
pub(super) async fn current(run: &Run) -> Result<Origin> {
    let dir = &run.stack.dir;
    let (stack, stack_path) = identity(dir);
    let backend = terraform::initialised_backend(&run.cli.work_dir.data_dir)?;
    let lock_file = if dir.join(LOCK_FILE).exists() {
        Some(disk::read_lossy(dir, LOCK_FILE)?)
    } else {
        None
    };

    Ok(Origin {
        stack,
        stack_path,
        place: disk::digest(dir.as_os_str().as_encoded_bytes()),
        workspace: run.steps.scope.workspace.clone(),
        cli: format!(
            "{} {}",
            run.cli.program.flavor.name(),
            run.cli.version().await?
        ),
        backend_settings: backend.digests(),
        backend: backend.r#type,
        lock_file: lock_file.map(|text| disk::digest(text.as_bytes())),
        files: run.generated.fingerprints().clone(),
        module: run.module_digest.clone(),
        code: run.approved_code.clone(),
        source: run
            .stack
            .working_copy
            .as_ref()
            .and_then(|copy| copy.pin.clone()),
    })
}

/// The directory's name, and its path in its repository.
fn identity(dir: &Path) -> (String, Option<String>) {
    let path = git::top(dir).and_then(|root| dir.strip_prefix(root).ok());
    (
        dir.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        path.map(|path| path.to_string_lossy().into_owned()),
    )
}

/// Checks the plan's stack and workspace, which can be done before anything runs.
pub(crate) fn check_place(
    host: &HostSettings,
    name: &str,
    planned: &Origin,
    stack: &Stack,
    options: &RunOptions,
) -> Result<()> {
    let (here, here_path) = identity(&stack.dir);
    let (theirs, ours) = match (&planned.stack_path, &here_path) {
        (Some(theirs), Some(ours)) => (theirs, ours),
        _ => (&planned.stack, &here),
    };
    if theirs != ours {
        let show = |path: &str| {
            if path.is_empty() {
                ".".to_owned()
            } else {
                path.to_owned()
            }
        };
        return Err(unfit(
            name,
            &format!(
                "is for the stack `{}`, and this is `{}`",
                show(theirs),
                show(ours)
            ),
        ));
    }

    let workspace = options.workspace_of(host, stack);
    if planned.workspace != workspace {
        return Err(unfit(
            name,
            &format!(
                "is for the workspace `{}`, and this is `{workspace}`",
                planned.workspace
            ),
        )
        .with_help("name the plan's workspace with `--workspace`"));
    }
    Ok(())
}

/// Checks the plan's code, CLI, backend, lock file and generated files against the started `run`.
pub(super) async fn check_rest(name: &str, planned: &Origin, run: &Run) -> Result<()> {
    let now = current(run).await?;
    let reporter = &run.cli.reporter;

    // The plan carries its own copy of the code, and the policy has seen only what is here now.
    let problem = if !run.stack.trust.is_full() && planned.module != now.module {
        "was made from other code than the policy has just checked, or under no policy".to_owned()
    // Stacks in other trees can share a name and a path.
    } else if planned.place != now.place && planned.module != now.module {
        "was made in another directory, whose module differs from this one".to_owned()
    } else if planned.cli != now.cli {
        format!("was made by {}, and this is {}", planned.cli, now.cli)
    } else if planned.backend != now.backend {
        format!(
            "is for the `{}` backend, and the stack now has `{}`",
            planned.backend, now.backend
        )
    } else if let Some(key) = changed_setting(planned, &now, run)? {
        format!("was made with another `{key}` for the backend")
    } else if planned.lock_file != now.lock_file {
        format!("was made with another {LOCK_FILE}")
    } else if let Some(path) = first_difference(&planned.files, &now.files).filter(|_| !run.replans)
    {
        format!("was made when the steps generated {path} differently")
    } else {
        if planned.module != now.module && !run.replans {
            let detail = "the plan carries its own copy of the module, which is what gets applied";
            reporter.warn(
                "the module has been edited since the plan was made",
                detail.to_owned(),
            );
        }
        return Ok(());
    };
    Err(unfit(name, &problem).with_help("plan again"))
}

/// A backend's setting that differs in more than a login. Earlier plans of format 1 have a digest of
/// each setting's JSON, logins included.
fn changed_setting<'a>(
    planned: &'a Origin,
    now: &'a Origin,
    run: &Run,
) -> Result<Option<&'a String>> {
    let settings = terraform::initialised_backend(&run.cli.work_dir.data_dir)?.settings;
    let is_same = |key: &String| {
        let whole = settings
            .get(key)
            .map(|value| disk::digest(value.as_str().as_bytes()));
        let then = planned.backend_settings.get(key);
        terraform::is_login(key) || then == now.backend_settings.get(key) || then == whole.as_ref()
    };
    Ok(planned
        .backend_settings
        .keys()
        .chain(now.backend_settings.keys())
        .find(|key| !is_same(key)))
}

fn first_difference<'a>(
    planned: &'a BTreeMap<String, String>,
    now: &'a BTreeMap<String, String>,
) -> Option<&'a String> {
    planned
        .keys()
        .chain(now.keys())
        .find(|&key| planned.get(key) != now.get(key))
}
