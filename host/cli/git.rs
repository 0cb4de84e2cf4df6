//! What has changed in a working tree.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// What runs leave behind, where no `.gitignore` lists it.
const LEFT_BY_RUNS: [&str; 3] = [".terraform", ".tfstate", "zz_tfbox_override.tf"];

/// The files that differ from the last commit that `HEAD` and `revision` share, and the untracked ones.
pub fn changed_files(dir: &Path, revision: &str) -> Result<Vec<PathBuf>> {
    let top = git(dir, &["rev-parse", "--show-toplevel"])?;
    let top = Path::new(OsStr::from_bytes(top.strip_suffix(b"\n").unwrap_or(&top)));
    let base = git(top, &["merge-base", "--end-of-options", revision, "HEAD"]).context(
        "cannot find where that revision and HEAD part; a shallow clone needs more history",
    )?;
    let base = String::from_utf8_lossy(&base);
    let differing = git(
        top,
        &[
            "diff",
            "--name-only",
            "--no-renames",
            "--ignore-submodules=dirty",
            "-z",
            base.trim(),
            "--",
        ],
    )?;
    let untracked = git(top, &["ls-files", "--others", "--exclude-standard", "-z"])?;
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
    Ok(all.map(|it| top.join(it)).collect())
}

/// No hook is run, and no repository is taken from among the checked-out files.
fn git(dir: &Path, args: &[&str]) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    command
        .args([
            "-c",
            "core.fsmonitor=false",
            "-c",
            "safe.bareRepository=explicit",
            "--no-optional-locks",
        ])
        .args(args);
    let output = command
        .current_dir(dir)
        .stdin(Stdio::null())
        .output()
        .context("`--changed-since` needs git")?;
    ensure!(
        output.status.success(),
        "git {} failed: {}",
        args[0],
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(output.stdout)
}
