//! Keeps a file that holds a secret out of `git add -A`, by a line in the clone's own
//! `info/exclude`. Unlike a `.gitignore`, that changes nothing that is committed.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};

use super::{Git, printed_path, top};
use crate::os::{Environment, disk};

const EXCLUDE: &str = "info/exclude";
const MAX_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Exclusion {
    /// The file is in no repository, or was ignored already.
    Needless,
    Added,
    /// git would add it all the same: it is tracked, a `.gitignore` asks for it, or the
    /// repository cannot be written to.
    Ineffective,
}

/// Has git ignore the resolved `path`, which need not exist yet. `root` is given for a tenant,
/// whose `.git` cannot be trusted.
pub(crate) async fn exclude(
    environment: &Environment,
    path: &Path,
    root: Option<&Path>,
) -> Exclusion {
    let Some((top, below)) = top(path).and_then(|top| Some((top, path.strip_prefix(top).ok()?)))
    else {
        return Exclusion::Needless;
    };
    let git = Git::offline(environment, top);
    if is_ignored(&git, path).await == Some(true) {
        return Exclusion::Needless;
    }

    let added = git_dir(&git, root)
        .await
        .map(|dir| add_line(&dir, &pattern(below)));
    match (is_ignored(&git, path).await, added) {
        (Some(false), _) => Exclusion::Ineffective,
        (_, Some(Ok(true))) => Exclusion::Added,
        _ => Exclusion::Needless,
    }
}

/// Whether git ignores `path`, or `None` if git cannot say.
async fn is_ignored(git: &Git, path: &Path) -> Option<bool> {
    let answer = git
        .ask(&[
            "check-ignore".as_ref(),
            "-q".as_ref(),
            "--".as_ref(),
            path.as_ref(),
        ])
        .await?;
    answer
        .status
        .code()
        .filter(|&code| code <= 1)
        .map(|code| code == 0)
}

/// The directory that has the repository's `info/`. In a linked worktree or a submodule, `.git` is
/// a file that says where that is.
async fn git_dir(git: &Git, root: Option<&Path>) -> Option<PathBuf> {
    let marker = git.dir.join(".git");
    if marker.symlink_metadata().ok()?.is_dir() {
        return Some(marker);
    }

    let own = locate(git, "--git-dir").await?;
    let common = locate(git, "--git-common-dir").await?;

    // A tenant's `.git` file can name any repository. One outside the root counts only if it names
    // this worktree in return.
    let points_back = || {
        own.starts_with(&common)
            && disk::read_lossy(&own, "gitdir")
                .is_ok_and(|back| disk::locate(&own, back.trim_end()) == marker)
    };
    let is_safe = root
        .is_none_or(|root| !marker.starts_with(root) || common.starts_with(root) || points_back());
    is_safe.then_some(common)
}

async fn locate(git: &Git, which: &str) -> Option<PathBuf> {
    let answer = git.ask(&["rev-parse".as_ref(), which.as_ref()]).await?;
    answer
        .status
        .success()
        .then(|| disk::locate(&git.dir, printed_path(&answer.stdout)))
}

/// Appends `line` to `info/exclude`, and returns whether it is new. No link can lead out of
/// `git_dir`.
fn add_line(git_dir: &Path, line: &[u8]) -> io::Result<bool> {
    let dir = Dir::open_ambient_dir(git_dir, ambient_authority())?;
    dir.create_dir_all("info")?;
    let mut options = OpenOptions::new();
    options
        .read(true)
        .append(true)
        .create(true)
        .custom_flags(libc::O_NONBLOCK);
    let mut file = dir.open_with(EXCLUDE, &options)?;

    let present = disk::read_at_most(&mut file, MAX_BYTES)?;
    if present
        .split(|&byte| byte == b'\n')
        .any(|other| other == line)
    {
        return Ok(false);
    }

    let separator: &[u8] = if present.last().is_none_or(|&byte| byte == b'\n') {
        b""
    } else {
        b"\n"
    };
    file.write_all(&[separator, line, b"\n"].concat())
        .map(|()| true)
}

/// The pattern that matches just `path`, from the top of the working tree.
fn pattern(path: &Path) -> Vec<u8> {
    let mut line = vec![b'/'];
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b'\n' | b'\r' => line.push(b'?'),
            b'\\' | b'*' | b'?' | b'[' | b' ' => line.extend([b'\\', byte]),
            _ => line.push(byte),
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_literal_line() {
        assert_eq!(pattern(Path::new("!a/[b] *\n#c")), br"/!a/\[b]\ \*?#c");
    }
}
