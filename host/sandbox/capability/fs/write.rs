//! `fs.write`: which paths a step may write.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::problem::{Problem, not_granted};
use super::protected_paths;
use super::read::open_regular;
use crate::os::disk;
use crate::report::Result;
use crate::sandbox::state::Caller;
use crate::sandbox::{Refusal, Scope};

/// How many directories the write of one file may create. No other limit counts directories.
const MAX_NEW_DIRECTORIES: usize = 16;

/// Checks a write, and returns the path that it leads to, unless that is the one that was asked for.
pub(super) fn redirection(
    step: &Caller,
    scope: &Scope,
    asked: &str,
) -> Result<Option<String>, Problem> {
    let root = &scope.protected_paths.root;
    let target = permit(step, scope, asked)?;
    let path = disk::relative(root, &target);
    if disk::normalize(root, &path) != target {
        return Err(Refusal::always(
            format!("write `{asked}`"),
            "it leads to a name that is not UTF-8",
        )
        .into());
    }
    Ok((path != asked).then_some(path))
}

/// Checks the path as it was asked for and as resolved, and then the file that it would replace.
/// Returns the resolved path.
fn permit(step: &Caller, scope: &Scope, asked: &str) -> Result<PathBuf, Problem> {
    let protected_paths = &scope.protected_paths;
    let forbidden = |reason| Refusal::always(format!("write `{asked}`"), reason);
    let check = |path: &Path| {
        if let Some(reason) = protected_paths.forbids_writing(path) {
            return Err(forbidden(reason));
        }
        if !step.grants.write.iter().any(|glob| glob.matches(path)) {
            return Err(not_granted(
                "write",
                asked,
                &disk::relative(&protected_paths.root, path),
            ));
        }
        if protected_paths.is_code(path) && !step.grants.terraform_code {
            let what = format!("write `{asked}`, which Terraform would load and could run");
            return Err(Refusal::unless(what, "terraform_code = true"));
        }
        Ok(())
    };

    let path = disk::normalize(&protected_paths.root, asked);
    check(&path)?;
    if path.is_symlink() {
        return Err(forbidden("it is a link").into());
    }

    let target = disk::resolve(&path);
    check(&target)?;
    if target
        .ancestors()
        .skip(1)
        .nth(MAX_NEW_DIRECTORIES)
        .is_some_and(|dir| !dir.exists())
    {
        return Err(forbidden("it needs more than 16 new directories").into());
    }

    match open_regular(&target) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error.into()),
        Ok(None) => return Err(forbidden("it is not a regular file").into()),
        Ok(Some(file)) if file.metadata()?.permissions().mode() & 0o111 != 0 => {
            return Err(forbidden("it is executable").into());
        }
        Ok(Some(file)) => {
            let existing = disk::read_at_most(file, step.limits.output.max(step.limits.file_bytes));
            let existing = existing.map_err(|_| forbidden("it is too large to be this step's"))?;
            if protected_paths::recognize(&existing).is_some() {
                return Err(forbidden("it holds state or a plan").into());
            }
        }
    }
    Ok(target)
}
