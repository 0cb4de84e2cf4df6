//! The files that a step has written, and how they reach the disk together.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::protected_paths::ProtectedPaths;
use super::read::open_regular;
use crate::Error;
use crate::os::disk;
use crate::report::Result;
use crate::sandbox::grants::Refusal;
use crate::sandbox::limits::Exceeded;
use crate::sandbox::state::CallState;

/// A file that a step was permitted to write. Only [`StagedFiles`] can put it on disk.
pub(crate) struct PendingFile {
    /// The path from the stack's directory.
    pub path: String,
    pub content: Vec<u8>,
    /// Whether a secret was filled in, in which case only the owner may read the file.
    pub has_secret: bool,
    target: PathBuf,
}

impl PendingFile {
    pub(super) fn new(protected_paths: &ProtectedPaths, target: PathBuf) -> Self {
        let path = disk::relative(&protected_paths.root, &target);
        Self {
            path,
            content: Vec::new(),
            has_secret: false,
            target,
        }
    }

    /// Whether the file already exists with this content, and is private if it needs to be.
    fn is_on_disk(&self) -> bool {
        let Ok(Some(file)) = open_regular(&self.target) else {
            return false;
        };
        let is_private = file
            .metadata()
            .is_ok_and(|metadata| metadata.permissions().mode() & 0o077 == 0);
        (is_private || !self.has_secret)
            && disk::read_at_most(file, self.content.len() as u64)
                .is_ok_and(|existing| existing == self.content)
    }
}

impl CallState {
    /// The step's writes, with their placeholders filled in.
    pub(in crate::sandbox) fn pending_files(&mut self) -> Result<Vec<PendingFile>> {
        let limit = self.step.limits.file_bytes;
        let mut budget = usize::try_from(limit).unwrap_or(usize::MAX);
        let writes = std::mem::take(&mut self.writes);
        let fill_one = |(target, content): (PathBuf, Vec<u8>)| {
            let mut file = PendingFile::new(&self.scope.protected_paths, target.clone());
            let filled = self.placeholders.fill(&content, budget);
            let filled = filled
                .map_err(|error| self.unfillable(error, &file.path, Exceeded::FileBytes(limit)))?;
            budget -= filled.value.len();

            let protected_paths = &self.scope.protected_paths;
            let may_be_code = self.step.grants.terraform_code;
            let is_code = protected_paths.is_code(&target)
                || protected_paths.is_template(&target, &filled.value);
            if is_code {
                self.audit("terraform_code", &file.path, may_be_code);
            }
            if is_code && !may_be_code {
                let what = format!(
                    "write `${{` or `%{{` into `{}`, which the module may pass to `templatefile`",
                    file.path
                );
                return Err(self.refused(Refusal::unless(what, "terraform_code = true")));
            }

            file.content = filled.value;
            file.has_secret = filled.has_secret;
            Ok(file)
        };
        writes.into_iter().map(fill_one).collect()
    }
}

/// Files that are complete on disk under temporary names. Dropping this removes them, and the
/// directories that were made for them.
pub(crate) struct StagedFiles<'a> {
    staged: Vec<(TempPath, &'a PendingFile)>,
    created_dirs: Vec<&'a Path>,
}

impl<'a> StagedFiles<'a> {
    /// Leaves out the files that are already as they should be.
    pub fn new(files: &'a [PendingFile]) -> Result<Self> {
        let mut staging = Self {
            staged: Vec::new(),
            created_dirs: Vec::new(),
        };
        for file in files.iter().filter(|file| !file.is_on_disk()) {
            staging
                .stage(file)
                .map_err(|cause| Error::system(&format!("write {}", file.path), cause))?;
        }

        // One of the files may have needed a directory where another is to go.
        match staging.staged.iter().find(|(_, file)| file.target.is_dir()) {
            Some((_, file)) => Err(Error::system(
                &format!("write {}", file.path),
                "it is a directory",
            )),
            None => Ok(staging),
        }
    }

    /// Puts every file in place, and returns their paths.
    pub fn commit(mut self) -> Result<Vec<&'a str>> {
        let commit_one = |(temporary, file): (TempPath, &'a PendingFile)| {
            temporary
                .persist(&file.target)
                .map_err(|failure| Error::file("write", &file.target, failure.error))?;
            Ok(&*file.path)
        };
        self.staged.drain(..).map(commit_one).collect()
    }

    fn stage(&mut self, file: &'a PendingFile) -> io::Result<()> {
        let parent = file.target.parent().unwrap_or(&file.target);
        let missing: Vec<_> = parent.ancestors().take_while(|dir| !dir.exists()).collect();
        for dir in missing.into_iter().rev() {
            fs::create_dir(dir)?;
            self.created_dirs.push(dir);
        }
        if parent.canonicalize()? != parent {
            return Err(io::Error::other("a link has appeared in its path"));
        }

        let mode = Permissions::from_mode(if file.has_secret { 0o600 } else { 0o666 });
        // The name follows from the file's own, so that this replaces what a killed run has left.
        let name = format!(
            ".tfbox-{:.16}",
            disk::digest(file.target.as_os_str().as_encoded_bytes())
        );
        let _ = fs::remove_file(parent.join(&name));
        let mut temporary = tempfile::Builder::new()
            .prefix(&name)
            .rand_bytes(0)
            .permissions(mode)
            .tempfile_in(parent)?;
        temporary.write_all(&file.content)?;
        temporary.as_file().sync_all()?;
        self.staged.push((temporary.into_temp_path(), file));
        Ok(())
    }
}

impl Drop for StagedFiles<'_> {
    fn drop(&mut self) {
        self.staged.clear();
        for dir in self.created_dirs.iter().rev() {
            // This fails, as it should, for a directory that now holds a committed file.
            let _ = fs::remove_dir(dir);
        }
    }
}
