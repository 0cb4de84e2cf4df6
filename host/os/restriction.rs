//! What confining a step's program, the CLI and the compiler have in common.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetError,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};
use seccompiler::BpfProgram;

use super::disk;

/// The first Landlock ABI that also governs truncation, which came with Linux 6.2.
pub(crate) const LANDLOCK: ABI = ABI::V3;

/// The system's files that a confined program may read. They are not all of `/usr` or `/etc`:
/// people keep checkouts in the one and credentials in the other.
#[rustfmt::skip]
pub(crate) const SYSTEM_FILES: [&str; 24] = [
    "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32",
    "/usr/lib64", "/usr/libexec", "/usr/share", "/usr/local/bin", "/usr/local/sbin",
    "/usr/local/lib", "/usr/local/libexec", "/usr/local/share", "/nix/store", "/etc/alternatives",
    "/etc/ld.so.cache", "/etc/localtime", "/dev/random", "/dev/urandom", "/dev/zero",
];

/// The files that are needed to look up names and to check certificates.
#[rustfmt::skip]
pub(crate) const NETWORK_FILES: [&str; 15] = [
    "/etc/resolv.conf", "/etc/hosts", "/etc/host.conf", "/etc/nsswitch.conf", "/etc/gai.conf",
    "/etc/services", "/etc/protocols", "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf",
    "/etc/ca-certificates", "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem",
    "/etc/crypto-policies",
];

/// A ruleset that handles every access that [`LANDLOCK`] can. Fails on a kernel that cannot.
pub(crate) fn strict() -> Result<Ruleset, RulesetError> {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset.handle_access(AccessFs::from_all(LANDLOCK))
}

pub(crate) fn no_landlock(cause: RulesetError) -> String {
    format!("this kernel does not enforce Landlock as Linux 6.2 does ({cause})")
}

/// Whether the resolved `path` is among the system's files.
pub(crate) fn is_system(path: &Path) -> bool {
    check_apart(&[path]).is_err()
}

/// Fails if a `private` path is among the system's files, since Landlock cannot carve a hole in a
/// directory that it allows.
pub(crate) fn check_apart(private: &[&Path]) -> Result<(), String> {
    for system in SYSTEM_FILES {
        let resolved = disk::resolve(Path::new(system));
        if let Some(path) = private.iter().find(|path| path.starts_with(&resolved)) {
            return Err(format!(
                "{} is among the system files in {system}",
                path.display()
            ));
        }
    }
    Ok(())
}

/// Limits the calling process's data, and lets it dump no core. It makes only system calls.
pub(crate) fn limit_memory(bytes: u64) -> io::Result<()> {
    limit(Resource::Data, bytes)?;
    limit(Resource::Core, 0)
}

/// Lowers a limit of the calling process for good. It makes only system calls.
pub(crate) fn limit(resource: Resource, wanted: u64) -> io::Result<()> {
    let maximum = getrlimit(resource).maximum;
    let ceiling = Some(maximum.map_or(wanted, |maximum| maximum.min(wanted)));
    let limit = Rlimit {
        current: ceiling,
        maximum: ceiling,
    };
    Ok(setrlimit(resource, limit)?)
}

/// Takes all capabilities from the calling thread. It makes only a system call.
pub(crate) fn drop_capabilities() -> io::Result<()> {
    let none = CapabilitySet::empty();
    let sets = CapabilitySets {
        effective: none,
        permitted: none,
        inheritable: none,
    };
    Ok(set_capabilities(None, sets)?)
}

/// Restricts the calling process for good. It makes only system calls, and does not allocate.
#[expect(
    unsafe_code,
    reason = "the crate's `restrict_self` consumes the ruleset"
)]
pub(crate) fn enter(ruleset: &OwnedFd, filter: &BpfProgram) -> io::Result<()> {
    // Together, these keep even root from getting a capability back on `exec`.
    set_no_new_privs(true)?;
    drop_capabilities()?;
    // SAFETY: the descriptor is open, and the call touches no memory.
    if unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } != 0 {
        return Err(io::Error::last_os_error());
    }
    seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())
}

/// Keeps the calling process's descriptors, past the first three, from a program that it becomes.
#[expect(unsafe_code, reason = "std has no safe way to do this")]
pub(crate) fn withhold_descriptors() {
    // SAFETY: this only sets a flag on descriptors. Where it is missing (before Linux 5.11), so is
    // Landlock, and no program counts as confined.
    unsafe {
        libc::syscall(
            libc::SYS_close_range,
            3,
            u32::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        )
    };
}
