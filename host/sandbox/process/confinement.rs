//! Confines a program to system files and an empty directory, with Landlock, seccomp and no
//! capabilities. Where the kernel cannot do all of that, the program is not run.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};
use tempfile::TempDir;

use super::syscalls;
use crate::disk;
use crate::sandbox::{Boundary, Limits};

/// The first that also governs truncation: Linux 6.2.
const LANDLOCK: ABI = ABI::V3;

/// Not all of `/usr` or `/etc`: people keep checkouts in the one and credentials in the other.
#[rustfmt::skip]
const SYSTEM_FILES: [&str; 24] = [
    "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32",
    "/usr/lib64", "/usr/libexec", "/usr/share", "/usr/local/bin", "/usr/local/sbin",
    "/usr/local/lib", "/usr/local/libexec", "/usr/local/share", "/nix/store", "/etc/alternatives",
    "/etc/ld.so.cache", "/etc/localtime", "/dev/random", "/dev/urandom", "/dev/zero",
];

/// Says why this kernel cannot confine a program, if it cannot.
pub(crate) fn probe() -> Result<(), String> {
    syscalls::filter(false)?;
    strict().and_then(Ruleset::create).map(drop).map_err(no_landlock)
}

/// Makes `command` start confined. Returns its working directory, which dropping removes.
#[expect(unsafe_code, reason = "the restrictions must apply to the child alone")]
pub(super) fn confine(
    command: &mut Command,
    program: &Path,
    boundary: &Boundary,
    limits: Limits,
) -> Result<TempDir, String> {
    check_apart(boundary)?;
    let scratch = tempfile::tempdir().map_err(|cause| format!("no directory for it: {cause}"))?;
    let (ruleset, scopes_signals) = ruleset(program, scratch.path()).map_err(no_landlock)?;
    let ruleset = ruleset.ok_or("Landlock is not enforced")?;
    let filter = syscalls::filter(scopes_signals)?;
    let ceilings = [(Resource::Data, limits.memory), (Resource::Core, 0)];
    let in_child = move || {
        for (resource, wanted) in ceilings {
            let ceiling = Some(getrlimit(resource).maximum.map_or(wanted, |it| it.min(wanted)));
            setrlimit(resource, Rlimit { current: ceiling, maximum: ceiling })?;
        }
        // Together, these keep even root from getting a capability back on `exec`.
        set_no_new_privs(true)?;
        let none = CapabilitySet::empty();
        set_capabilities(
            None,
            CapabilitySets { effective: none, permitted: none, inheritable: none },
        )?;
        // SAFETY: the descriptor is open, and the call touches no memory. The crate's own
        // `restrict_self` consumes the ruleset, which this closure cannot give up.
        if unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } != 0 {
            return Err(io::Error::last_os_error());
        }
        seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error())
    };
    // SAFETY: the closure makes only system calls, and does not allocate.
    unsafe { command.current_dir(scratch.path()).pre_exec(in_child) };
    Ok(scratch)
}

/// Landlock cannot carve a hole in a directory that it allows.
fn check_apart(boundary: &Boundary) -> Result<(), String> {
    let private = || boundary.hidden.iter().map(|(path, _)| path).chain([&boundary.root]);
    for system in SYSTEM_FILES {
        let resolved = disk::resolve(Path::new(system));
        if let Some(path) = private().find(|path| path.starts_with(&resolved)) {
            return Err(format!("{} is among the system files in {system}", path.display()));
        }
    }
    Ok(())
}

fn strict() -> Result<Ruleset, RulesetError> {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset.handle_access(AccessFs::from_all(LANDLOCK))
}

/// Also returns whether signals stay among the confined processes, as they can from Linux 6.12.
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
        .add_rules(path_beneath_rules(["/dev/null"], AccessFs::from_file(LANDLOCK)))?;
    Ok((ruleset.into(), scopes_signals))
}

fn no_landlock(cause: RulesetError) -> String {
    format!("this kernel does not enforce Landlock as Linux 6.2 does ({cause})")
}
