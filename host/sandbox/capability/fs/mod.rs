//! The `fs` capability. WASI gets no directory, so these calls are a step's only way to a file.

mod beneath;
pub(in crate::sandbox) mod glob;
#[cfg(linux)]
mod granted;
mod pending;
mod problem;
mod protected_paths;
mod read;
mod write;

use std::io;

pub(crate) use glob::PathGlob;
#[cfg(linux)]
pub(in crate::sandbox) use granted::{Withheld, read_granted};
pub(crate) use pending::{PendingFile, StagedFiles};
use problem::Problem;
pub(crate) use protected_paths::{Beneath, ProtectedPaths};
#[cfg(linux)]
pub(in crate::sandbox) use read::Readable;

use super::host_call::{self, CallError, HostCall};
use crate::StepKind;
use crate::os::disk;
use crate::report::Result;
use crate::sandbox::Refusal;
use crate::sandbox::exchange::{CallFormat, Part, Parts, Replay, Shape};
use crate::sandbox::limits::Exceeded;
use crate::sandbox::scope::Scope;
use crate::sandbox::state::{CallState, Caller};
use crate::sandbox::store_data::StoreData;
use crate::sandbox::wit::fs;
use crate::sandbox::wit::types::Failure;

pub(super) const READ: CallFormat = CallFormat {
    request: &[("read", Shape::Text)],
    answer: &[("content", Shape::Bytes)],
    replay: Replay::FromRecordings,
};

pub(super) const LIST: CallFormat = CallFormat {
    request: &[("list", Shape::Text)],
    answer: &[("paths", Shape::Texts)],
    replay: Replay::FromRecordings,
};

/// The content belongs to the step's result. `paths` has where the write leads, if that is elsewhere.
pub(super) const WRITE: CallFormat = CallFormat {
    request: &[("write", Shape::Text)],
    answer: &[("paths", Shape::Texts)],
    replay: Replay::FromRecordings,
};

pub(in crate::sandbox) fn read_by_grant(
    step: &Caller,
    scope: &Scope,
    path: &str,
) -> Option<Vec<u8>> {
    read::read(step, scope, path).ok()
}

// Each call holds the path as the step gave it. Where that leads depends on the disk, so the grants
// are checked while the call is performed.
struct Read(String);
struct List(String);
struct Write(String);

impl fs::Host for StoreData {
    async fn read(&mut self, path: String) -> wasmtime::Result<Result<Vec<u8>, Failure>> {
        let state = &mut *self.call.lock().await;
        let reply = host_call::answer(state, Read(path)).await?;
        Ok(reply.map(|mut answer| answer.take_bytes("content")))
    }

    async fn list(&mut self, directory: String) -> wasmtime::Result<Result<Vec<String>, Failure>> {
        let state = &mut *self.call.lock().await;
        let reply = host_call::answer(state, List(directory)).await?;
        Ok(reply.map(|mut answer| answer.take_texts("paths")))
    }

    async fn write(
        &mut self,
        path: String,
        content: Vec<u8>,
    ) -> wasmtime::Result<Result<(), Failure>> {
        let state = &mut *self.call.lock().await;
        let target = match host_call::answer(state, Write(path.clone())).await? {
            Ok(mut answer) => answer
                .take_texts("paths")
                .into_iter()
                .next()
                .unwrap_or(path),
            Err(failure) => return Ok(Err(failure)),
        };
        let target = disk::normalize(&state.scope.protected_paths.root, target);

        state.written_bytes += content.len() as u64;
        if let Some(replaced) = state.writes.insert(target, content) {
            state.written_bytes -= replaced.len() as u64;
        }

        let limits = state.step.limits;
        if state.writes.len() as u64 > limits.files {
            return Err(Exceeded::Files(limits.files).into());
        }
        if state.written_bytes > limits.file_bytes {
            return Err(Exceeded::FileBytes(limits.file_bytes).into());
        }
        Ok(Ok(()))
    }
}

impl HostCall for Read {
    const FORMAT: &'static CallFormat = &READ;
    const HAS_EFFECTS: bool = false;

    type Permit = ();

    fn arguments(&self) -> Parts {
        Parts::new([("read", Part::Text(self.0.clone()))])
    }

    fn permit(&self, state: &CallState) -> Result<(), Refusal> {
        state.check_name(&self.0)
    }

    fn audited_as(&self, _: Option<&()>) -> (&'static str, String) {
        ("read", self.0.clone())
    }

    async fn perform(&self, (): (), state: &mut CallState) -> Result<Parts, CallError> {
        let content = on_disk(state, "read", &self.0, read::read).await?;
        Ok(Parts::new([("content", Part::Bytes(content.into()))]))
    }
}

impl HostCall for List {
    const FORMAT: &'static CallFormat = &LIST;
    const HAS_EFFECTS: bool = false;

    type Permit = ();

    fn arguments(&self) -> Parts {
        Parts::new([("list", Part::Text(self.0.clone()))])
    }

    fn permit(&self, state: &CallState) -> Result<(), Refusal> {
        state.check_name(&self.0)
    }

    fn audited_as(&self, _: Option<&()>) -> (&'static str, String) {
        ("read", self.0.clone())
    }

    async fn perform(&self, (): (), state: &mut CallState) -> Result<Parts, CallError> {
        let listing = on_disk(state, "list", &self.0, read::list).await?;
        for refusal in listing.withheld {
            state.refuse(refusal);
        }
        Ok(Parts::new([("paths", Part::Texts(listing.paths))]))
    }
}

impl HostCall for Write {
    const FORMAT: &'static CallFormat = &WRITE;
    /// The files reach the disk only after the step has succeeded.
    const HAS_EFFECTS: bool = false;

    type Permit = ();

    fn arguments(&self) -> Parts {
        Parts::new([("write", Part::Text(self.0.clone()))])
    }

    fn permit(&self, state: &CallState) -> Result<(), Refusal> {
        if !matches!(state.kind, StepKind::Files | StepKind::Outputs) {
            let what = format!("write files as a `{}` step", state.kind);
            return Err(Refusal::always(what, "only `files` and `outputs` steps do"));
        }
        state.check_name(&self.0)
    }

    fn audited_as(&self, _: Option<&()>) -> (&'static str, String) {
        ("write", self.0.clone())
    }

    async fn perform(&self, (): (), state: &mut CallState) -> Result<Parts, CallError> {
        let elsewhere = on_disk(state, "write", &self.0, write::redirection).await?;
        Ok(Parts::new([(
            "paths",
            Part::Texts(elsewhere.into_iter().collect()),
        )]))
    }
}

/// Runs `operation` on another thread, so that a slow disk cannot outlast the step's time.
async fn on_disk<T: Send + 'static>(
    state: &mut CallState,
    verb: &str,
    path: &str,
    operation: fn(&Caller, &Scope, &str) -> Result<T, Problem>,
) -> Result<T, CallError> {
    let step = state.step.clone();
    let scope = state.scope.clone();
    let asked = path.to_owned();
    let done = tokio::task::spawn_blocking(move || operation(&step, &scope, &asked)).await;

    let error = match done {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(Problem::Refused(refusal))) => return Err(refusal.into()),
        Ok(Err(Problem::Io(error))) => error,
        Err(panic) => return Err(CallError::Trap(panic.into())),
    };
    Err(match error.kind() {
        io::ErrorKind::FileTooLarge => {
            CallError::Trap(Exceeded::Output(state.step.limits.output).into())
        }
        io::ErrorKind::NotFound => {
            CallError::Failed(Failure::NotFound(format!("`{path}` does not exist")))
        }
        _ => CallError::Failed(Failure::Failed(format!("cannot {verb} `{path}`: {error}"))),
    })
}
