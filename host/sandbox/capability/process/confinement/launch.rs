//! Works out which file a confined command runs, and what it may open.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::{
    AccessFs, PathBeneath, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope as LandlockScope,
    path_beneath_rules,
};

use super::enclosure::Enclosure;
use super::installation::Installations;
use super::view::View;
use crate::os::disk;
use crate::os::restriction::{LANDLOCK, NETWORK_FILES, SYSTEM_FILES, no_landlock, strict};
use crate::sandbox::capability::process::refusals::{cannot_start, unconfinable};
use crate::sandbox::state::Caller;
use crate::sandbox::{Refusal, Scope, grants};

/// Public files that runtimes read as they start. Some fail on one that is there and is denied.
#[rustfmt::skip]
const RUNTIME_FILES: [&str; 12] = [
    "/etc/ssl/openssl.cnf", "/etc/ssl/certs", "/etc/pki/tls/openssl.cnf", "/etc/pki/ca-trust",
    "/etc/crypto-policies", "/etc/mime.types", "/etc/os-release", "/etc/debian_version",
    "/etc/timezone", "/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu",
];

pub(super) struct Launch {
    pub program: PathBuf,
    pub variables: Vec<(&'static str, OsString)>,
    pub ruleset: OwnedFd,
}

impl Launch {
    /// `found` is where the host has the program `name`.
    pub fn new(
        step: &Caller,
        scope: &Scope,
        enclosure: &Enclosure,
        name: &str,
        found: &Path,
    ) -> Result<Self, Refusal> {
        let Enclosure { view, space } = enclosure;
        let mut installations = of_granted_programs(step, scope, view);
        let program = admit(&mut installations, scope, view, name, found)?;

        let mut variables = vec![
            ("HOME", space.home().into()),
            ("TMPDIR", space.temp_dir().into()),
            ("PATH", installations.search_path(&view.links_dir())),
            // git gives up on an `/etc/gitconfig` that it cannot read, and that may hold a token.
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        if let Some(base) = &installations.python_user_base {
            variables.push(("PYTHONUSERBASE", base.into()));
        }

        let ruleset = ruleset(enclosure, &installations, !step.grants.network.is_empty())
            .map_err(no_landlock)
            .and_then(|ruleset| ruleset.ok_or("Landlock is not enforced".to_owned()))
            .map_err(|reason| unconfinable(name, &reason))?;
        Ok(Self {
            program,
            variables,
            ruleset,
        })
    }
}

/// Each program that `exec` names can be another's helper, if it can start at all.
fn of_granted_programs<'a>(step: &Caller, scope: &'a Scope, view: &View) -> Installations<'a> {
    let mut installations = Installations::new(scope);
    for pattern in &step.grants.exec {
        let name = &pattern.words()[0];
        let root = &scope.protected_paths.root;
        let mut more = installations.clone();
        if let Some(found) = scope.host.environment.find_program(name, root)
            && admit(&mut more, scope, view, name, &found).is_ok()
        {
            installations = more;
        }
    }
    installations
}

/// Adds what the program needs, and returns the file to run.
fn admit(
    installations: &mut Installations,
    scope: &Scope,
    view: &View,
    name: &str,
    found: &Path,
) -> Result<PathBuf, Refusal> {
    let protected_paths = &scope.protected_paths;
    let tenant_root = protected_paths.tenant_root.as_ref();
    let cannot_start = |reason: String| cannot_start(name, &reason);

    if !name.contains('/') || !view.has(found) {
        let is_relative = name.contains('/') && !name.starts_with('/');
        if tenant_root.is_some_and(|root| is_relative || found.starts_with(root)) {
            let path = globset::escape(&disk::relative(&protected_paths.root, found));
            let what = format!("run `{name}`, which it may not read");
            return Err(Refusal::unless(
                what,
                &format!("read = {}", grants::list(&[path])),
            ));
        }
        installations.add(name, found).map_err(cannot_start)?;
        return Ok(found.to_owned());
    }

    let copy = view.place_of(found);
    match installations.interpreter_of(&copy).map_err(cannot_start)? {
        // A tenant's script must not choose which installation is opened to it.
        Some(interpreter) if tenant_root.is_some() && !installations.has(&interpreter) => {
            let what = format!("run `{name}` with `{}`", interpreter.name);
            let line = format!("exec = [{}]", grants::list(&[interpreter.name]));
            return Err(Refusal::unless(what, &line));
        }
        Some(interpreter) if tenant_root.is_none() => installations
            .add_interpreter(&interpreter)
            .map_err(cannot_start)?,
        _ => {}
    }
    Ok(copy)
}

fn ruleset(
    Enclosure { view, space }: &Enclosure,
    installations: &Installations,
    is_gated: bool,
) -> Result<Option<OwnedFd>, RulesetError> {
    // The host judges each signal too, but by a number that another process could take over.
    let ruleset = strict()?
        .scope(LandlockScope::Signal)
        .or_else(|_| strict())?;

    let read = AccessFs::from_read(LANDLOCK);
    let for_network = NETWORK_FILES.iter().filter(|_| is_gated);
    let system = SYSTEM_FILES
        .iter()
        .chain(&RUNTIME_FILES)
        .chain(for_network)
        .map(PathBuf::from);
    let readable = system
        .chain([view.top(), view.links_dir()])
        .chain(installations.readable.iter().cloned());
    let original = |file| {
        Ok::<_, RulesetError>(PathBeneath::new(
            file,
            AccessFs::ReadFile | AccessFs::Execute,
        ))
    };
    // There is no right to make an entry: `entries.rs` does that.
    let change =
        AccessFs::WriteFile | AccessFs::Truncate | AccessFs::RemoveFile | AccessFs::RemoveDir;

    let ruleset = ruleset
        .create()?
        .add_rules(path_beneath_rules(readable, read))?
        .add_rules(view.originals().map(original))?
        .add_rules(path_beneath_rules([&space.writable], read | change))?
        .add_rules(path_beneath_rules(
            ["/dev/null"],
            AccessFs::from_file(LANDLOCK),
        ))?;
    Ok(ruleset.into())
}
