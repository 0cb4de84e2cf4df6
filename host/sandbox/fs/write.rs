//! `fs.write`: which paths a step may write, and how its files reach the disk together.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::read::open_regular;
use super::{Problem, ProtectedPaths, not_granted, protected_paths};
use crate::Error;
use crate::os::disk;
use crate::report::Result;
use crate::sandbox::{Answer, Refusal, Scope, Step};

/// For each file. No other limit counts them.
const MAX_NEW_DIRECTORIES: usize = 16;

/// A file that a step was permitted to write. Only [`StagedFiles`] can put it on disk.
pub(crate) struct PendingFile {
    /// The path from the stack's directory.
    pub path: String,
    pub content: Vec<u8>,
    /// Such a file is for its owner alone.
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

    fn is_on_disk(&self) -> bool {
        let Ok(Some(file)) = open_regular(&self.target) else {
            return false;
        };
        let is_private = file
            .metadata()
            .is_ok_and(|it| it.permissions().mode() & 0o077 == 0);
        (is_private || !self.has_secret)
            && disk::read_at_most(file, self.content.len() as u64)
                .is_ok_and(|it| it == self.content)
    }
}

/// Names the resolved path, unless it is the one that was asked for.
pub(super) fn answer(step: &Step, scope: &Scope, asked: &str) -> Result<Answer, Problem> {
    let (root, target) = (&scope.protected_paths.root, permit(step, scope, asked)?);
    let path = disk::relative(root, &target);
    if disk::normalize(root, &path) != target {
        return Err(Refusal::always(
            format!("write `{asked}`"),
            "it leads to a name that is not UTF-8",
        )
        .into());
    }
    Ok(Answer {
        paths: Vec::from_iter((path != asked).then_some(path)),
        ..Answer::default()
    })
}

/// Returns the resolved path.
fn permit(step: &Step, scope: &Scope, asked: &str) -> Result<PathBuf, Problem> {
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

/// Files that are complete on disk under temporary names. Dropping this removes them, and the
/// directories that were made for them.
pub(crate) struct StagedFiles<'a> {
    staged: Vec<(TempPath, &'a PendingFile)>,
    created_dirs: Vec<&'a Path>,
}

impl<'a> StagedFiles<'a> {
    /// Leaves out the files that are already as they should be.
    pub fn new(files: &'a [PendingFile]) -> Result<Self> {
        let mut this = Self {
            staged: Vec::new(),
            created_dirs: Vec::new(),
        };
        for file in files.iter().filter(|file| !file.is_on_disk()) {
            this.stage(file)
                .map_err(|cause| Error::system(&format!("write {}", file.path), cause))?;
        }
        // One of the files may have needed a directory where another is to go.
        match this.staged.iter().find(|(_, file)| file.target.is_dir()) {
            Some((_, file)) => Err(Error::system(
                &format!("write {}", file.path),
                "it is a directory",
            )),
            None => Ok(this),
        }
    }

    /// Puts every file in place, and returns their paths.
    pub fn commit(mut self) -> Result<Vec<&'a str>> {
        let commit_one = |(temporary, file): (TempPath, &'a PendingFile)| {
            temporary
                .persist(&file.target)
                .map_err(|it| Error::file("write", &file.target, it.error))?;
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
            // This fails, as it should, for one that now holds a committed file.
            let _ = fs::remove_dir(dir);
        }
    }
}
