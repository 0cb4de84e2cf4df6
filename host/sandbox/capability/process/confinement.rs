//! Confines a program to system files and an empty directory, with Landlock, seccomp and no
//! capabilities. Where the kernel cannot do all of that, the program is not run.

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use landlock::{
    AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use tempfile::TempDir;

use super::syscalls;
use crate::os::HostSettings;
use crate::os::restriction::{self, LANDLOCK, SYSTEM_FILES, no_landlock, strict};
use crate::sandbox::{Limits, ProtectedPaths};

/// Says why this kernel cannot confine a program, if it cannot.
pub(crate) fn probe() -> Result<(), String> {
    syscalls::filter(false)?;
    strict()
        .and_then(Ruleset::create)
        .map(drop)
        .map_err(no_landlock)
}

/// Makes `command` start confined. Returns its working directory, which dropping removes.
#[expect(unsafe_code, reason = "the restrictions must apply to the child alone")]
pub(super) fn confine(
    host: &HostSettings,
    command: &mut Command,
    program: &Path,
    protected_paths: &ProtectedPaths,
    limits: Limits,
) -> Result<TempDir, String> {
    let private = protected_paths
        .hidden
        .iter()
        .map(|(path, _)| &**path)
        .chain([&*protected_paths.root]);
    restriction::check_apart(&private.collect::<Vec<_>>())?;

    let scratch = tempfile::tempdir_in(&host.temp_dir)
        .map_err(|cause| format!("no directory for it: {cause}"))?;
    let (ruleset, scopes_signals) = ruleset(program, scratch.path()).map_err(no_landlock)?;
    let ruleset = ruleset.ok_or("Landlock is not enforced")?;
    let filter = syscalls::filter(scopes_signals)?;

    let in_child = move || {
        restriction::limit_memory(limits.memory)?;
        restriction::enter(&ruleset, &filter)
    };
    // SAFETY: the closure makes only system calls, and does not allocate.
    unsafe { command.current_dir(scratch.path()).pre_exec(in_child) };
    Ok(scratch)
}

/// Builds the Landlock ruleset. Also returns whether signals stay among the confined processes, as
/// they can from Linux 6.12.
fn ruleset(program: &Path, scratch: &Path) -> Result<(Option<OwnedFd>, bool), RulesetError> {
    let (ruleset, scopes_signals) = match strict()?.scope(Scope::Signal) {
        Ok(scoped) => (scoped, true),
        Err(_) => (strict()?, false),
    };

    // Nothing is writable, since no limit could count what a program put on the disk.
    let readable = SYSTEM_FILES.iter().map(Path::new).chain([program, scratch]);
    let ruleset = ruleset
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(LANDLOCK)))?
        .add_rules(path_beneath_rules(
            ["/dev/null"],
            AccessFs::from_file(LANDLOCK),
        ))?;
    Ok((ruleset.into(), scopes_signals))
}
