//! The `fs` capability. WASI gets no directory, so these calls are a step's only way to a file.

pub(super) mod glob;
mod protected_paths;
mod read;
mod write;

use std::io;
use std::path::PathBuf;

pub(crate) use glob::PathGlob;
pub(crate) use protected_paths::ProtectedPaths;
pub(crate) use write::{PendingFile, StagedFiles};

use super::call::CallState;
use super::limits::Exceeded;
use super::wit::fs;
use super::wit::types::Failure;
use super::{Answer, Refusal, Reply, Request, Scope, Step, grants};
use crate::StepKind;
use crate::os::disk;
use crate::report::Result;

type Operation = fn(&Step, &Scope, &str) -> Result<Answer, Problem>;

enum Problem {
    Refused(Refusal),
    Io(io::Error),
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// The refusal of `verb` (`read` or `write`), which names the grant of the same name.
fn not_granted(verb: &str, asked: &str, resolved: &str) -> Refusal {
    let what = if asked == resolved {
        format!("{verb} `{asked}`")
    } else {
        format!("{verb} `{asked}`, which leads to `{resolved}`")
    };
    Refusal::unless(
        what,
        &format!("{verb} = {}", grants::list(&[globset::escape(resolved)])),
    )
}

impl fs::Host for CallState {
    async fn read(&mut self, path: String) -> wasmtime::Result<Result<Vec<u8>, Failure>> {
        let read = |step: &_, scope: &_, path: &_| {
            Ok(Answer {
                content: read::read(step, scope, path)?,
                ..Answer::default()
            })
        };
        Ok(self
            .answer("read", Request::Read, path, read)
            .await?
            .map(|answer| answer.content))
    }

    async fn list(&mut self, directory: String) -> wasmtime::Result<Result<Vec<String>, Failure>> {
        let listing = self
            .answer("list", Request::List, directory, read::list)
            .await?;
        Ok(listing.map(|answer| {
            answer
                .withheld
                .into_iter()
                .for_each(|refusal| drop(self.refuse(refusal)));
            answer.paths
        }))
    }

    async fn write(
        &mut self,
        path: String,
        content: Vec<u8>,
    ) -> wasmtime::Result<Result<(), Failure>> {
        if !matches!(self.kind, StepKind::Files | StepKind::Outputs) {
            let what = format!("write files as a `{}` step", self.kind);
            let refused =
                Err(self.refuse(Refusal::always(what, "only `files` and `outputs` steps do")));
            self.audit_reply("write", &path, &refused)?;
            return Ok(refused);
        }
        let target = match self
            .answer("write", Request::Write, path.clone(), write::answer)
            .await?
        {
            Ok(Answer { paths, .. }) => disk::normalize(
                &self.scope.protected_paths.root,
                paths.first().unwrap_or(&path),
            ),
            Err(failure) => return Ok(Err(failure)),
        };
        self.written_bytes += content.len() as u64;
        self.written_bytes -= self
            .writes
            .insert(target, content)
            .map_or(0, |old| old.len() as u64);
        let limits = self.step.limits;
        if self.writes.len() as u64 > limits.files {
            return Err(Exceeded::Files(limits.files).into());
        }
        if self.written_bytes > limits.file_bytes {
            return Err(Exceeded::FileBytes(limits.file_bytes).into());
        }
        Ok(Ok(()))
    }
}

impl CallState {
    /// From the script if there is one, and otherwise from the disk.
    async fn answer(
        &mut self,
        verb: &str,
        request: fn(String) -> Request,
        path: String,
        operation: Operation,
    ) -> wasmtime::Result<Reply> {
        let request = request(path.clone());
        let reply = match self.played(&request)? {
            Some(reply) => reply,
            None => self.on_disk(verb, &path, operation).await?,
        };
        self.audit_reply(
            if verb == "write" { "write" } else { "read" },
            &path,
            &reply,
        )?;
        self.note(request, &reply);
        Ok(reply)
    }

    /// Runs `operation` on another thread, so that a slow disk cannot outlast the step's time.
    async fn on_disk(
        &mut self,
        verb: &str,
        path: &str,
        operation: Operation,
    ) -> wasmtime::Result<Reply> {
        if let Err(refusal) = self.check_name(path) {
            return Ok(Err(self.refuse(refusal)));
        }
        let (step, scope, asked) = (self.step.clone(), self.scope.clone(), path.to_owned());
        let done = tokio::task::spawn_blocking(move || operation(&step, &scope, &asked)).await?;
        Ok(Err(match done {
            Ok(value) => return Ok(Ok(value)),
            Err(Problem::Refused(refusal)) => self.refuse(refusal),
            Err(Problem::Io(error)) => match error.kind() {
                io::ErrorKind::FileTooLarge => {
                    self.audit("read", path, true);
                    return Err(Exceeded::Output(self.step.limits.output).into());
                }
                io::ErrorKind::NotFound => Failure::NotFound(format!("`{path}` does not exist")),
                _ => Failure::Failed(format!("cannot {verb} `{path}`: {error}")),
            },
        }))
    }

    /// The step's writes, with their placeholders filled in.
    pub(super) fn pending_files(&mut self) -> Result<Vec<PendingFile>> {
        let limit = self.step.limits.file_bytes;
        let mut budget = usize::try_from(limit).unwrap_or(usize::MAX);
        let writes = std::mem::take(&mut self.writes);
        let fill_one = |(target, content): (PathBuf, Vec<u8>)| {
            let mut file = PendingFile::new(&self.scope.protected_paths, target.clone());
            let filled = self.placeholders.fill(&content, budget);
            let filled =
                filled.map_err(|it| self.unfillable(it, &file.path, Exceeded::FileBytes(limit)))?;
            budget -= filled.value.len();
            let (protected_paths, may_be_code) =
                (&self.scope.protected_paths, self.step.grants.terraform_code);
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
            (file.content, file.has_secret) = (filled.value, filled.has_secret);
            Ok(file)
        };
        writes.into_iter().map(fill_one).collect()
    }
}
