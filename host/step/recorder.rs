//! Holds a run's calls of steps until its secrets are known, and then writes them down.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::ready::ReadyStep;
use crate::case::{self, Observed, Trial};
use crate::config::StepSource;
use crate::control::Reporter;
use crate::os::disk;
use crate::plan::RawPlan;
use crate::report::Result;
use crate::sandbox::{Sandbox, Scope};
use crate::secret::Secrets;
use crate::{Error, Event, StepKind};

pub(crate) struct Recorder {
    /// The resolved directory that the recordings go in.
    pub dir: PathBuf,
    /// The names of the run's sensitive variables.
    pub secret_variables: Vec<String>,
    /// Why the run may not know all of its secrets. While this is set, nothing is written.
    pub doubt: Option<String>,
    /// What the run's plan marks as sensitive.
    marked: OnceLock<Secrets>,
    held: Mutex<Vec<HeldCall>>,
}

/// One call of a step, kept for its recording.
struct HeldCall {
    loaded: ReadyStep,
    kind: StepKind,
    trial: Trial,
    /// The recording on disk. It is made again if the run learns that part of it is a secret.
    written: Option<String>,
}

impl Recorder {
    /// Creates the directory `dir`, which is relative to the directory `stack`.
    pub fn new(stack: &Path, dir: &Path) -> Result<Self> {
        let resolved = disk::locate(stack, dir);
        if stack.starts_with(&resolved) {
            return Err(Error::invalid(
                "recordings need a directory of their own, which no step may read",
            )
            .with_help("name one such as `.tfbox/recordings`"));
        }

        disk::create_private_dir(&resolved).map_err(|cause| Error::file("create", dir, cause))?;
        Ok(Self {
            dir: resolved,
            secret_variables: Vec::new(),
            doubt: None,
            marked: OnceLock::new(),
            held: Mutex::default(),
        })
    }

    /// A recorder that knows what this one does, and holds none of its calls.
    pub fn with_no_calls(&self) -> Self {
        Self {
            dir: self.dir.clone(),
            secret_variables: self.secret_variables.clone(),
            doubt: self.doubt.clone(),
            marked: self.marked.clone(),
            held: Mutex::default(),
        }
    }

    pub fn learn_marks(&self, plan: &RawPlan, secrets: &Secrets) {
        self.marked.get_or_init(|| plan.marked(secrets));
    }

    pub fn hold(&self, loaded: &ReadyStep, kind: StepKind, trial: Trial) {
        self.held().push(HeldCall {
            loaded: loaded.clone(),
            kind,
            trial,
            written: None,
        });
    }

    fn held(&self) -> MutexGuard<'_, Vec<HeldCall>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Brings the recordings up to date. A call that cannot be recorded only gets a warning.
    pub async fn write_all(&self, sandbox: &Sandbox, scope: &Scope, reporter: &Reporter) {
        let secrets = &reporter
            .secrets
            .with_texts_of(&self.marked.get().cloned().unwrap_or_default());

        let calls = std::mem::take(&mut *self.held());
        for mut call in calls {
            if call
                .written
                .as_ref()
                .is_none_or(|text| secrets.are_in_bytes(text.as_bytes()))
            {
                let step = call.loaded.step.name.clone();
                let kind = call.kind;
                let file = self.dir.join(format!("{step}.{kind}.toml"));
                match self
                    .write_one(sandbox, scope, reporter, &call, &file, secrets)
                    .await
                {
                    Ok(text) => call.written = Some(text),
                    Err(reason) => {
                        reporter.warn(
                            format!("the `{kind}` call of step `{step}` is not recorded"),
                            reason,
                        );
                        continue;
                    }
                }
                let path = disk::relative(&scope.protected_paths.root, &file);
                reporter.emit(Event::StepRecorded { step, path });
            }
            self.held().push(call);
        }
    }

    /// Writes one call's recording to `file`. Returns its text, or the reason why there is none.
    async fn write_one(
        &self,
        sandbox: &Sandbox,
        scope: &Scope,
        reporter: &Reporter,
        HeldCall { loaded, trial, .. }: &HeldCall,
        file: &Path,
        secrets: &Secrets,
    ) -> Result<String, String> {
        if file.symlink_metadata().is_ok() && !case::is_recording(file) {
            return Err(format!(
                "{} is there already, and is no recording",
                file.display()
            ));
        }

        // An older recording must not pass for this call's, even if none can be written now.
        disk::remove(file).map_err(|error| error.to_string())?;
        if let Some(doubt) = &self.doubt {
            return Err(doubt.clone());
        }

        let observed = Observed {
            step: &loaded.step,
            scope,
            written: &loaded.spec.written,
            source: self.source_text(&loaded.spec.source, scope),
            trial,
            secrets,
            secret_variables: &self.secret_variables,
        };
        let text = observed.to_recording(sandbox, reporter).await?;
        disk::write_private(file, text.as_bytes())
            .map_err(|cause| Error::file("write", file, cause).to_string())?;
        Ok(text)
    }

    /// How a recording names its step's component. A path is relative to the recording.
    fn source_text(&self, source: &StepSource, scope: &Scope) -> String {
        match source {
            StepSource::File(path) => {
                let component = disk::resolve(&scope.protected_paths.root.join(path));
                let path = disk::relative(&self.dir, &component);
                if path.contains('/') {
                    path
                } else {
                    format!("./{path}")
                }
            }
            StepSource::Builtin(name, _) => format!("builtin:{name}"),
            StepSource::Remote(remote) => remote.to_string(),
        }
    }
}
