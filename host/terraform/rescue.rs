//! Keeps the state that a backend would not take.
//!
//! The CLI leaves it in `errored.tfstate`, readable by all and overwritten by the next failure. If
//! it cannot write that either, it prints the state.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Site;
use crate::error::Result;
use crate::{Error, ErrorKind, disk};

pub(crate) const ERRORED: &str = "errored.tfstate";

/// An error for each state in `rescue_dir` that awaits its user.
pub(crate) fn rescued_states(dir: &Path, rescue_dir: &Path, is_tenants: bool) -> Vec<Error> {
    let describe = |entry: std::fs::DirEntry| {
        let (rescued, path) = (entry.path(), disk::relative(dir, &entry.path()));
        let message = format!("{path} holds state that never reached the backend");
        Error::new(ErrorKind::StateNotSaved { rescued }, message)
            .with_help(remedy(&path, is_tenants))
    };
    rescue_dir.read_dir().into_iter().flatten().flatten().map(describe).collect()
}

/// A tenant's stack must not be run with no policy.
fn remedy(path: &str, is_tenants: bool) -> String {
    let push = if is_tenants {
        format!("`state push` {path} from a module of your own with the same backend")
    } else {
        format!("run `tfbox tf --unreviewed -- state push {path}`")
    };
    format!("before applying again, {push}, then delete that file")
}

impl Site {
    pub fn rescued_states(&self) -> Vec<Error> {
        rescued_states(&self.dir, &self.rescue_dir, self.scratch.is_some())
    }

    /// A link is not the CLI's work, and could lead to someone else's state.
    pub(super) fn has_errored_state(&self) -> bool {
        self.dir.join(ERRORED).symlink_metadata().is_ok_and(|it| it.is_file())
    }

    /// Before an apply, which would create again what only such a state knows of.
    pub(super) fn require_no_rescued_state(&self) -> Result<()> {
        if self.has_errored_state() {
            self.move_errored_state()?;
        }
        self.rescued_states().pop().map_or(Ok(()), Err)
    }

    /// After an apply: fails if there was a state to rescue.
    pub(super) fn rescue_state(&self, printed: Option<&str>) -> Result<()> {
        let rescued = match printed {
            Some(state) => self.keep(|| Ok(state.as_bytes()))?,
            None if self.has_errored_state() => {
                self.move_errored_state().unwrap_or_else(|_| self.dir.join(ERRORED))
            }
            None => return Ok(()),
        };
        let path = disk::relative(&self.dir, &rescued);
        let message = format!("the backend did not take the new state, which is now in {path}");
        Err(Error::new(ErrorKind::StateNotSaved { rescued }, message)
            .with_help(remedy(&path, self.scratch.is_some())))
    }

    pub(super) fn move_errored_state(&self) -> Result<PathBuf> {
        let errored = self.dir.join(ERRORED);
        let kept = self.keep(|| File::open(&errored))?;
        disk::remove(&errored)?;
        Ok(kept)
    }

    fn keep<R: Read>(&self, state: impl Fn() -> io::Result<R>) -> Result<PathBuf> {
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string().replace(':', "");
        let write = |dir: &Path, name: String| -> io::Result<PathBuf> {
            disk::create_private_dir(dir)?;
            let path = dir.join(name);
            disk::copy_private(&path, state()?).map(|()| path)
        };
        // Whatever kept the CLI from writing in the stack's directory may stop us too.
        write(&self.rescue_dir, format!("{time}.tfstate"))
            .or_else(|_| write(&std::env::temp_dir(), format!("tfbox-{time}.tfstate")))
            .map_err(|cause| Error::system("save the state that the backend did not take", cause))
    }
}
