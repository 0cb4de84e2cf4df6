//! What has changed in a working tree.

use std::ffi::OsStr;
use std::io::{self, Cursor, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzEncoder;

use super::{Git, printed_path};
use crate::Error;
use crate::os::{Environment, archive, disk};
use crate::report::Result;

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
    /// Compares the working tree that `dir` is in with `revision`. Dropping the future kills git,
    /// which a repository can make wait for ever.
    pub async fn since(dir: &Path, revision: &str, is_tenants: bool) -> Result<Self> {
        // Only the command calls this, and its runtime has the default settings.
        let environment = Environment::of_process();
        let mut git = if is_tenants {
            Git::offline(&environment, dir)
        } else {
            Git::new(&environment, dir)
        };
        git.dir = printed_path(&git.run(&["rev-parse", "--show-toplevel"]).await?);
        if !disk::open_dir(dir)?.starts_with(&git.dir) {
            return Err(Error::invalid(
                "git's `core.worktree` names a directory that the stacks are not in",
            ));
        }
        if is_tenants {
            git.disable_filters().await?;
        }

        let base = git.run(&["merge-base", "--end-of-options", revision, "HEAD"]).await.map_err(|error| {
            error.at("cannot find where that revision and HEAD part; a shallow clone needs more history")
        })?;
        let base = String::from_utf8_lossy(&base).trim().to_owned();
        let differing = [
            "diff",
            "--name-only",
            "--no-renames",
            "--ignore-submodules=dirty",
            "-z",
            &base,
            "--",
        ];
        let differing = git.run(&differing).await?;
        let untracked = git
            .run(&["ls-files", "--others", "--exclude-standard", "-z"])
            .await?;

        let is_written = |path: &&Path| {
            !LEFT_BY_RUNS
                .iter()
                .any(|name| path.to_string_lossy().contains(name))
                || path.ends_with(".terraform-version")
        };
        let all = paths(&differing).chain(paths(&untracked).filter(is_written));
        Ok(Self {
            files: all.map(|path| git.dir.join(path)).collect(),
            git,
            base,
        })
    }

    /// The top of the working tree.
    pub fn top(&self) -> &Path {
        &self.git.dir
    }

    /// The files of the shared commit, as a tar.gz. `git archive` would obey the repository's
    /// attributes, which can leave files out and run programs.
    pub async fn earlier_tree(&self) -> Result<impl Read + Send + use<>> {
        let listing = self
            .git
            .run(&["ls-tree", "-r", "--long", "-z", &self.base])
            .await?;
        let blobs: Vec<_> = listing
            .split(|&byte| byte == 0)
            .filter_map(Blob::parse)
            .collect();
        let sizes = blobs.iter().map(|blob| blob.size as u64);
        if sizes.fold(0, u64::saturating_add) > archive::MAX_BYTES {
            return Err(Error::invalid(
                "the earlier tree is too large to look for deleted stacks in",
            )
            .with_help("name each with `--exclude`"));
        }

        let ids: String = blobs.iter().flat_map(|blob| [blob.id, "\n"]).collect();
        let contents = self
            .git
            .run_on(&["cat-file", "--batch"], ids.as_bytes())
            .await?;
        let tar = pack(&blobs, &contents)
            .map_err(|cause| Error::system("read the earlier tree", cause))?;
        Ok(GzEncoder::new(Cursor::new(tar), Compression::none()))
    }
}

/// A file or a link of a commit.
struct Blob<'a> {
    mode: u32,
    id: &'a str,
    size: usize,
    path: &'a Path,
}

impl<'a> Blob<'a> {
    /// Parses an entry of `ls-tree --long`. Returns `None` for a submodule.
    fn parse(entry: &'a [u8]) -> Option<Self> {
        let (facts, path) = entry.split_at(entry.iter().position(|&byte| byte == b'\t')?);
        let facts: Vec<_> = str::from_utf8(facts).ok()?.split_whitespace().collect();
        let [mode, "blob", id, size] = facts[..] else {
            return None;
        };
        let path = Path::new(OsStr::from_bytes(&path[1..]));
        Some(Self {
            mode: u32::from_str_radix(mode, 8).ok()?,
            id,
            size: size.parse().ok()?,
            path,
        })
    }
}

/// Makes a tar of the `blobs`. `contents` is what `cat-file --batch` has printed for them.
fn pack(blobs: &[Blob<'_>], mut contents: &[u8]) -> io::Result<Vec<u8>> {
    const LINK: u32 = 0o120000;
    let mut tar = tar::Builder::new(Vec::new());
    for Blob {
        mode,
        id,
        size,
        path,
    } in blobs
    {
        let after_header = contents.strip_prefix(format!("{id} blob {size}\n").as_bytes());
        let (content, rest) = after_header
            .and_then(|rest| rest.split_at_checked(*size))
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        contents = rest.get(1..).unwrap_or_default();

        let mut header = tar::Header::new_gnu();
        header.set_mode(mode & 0o777);
        if *mode == LINK {
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_size(0);
            tar.append_link(&mut header, path, OsStr::from_bytes(content))?;
        } else {
            header.set_size(*size as u64);
            tar.append_data(&mut header, path, content)?;
        }
    }
    tar.into_inner()
}

/// Splits the list that git prints with `-z`.
fn paths(list: &[u8]) -> impl Iterator<Item = &Path> {
    let names = list
        .split(|&byte| byte == 0)
        .filter(|name| !name.is_empty());
    names.map(|name| Path::new(OsStr::from_bytes(name)))
}
