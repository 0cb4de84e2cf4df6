//! Puts steps' files on disk, and removes those that no step writes any more.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::Path;

use super::ledger::{Entry, Ledger};
use super::protected_paths;
use super::secret_files::keep_out_of_git;
use super::set::Steps;
use crate::config::StackDirs;
use crate::control::Reporter;
use crate::os::{HostSettings, disk};
use crate::report::Result;
use crate::sandbox::{PendingFile, StagedFiles};
use crate::{Error, Event, Stack, StepKind, git};

/// The subdirectory for copies of what steps have overwritten.
const REPLACED: &str = "replaced";

/// The step that wrote each path in this run.
#[derive(Default)]
pub(crate) struct Claims(BTreeMap<String, String>);

impl Claims {
    /// Claims `files` for `step`. Fails if a step has already written one of them.
    pub fn add(&mut self, step: &str, files: &[PendingFile]) -> Result<()> {
        for file in files {
            if let Some(other) = self.0.insert(file.path.clone(), step.to_owned()) {
                return Err(Error::step(
                    step,
                    format!(
                        "writes {}, which step `{other}` has already written",
                        file.path
                    ),
                )
                .with_help("give each its own file"));
            }
        }
        Ok(())
    }
}

/// The files that steps write in a stack, and the ledger that lists them.
pub(crate) struct GeneratedFiles {
    host: HostSettings,
    stack: Stack,
    dirs: StackDirs,
    /// Always the same as the ledger on disk.
    ledger: Ledger,
    claims: Claims,
    fingerprints: BTreeMap<String, String>,
    reporter: Reporter,
}

impl GeneratedFiles {
    pub fn new(
        host: &HostSettings,
        stack: &Stack,
        dirs: &StackDirs,
        reporter: Reporter,
    ) -> Result<Self> {
        Ok(Self {
            host: host.clone(),
            stack: stack.clone(),
            dirs: dirs.clone(),
            ledger: Ledger::read(stack, dirs)?,
            claims: Claims::default(),
            fingerprints: BTreeMap::new(),
            reporter,
        })
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// A digest of each file written in this run. Secrets are left out of it, as they may be
    /// rotated between a plan and its apply.
    pub fn fingerprints(&self) -> &BTreeMap<String, String> {
        &self.fingerprints
    }

    /// Applies `change`, and saves the ledger if that made a difference.
    pub fn update_ledger(&mut self, change: impl FnOnce(&mut Ledger)) -> Result<()> {
        let mut changed = self.ledger.clone();
        change(&mut changed);
        if changed != self.ledger {
            changed.save(&self.dirs.private)?;
            self.ledger = changed;
        }
        Ok(())
    }

    /// Writes all of one call's files, or none.
    pub async fn commit(
        &mut self,
        steps: &mut Steps,
        step: &str,
        kind: StepKind,
        files: &[PendingFile],
    ) -> Result<()> {
        self.claims.add(step, files)?;
        if !self.stack.is_copy() {
            for file in files {
                let path = disk::normalize(&self.stack.dir, &file.path);
                self.spare_other_content(step, file, &path).await?;
                if file.has_secret {
                    keep_out_of_git(&self.host, &self.stack, &path, &self.reporter).await?;
                }
            }
        }

        let staged = StagedFiles::new(files)?;
        for file in files {
            self.fingerprints
                .insert(file.path.clone(), self.fingerprint(file));
        }

        let entry = |file: &PendingFile| {
            (
                file.path.clone(),
                Entry {
                    kind,
                    sha256: disk::digest(&file.content),
                    secret: file.has_secret,
                },
            )
        };
        let (secret, plain): (Vec<_>, Vec<_>) =
            files.iter().map(entry).partition(|(_, entry)| entry.secret);
        for (path, _) in &secret {
            protected_paths::add_secret_file(&mut steps.scope_mut().protected_paths, path);
        }

        // In this order, a crash never leaves a secret on disk that the ledger does not know of.
        self.update_ledger(|ledger| ledger.files.extend(secret))?;
        let changed = staged.commit()?;
        self.update_ledger(|ledger| ledger.files.extend(plain))?;

        for path in changed {
            self.reporter.emit(Event::FileWritten {
                step: step.to_owned(),
                path: path.to_owned(),
            });
        }
        Ok(())
    }

    /// A digest of the file's content, with its secrets masked.
    fn fingerprint(&self, file: &PendingFile) -> String {
        if !file.has_secret {
            return disk::digest(&file.content);
        }
        let text = String::from_utf8_lossy(&file.content);
        disk::digest(self.reporter.secrets.clean(&text).as_bytes())
    }

    /// Protects what is at `path` before `file` replaces it. A file that tfbox did not write is
    /// refused, unless git has the same content. A copy is kept of such a committed file, and of a
    /// step's file that has been edited.
    async fn spare_other_content(&self, step: &str, file: &PendingFile, path: &Path) -> Result<()> {
        if !path
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0)
        {
            return Ok(());
        }

        // The sandbox has refused a file that is larger than the step could write.
        let content =
            disk::read(path, u64::MAX).map_err(|cause| Error::file("read", path, cause))?;
        let digest = disk::digest(&content);
        let entry = self.ledger.files.get(&file.path);
        if content == file.content || entry.is_some_and(|entry| entry.sha256 == digest) {
            return Ok(());
        }

        let is_known = Ledger::lists_elsewhere(&self.dirs, &file.path, &digest)
            || git::is_committed(&self.host.environment, path, &content).await;
        if entry.is_none() && !is_known {
            return Err(Error::step(
                step,
                format!("would overwrite {}, which tfbox did not write", file.path),
            )
            .with_help("move that file away, or have the step write another"));
        }

        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let copy = self
            .dirs
            .private
            .join(REPLACED)
            .join(format!("{digest:.12}-{name:.60}"));
        disk::save_private(&copy, &content)?;
        if !is_known {
            let detail = format!(
                "the edited file is kept as {}",
                disk::relative(&self.stack.dir, &copy)
            );
            self.reporter.warn(
                format!(
                    "step `{step}` replaces {}, which has been edited",
                    file.path
                ),
                detail,
            );
        }
        Ok(())
    }

    /// Removes what steps of this kind wrote in earlier runs, and none has written in this one.
    pub fn remove_unclaimed(&mut self, kind: StepKind) -> Result<()> {
        let mut forgotten = Vec::new();
        for (name, entry) in &self.ledger.files {
            if entry.kind != kind || self.claims.0.contains_key(name) {
                continue;
            }

            let path = disk::normalize(&self.stack.dir, name);
            // The file was written with no link in its path, so a link there now leads to another file.
            let metadata = path
                .symlink_metadata()
                .ok()
                .filter(|_| disk::resolve(&path) == path);
            let size = metadata
                .filter(Metadata::is_file)
                .as_ref()
                .map(Metadata::len);
            let content = size.and_then(|size| disk::read(&path, size).ok());

            if content.is_some_and(|content| disk::digest(&content) == entry.sha256) {
                disk::remove(&path)?;
                self.reporter
                    .emit(Event::FileRemoved { path: name.clone() });
            } else if size.is_some() {
                let detail = "it has been edited since, so delete it yourself if it is not needed";
                self.reporter
                    .warn(format!("no step writes {name} any more"), detail.to_owned());
                // The ledger keeps a file with a secret, so that steps still cannot read it.
                if entry.secret {
                    continue;
                }
            }
            forgotten.push(name.clone());
        }

        self.update_ledger(|ledger| {
            for name in &forgotten {
                ledger.files.remove(name);
            }
        })
    }
}
