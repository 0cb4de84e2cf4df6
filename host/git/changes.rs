//! What has changed in a working tree.

use std::ffi::OsStr;
use std::io::{Cursor, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzEncoder;

use super::{Git, printed_path};
use crate::error::Result;
use crate::{Error, disk};

/// What runs leave behind, where no `.gitignore` lists it.
const LEFT_BY_RUNS: [&str; 3] = [".terraform", ".tfstate", "zz_tfbox_override.tf"];

/// How a working tree differs from the last commit that `HEAD` and a revision share.
pub struct Changes {
    /// The files that differ, and the untracked ones, as absolute paths.
    pub files: Vec<PathBuf>,
    git: Git,
    base: String,
}

impl Changes {
    /// Dropping the future kills git, which a repository can make wait for ever.
    pub async fn since(dir: &Path, revision: &str, is_tenants: bool) -> Result<Self> {
        let mut git = if is_tenants {
            Git::offline(dir)
        } else {
            Git { dir: dir.to_owned(), environment: Vec::new() }
        };
        git.dir = printed_path(&git.run(&["rev-parse", "--show-toplevel"]).await?);
        if !disk::open_dir(dir)?.starts_with(&git.dir) {
            return Err(Error::invalid(
                "git's `core.worktree` names a directory that the stacks are not in",
            ));
        }
        if is_tenants {
            git.disarm().await?;
        }

        let base = git.run(&["merge-base", "--end-of-options", revision, "HEAD"]).await.map_err(|error| {
            error.at("cannot find where that revision and HEAD part; a shallow clone needs more history")
        })?;
        let base = String::from_utf8_lossy(&base).trim().to_owned();
        let differing =
            ["diff", "--name-only", "--no-renames", "--ignore-submodules=dirty", "-z", &base, "--"];
        let differing = git.run(&differing).await?;
        let untracked = git.run(&["ls-files", "--others", "--exclude-standard", "-z"]).await?;

        let is_written = |path: &&Path| {
            !LEFT_BY_RUNS.iter().any(|name| path.to_string_lossy().contains(name))
                || path.ends_with(".terraform-version")
        };
        let all = paths(&differing).chain(paths(&untracked).filter(is_written));
        Ok(Self { files: all.map(|path| git.dir.join(path)).collect(), git, base })
    }

    /// The top of the working tree.
    pub fn top(&self) -> &Path {
        &self.git.dir
    }

    /// The files of that commit, as a tar.gz.
    pub async fn earlier_tree(&self) -> Result<impl Read + Send + use<>> {
        // A repository can name a program for any other format.
        let tar = self.git.run(&["archive", "--format=tar", &self.base]).await?;
        Ok(GzEncoder::new(Cursor::new(tar), Compression::none()))
    }
}

fn paths(list: &[u8]) -> impl Iterator<Item = &Path> {
    let names = list.split(|&byte| byte == 0).filter(|name| !name.is_empty());
    names.map(|name| Path::new(OsStr::from_bytes(name)))
}
