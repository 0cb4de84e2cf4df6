//! What has changed in a working tree.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

/// What runs leave behind, where no `.gitignore` lists it.
const LEFT_BY_RUNS: [&str; 3] = [".terraform", ".tfstate", "zz_tfbox_override.tf"];

/// The files that differ from the last commit that `HEAD` and `revision` share, and the untracked ones.
/// Dropping the future kills git, which a repository can make wait for ever.
pub async fn changed_files(dir: &Path, revision: &str, is_tenants: bool) -> Result<Vec<PathBuf>> {
    let mut git = Git { dir: dir.to_owned(), environment: Vec::new() };
    let top = git.run(&["rev-parse", "--show-toplevel"]).await?;
    git.dir = OsStr::from_bytes(top.strip_suffix(b"\n").unwrap_or(&top)).into();
    ensure!(
        dir.canonicalize()?.starts_with(&git.dir),
        "git's `core.worktree` names a directory that the stacks are not in"
    );
    if is_tenants {
        git.disarm().await?;
    }
    let base = git.run(&["merge-base", "--end-of-options", revision, "HEAD"]).await.context(
        "cannot find where that revision and HEAD part; a shallow clone needs more history",
    )?;
    let base = String::from_utf8_lossy(&base);
    let differing = git
        .run(&[
            "diff",
            "--name-only",
            "--no-renames",
            "--ignore-submodules=dirty",
            "-z",
            base.trim(),
            "--",
        ])
        .await?;
    let untracked = git.run(&["ls-files", "--others", "--exclude-standard", "-z"]).await?;
    let names = |list: &[u8]| {
        Vec::from_iter(
            list.split(|&it| it == 0)
                .filter(|it| !it.is_empty())
                .map(|it| PathBuf::from(OsStr::from_bytes(it))),
        )
    };
    let is_written = |path: &PathBuf| {
        !LEFT_BY_RUNS.iter().any(|it| path.to_string_lossy().contains(it))
            || path.ends_with(".terraform-version")
    };
    let all = names(&differing).into_iter().chain(names(&untracked).into_iter().filter(is_written));
    Ok(all.map(|it| git.dir.join(it)).collect())
}

struct Git {
    dir: PathBuf,
    environment: Vec<(String, OsString)>,
}

impl Git {
    /// A repository's configuration can name programs: as filters, and for fetching what it lacks.
    async fn disarm(&mut self) -> Result<()> {
        let names = self.run(&["config", "--list", "--name-only", "-z"]).await?;
        let filters: Vec<_> =
            names.split(|&it| it == 0).filter(|it| it.starts_with(b"filter.")).collect();
        let mut set = |name: String, value: &[u8]| {
            self.environment.push((name, OsStr::from_bytes(value).into()))
        };
        set("GIT_ALLOW_PROTOCOL".to_owned(), b"");
        set("GIT_CONFIG_COUNT".to_owned(), filters.len().to_string().as_bytes());
        for (index, name) in filters.into_iter().enumerate() {
            set(format!("GIT_CONFIG_KEY_{index}"), name);
            set(format!("GIT_CONFIG_VALUE_{index}"), b"");
        }
        Ok(())
    }

    /// No hook is run, and no repository is taken from among the checked-out files.
    async fn run(&self, args: &[&str]) -> Result<Vec<u8>> {
        let mut command = Command::new("git");
        for setting in [
            "core.fsmonitor=false",
            "core.hooksPath=/dev/null",
            "safe.bareRepository=explicit",
            "diff.submodule=short",
        ] {
            command.args(["-c", setting]);
        }
        command.arg("--no-optional-locks").args(args).envs(self.environment.iter().cloned());
        let output = command
            .current_dir(&self.dir)
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
            .await
            .context("`--changed-since` needs git")?;
        ensure!(
            output.status.success(),
            "git {} failed: {}",
            args[0],
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(output.stdout)
    }
}
