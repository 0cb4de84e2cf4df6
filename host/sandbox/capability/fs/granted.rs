//! Goes through all the files that a step's `read` grants match, for its programs to see.
//!
//! Unlike a listing, this follows links to directories, and accounts for each file that it leaves out.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::beneath::MAX_ENTRIES;
use super::problem::Problem;
use super::protected_paths::recognize;
use super::read::{self, Readable};
use crate::os::{Scratch, disk};
use crate::sandbox::state::Caller;
use crate::sandbox::{Refusal, Scope, grants};

/// A granted file, or a directory of them, that the step may not read.
pub(in crate::sandbox) struct Withheld {
    pub name: String,
    pub refusal: Refusal,
    /// Whether a review is incomplete without it. State, plans and the files that the configuration
    /// keeps from steps are not for a review to judge, unless the CLI would load them.
    pub is_missed: bool,
}

/// Passes `each` the files that `fs.read` would return, with their paths, and returns the rest.
pub(in crate::sandbox) fn read_granted(
    step: &Caller,
    scope: &Scope,
    mut each: impl FnMut(&Path, Readable) -> io::Result<()>,
) -> io::Result<Vec<Withheld>> {
    let protected_paths = &scope.protected_paths;
    let (paths, mut withheld) = find(step, scope)?;
    for path in paths {
        let name = disk::relative(&protected_paths.root, &path);
        let always = |reason: &str| Refusal::always(format!("read `{name}`"), reason);
        let refusal = match read::read_path(step, scope, &name, &path) {
            Ok(file) => {
                each(&path, file)?;
                continue;
            }
            Err(Problem::Refused(refusal)) => refusal,
            Err(Problem::Io(cause)) if cause.kind() == io::ErrorKind::FileTooLarge => Refusal {
                help: Some("raise `output` in the step's `limits`".to_owned()),
                ..always("it is larger than the step's `output` limit")
            },
            Err(Problem::Io(cause)) => always(&cause.to_string()),
        };

        // Whoever writes the module could hide its code by a name or a comment that is protected,
        // or by calling it a secret's source.
        let is_missed = protected_paths.is_code(&path)
            || !(protected_paths.is_configured_away(&disk::resolve(&path))
                || is_secrets_original(scope, &path)
                || is_expected(step, &path));
        withheld.push(Withheld {
            name,
            refusal,
            is_missed,
        });
    }
    Ok(withheld)
}

/// Whether `path` stands for a file of a local source that the configuration keeps from steps.
fn is_secrets_original(scope: &Scope, path: &Path) -> bool {
    let protected_paths = &scope.protected_paths;
    protected_paths
        .copied_from(path)
        .is_some_and(|(_, resolved)| protected_paths.is_configured_away(&resolved))
}

/// Whether a withheld file is plainly state, a plan, a key or no regular file. A name is not enough,
/// since `tfplan.rego` is protected too.
fn is_expected(step: &Caller, path: &Path) -> bool {
    const ENDINGS: [&str; 5] = [".tfstate", ".backup", ".lock.info", ".tfplan", "/tfplan"];
    let text = path.to_string_lossy();
    ENDINGS.iter().any(|ending| text.ends_with(ending))
        || match read::open_regular(&disk::resolve(path)) {
            Ok(Some(file)) => disk::read_open(&file, step.limits.output)
                .is_ok_and(|content| recognize(&content).is_some()),
            Ok(None) => true,
            Err(_) => false,
        }
}

/// The paths that the grants match, and the directories that could not be searched for more.
fn find(step: &Caller, scope: &Scope) -> io::Result<(BTreeSet<PathBuf>, Vec<Withheld>)> {
    let protected_paths = &scope.protected_paths;
    let mut paths = BTreeSet::new();
    let mut withheld: Vec<Withheld> = Vec::new();
    let mut entries_seen = 0;
    let temp_dir = disk::locate(&scope.host.temp_dir, "");
    let is_scratch = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        path.parent() == Some(&temp_dir)
            && Scratch::is_name(&name)
            && !protected_paths.root.starts_with(path)
    };

    for glob in &step.grants.read {
        let mut pending = vec![glob.base.clone()];
        while let Some(path) = pending.pop() {
            if protected_paths.is_bookkeeping(&path) || is_scratch(&path) {
                continue;
            }
            // Reading it will give the refusal, whether it is a file or a directory.
            let Ok(found) = protected_paths.on_disk(&path) else {
                if glob.matches(&path) || glob.may_match_below(&path) {
                    paths.insert(path);
                }
                continue;
            };
            if !found.is_dir() {
                if glob.matches(&path) && !matches!(found.try_exists(), Ok(false)) {
                    paths.insert(path);
                }
                continue;
            }
            if !glob.may_match_below(&path) || leads_back(&path) {
                continue;
            }

            let name = disk::relative(&protected_paths.root, &path);
            match open(step, scope, &path, &name) {
                Ok(entries) => {
                    for entry in entries {
                        entries_seen += 1;
                        if entries_seen > MAX_ENTRIES {
                            return Err(io::Error::other(format!(
                                "its `read` grants reach more than {MAX_ENTRIES} entries"
                            )));
                        }
                        pending.push(entry);
                    }
                }
                Err(_) if withheld.iter().any(|earlier| earlier.name == name) => {}
                Err(refusal) => withheld.push(Withheld {
                    name,
                    refusal,
                    // A tenant could hide a child module by naming it as the place for state.
                    is_missed: protected_paths.tenant_root.is_some()
                        || !protected_paths.is_configured_away(&path),
                }),
            }
        }
    }
    Ok((paths, withheld))
}

/// Opens a directory, unless it leads to where the step may not even learn the names.
fn open(
    step: &Caller,
    scope: &Scope,
    dir: &Path,
    name: &str,
) -> Result<BTreeSet<PathBuf>, Refusal> {
    let protected_paths = &scope.protected_paths;
    let resolved = disk::resolve(dir);
    let always = |reason: &str| Refusal::always(format!("look into `{name}`"), reason);
    if let Some(reason) = protected_paths.hides_by_place(&resolved) {
        return Err(always(reason));
    }

    let mut globs = step.grants.read.iter();
    if !globs.any(|glob| glob.may_match_below(&resolved)) {
        let target = disk::relative(&protected_paths.root, &resolved);
        let line = grants::list(&[format!("{}/**", globset::escape(&target))]);
        let what = format!("look into `{name}`, which leads to `{target}`");
        return Err(Refusal::unless(what, &format!("read = {line}")));
    }
    protected_paths
        .entries_of(dir)
        .map_err(|cause| always(&cause.to_string()))
}

/// Whether `dir` is a link to a directory on the way to it, and so has no end.
fn leads_back(dir: &Path) -> bool {
    dir.is_symlink() && {
        let resolved = disk::resolve(dir);
        let mut above = dir.ancestors().skip(1);
        above.any(|ancestor| disk::resolve(ancestor) == resolved)
    }
}
