//! Keeps files that hold a secret out of git.

use std::path::Path;

use crate::control::Reporter;
use crate::git::{self, Exclusion};
use crate::os::{HostSettings, disk};
use crate::report::Result;
use crate::{Error, Stack};

/// Makes git ignore a file that is about to get a secret, or fails. `path` must be resolved.
pub(crate) async fn keep_out_of_git(
    host: &HostSettings,
    stack: &Stack,
    path: &Path,
    reporter: &Reporter,
) -> Result<()> {
    if exclude(host, stack, path, reporter).await != Exclusion::Ineffective {
        return Ok(());
    }

    let name = disk::relative(&stack.dir, path);
    Err(Error::invalid(format!(
        "{name} was not written: it would hold a secret, and git would add it"
    ))
    .with_help("stop tracking it with `git rm --cached`, and list it in a `.gitignore`"))
}

/// Tries to make git ignore `path`, and warns if that took a new line in git's list.
pub(crate) async fn exclude(
    host: &HostSettings,
    stack: &Stack,
    path: &Path,
    reporter: &Reporter,
) -> Exclusion {
    if stack.is_copy() {
        return Exclusion::Needless;
    }

    let exclusion = git::exclude(&host.environment, path, stack.tenant_root()).await;
    // The state that a backup belongs to gets the warning.
    if exclusion == Exclusion::Added && path.extension().is_none_or(|ending| ending != "backup") {
        let name = disk::relative(&stack.dir, path);
        reporter.warn(
            format!("git now ignores {name}, to keep secrets out of it"),
            "the line is in `.git/info/exclude`".to_owned(),
        );
    }
    exclusion
}
