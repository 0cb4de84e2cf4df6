//! Confines the CLI, and all that it starts, to one run's files.

use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use seccompiler::{BackendError, BpfProgram, SeccompAction, SeccompFilter};

use super::allowance::Allowance;
use crate::os::HostSettings;
use crate::os::restriction::{self, NETWORK_FILES, SYSTEM_FILES, no_landlock, strict};

/// The first version of Landlock that governs connecting to a Unix socket by its path.
const NEWEST: ABI = ABI::V9;

/// Says why this kernel cannot confine the CLI, or else what it leaves open that a newer one would not.
pub(crate) fn probe() -> Result<Vec<&'static str>, String> {
    filter()?;
    strict().and_then(Ruleset::create).map_err(no_landlock)?;

    let lacks_scopes = strict()
        .and_then(|ruleset| ruleset.scope(Scope::from_all(NEWEST)))
        .is_err();

    let mut gaps = Vec::new();
    if lacks_scopes {
        gaps.push("signal this user's other processes");
    }
    Ok(gaps)
}

/// Says why a program cannot be confined to `allowance`, if it cannot.
pub(super) fn check(host: &HostSettings, allowance: &Allowance) -> Result<(), String> {
    strict().and_then(Ruleset::create).map_err(no_landlock)?;
    let private = allowance
        .write
        .iter()
        .cloned()
        .chain(host.hidden_dirs().into_iter().map(|(path, _)| path));
    for path in private {
        restriction::check_apart(&[&path])?;
    }
    Ok(())
}

/// Makes `command` start confined, with none of this process's descriptors.
#[expect(unsafe_code, reason = "the restrictions must apply to the child alone")]
pub(super) fn restrict(command: &mut Command, allowance: &Allowance) -> Result<(), String> {
    let ruleset = ruleset(allowance).map_err(no_landlock)?;
    let ruleset = ruleset.ok_or("Landlock is not enforced")?;
    let filter = filter()?;

    let in_child = move || {
        restriction::withhold_descriptors();
        restriction::enter(&ruleset, &filter)
    };
    // SAFETY: the closure makes only system calls, and does not allocate.
    unsafe { command.pre_exec(in_child) };
    Ok(())
}

/// Builds the Landlock rules. With `programs`, whatever can be read can also be run.
fn ruleset(allowance: &Allowance) -> Result<Option<OwnedFd>, RulesetError> {
    let mut withheld = AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev;
    withheld.set(AccessFs::Execute, !allowance.programs);
    let system = SYSTEM_FILES.iter().chain(&NETWORK_FILES);
    let reading = AccessFs::from_read(NEWEST) & !withheld;

    // A provider may be a tenant's own, and could name anything for its loader.
    let loaders = allowance
        .providers
        .iter()
        .filter_map(|provider| loader(provider))
        .filter(|loader| restriction::is_system(loader));
    let runnable = allowance.providers.iter().cloned().chain(loaders);
    let runnable = runnable
        .chain(allowance.cli.clone())
        .chain(allowance.cli.as_deref().and_then(loader));

    let ruleset = strict()?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()?
        .add_rules(path_beneath_rules(system, reading))?
        .add_rules(rules_without_links(&allowance.read, reading))?
        .add_rules(path_beneath_rules(runnable, AccessFs::from_read(NEWEST)))?
        .add_rules(rules_without_links(
            allowance
                .write
                .iter()
                .chain(allowance.relay.iter().filter(|_| allowance.reach.is_none())),
            AccessFs::from_all(NEWEST) & !withheld,
        ))?
        .add_rules(path_beneath_rules(
            ["/dev/null"],
            AccessFs::from_file(NEWEST),
        ))?;
    Ok(ruleset.into())
}

/// Rules for paths that have been resolved. A link on the way to one is a tenant's work since, so that
/// path gets no rule, as one that is missing.
fn rules_without_links<'a>(
    paths: impl IntoIterator<Item = &'a PathBuf>,
    access: BitFlags<AccessFs>,
) -> impl Iterator<Item = Result<PathBeneath<File>, RulesetError>> {
    paths.into_iter().filter_map(move |path| {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let file = openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        let file = File::from(file.ok()?);
        let access = if file.metadata().ok()?.is_dir() {
            access
        } else {
            access & AccessFs::from_file(NEWEST)
        };
        Some(Ok(PathBeneath::new(file, access)))
    })
}

/// The dynamic loader that a program names in its first page, resolved. The publishers' builds have none.
fn loader(program: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(program)
        .and_then(|file| file.take(4096).read_to_end(&mut start))
        .ok()?;

    let start = String::from_utf8_lossy(&start);
    let name = start.split('\0').find(|text| text.contains("/ld-"))?;
    Path::new(&name[name.find('/')?..])
        .canonicalize()
        .ok()
        .filter(|path| path.is_file())
}

/// Builds the seccomp filter. No process may leave the CLI's group, which is killed when the CLI
/// ends. Keyrings are refused too: all of a user's processes share them, and Landlock does not cover
/// them. So is tracing, by which the CLI's children could act as the CLI itself.
fn filter() -> Result<BpfProgram, String> {
    let build = || -> Result<BpfProgram, BackendError> {
        let refused = [
            libc::SYS_setsid,
            libc::SYS_setpgid,
            libc::SYS_keyctl,
            libc::SYS_add_key,
            libc::SYS_request_key,
            libc::SYS_ptrace,
            libc::SYS_process_vm_readv,
            libc::SYS_process_vm_writev,
            libc::SYS_pidfd_getfd,
        ];
        // The x32 interface of x86-64 has the same calls under other numbers.
        let rules = refused
            .into_iter()
            .flat_map(|call| [call, call | 0x4000_0000]);
        let rules = rules.map(|call| (call, Vec::new())).collect();

        let allow = SeccompAction::Allow;
        let refuse = SeccompAction::Errno(libc::EPERM as u32);
        SeccompFilter::new(rules, allow, refuse, std::env::consts::ARCH.try_into()?)?.try_into()
    };
    build().map_err(|cause| format!("no seccomp filter can be built: {cause}"))
}
