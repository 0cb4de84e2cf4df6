//! A CLI that runs in a working copy still keeps what must last in the stack's directory: the local
//! state, the lock file, its backend and its workspace.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use super::data_dir::recorded_backend;
use super::local_paths::{LOCAL_PATHS, TO_STACK, from_stack};
use super::{BACKEND_RECORD, BackendConfig, ERRORED, WorkDir};
use crate::module::LOCK_FILE;
use crate::os::disk;
use crate::report::Result;
use crate::{Error, Json};

impl WorkDir {
    /// The settings that keep a `local` backend's state where it would be if the CLI ran in the stack.
    pub fn local_settings(&self, wanted: &BackendConfig) -> Vec<(&'static str, Json)> {
        let setting = |(key, default): (&'static str, &str)| {
            let given = wanted
                .settings
                .get(key)
                .map(Json::to_text)
                .filter(|text| !text.is_empty());
            let given = given.as_deref().unwrap_or(default);
            // The CLI would drop a `..` there together with the link before it.
            let path = if given.starts_with('/') || (key == "workspace_dir" && given.contains(".."))
            {
                disk::normalize(&self.dir, given)
                    .to_string_lossy()
                    .into_owned()
            } else {
                format!("{TO_STACK}{given}")
            };
            (key, Json::string(&path))
        };
        LOCAL_PATHS.map(setting).into()
    }

    /// Makes the links that `init` needs. With another backend it must find any local state, as the
    /// plain CLI would, so that it does not start afresh beside that.
    pub fn link_to_stack(&self, is_local: bool) -> Result<()> {
        let was_local =
            recorded_backend(&self.data_dir).is_ok_and(|recorded| recorded.r#type == "local");
        let link_all = || {
            let own = self.module_dir.join(".terraform");
            fs::create_dir_all(&own)?;
            if is_local || was_local {
                relink(
                    &self.module_dir.join(TO_STACK.trim_end_matches('/')),
                    &self.dir,
                )?;
            }
            for (_, name) in LOCAL_PATHS {
                let (link, state) = (self.module_dir.join(name), self.dir.join(name));
                if !is_local && state.exists() {
                    relink(&link, &state)?;
                } else if link.is_symlink() {
                    fs::remove_file(link)?;
                }
            }

            if self.data_dir == self.dir.join(".terraform") {
                let workspace = self.data_dir.join("environment");
                fs::create_dir_all(&self.data_dir)?;
                if !workspace.exists() {
                    fs::write(&workspace, "default")?;
                }
                relink(&own.join("environment"), &workspace)?;
                relink(
                    &own.join(BACKEND_RECORD),
                    &self.data_dir.join(BACKEND_RECORD),
                )?;
            }
            Ok(())
        };
        link_all().map_err(|cause: io::Error| Error::file("fill", &self.module_dir, cause))
    }

    /// Whether the stack has gained or lost its source since the CLI recorded a `local` backend.
    pub fn has_moved_since_init(&self) -> bool {
        let was_apart = |recorded: BackendConfig| {
            let mut paths = recorded.settings.values();
            paths.any(|path| path.to_text().starts_with(TO_STACK))
        };
        self.data_dir.join(BACKEND_RECORD).exists()
            && recorded_backend(&self.data_dir)
                .is_ok_and(|recorded| was_apart(recorded) != self.is_apart())
    }

    /// Fails unless the CLI, from where it now runs, would find the local state that it has recorded.
    /// It would migrate none without a word.
    pub fn require_state_in_reach(&self) -> Result<()> {
        let recorded = recorded_backend(&self.data_dir)?;
        let meant = from_stack(recorded.clone());
        let is_lost = |(key, default): (&str, &str)| {
            let [found, state] =
                [(&self.module_dir, &recorded), (&self.dir, &meant)].map(|(dir, backend)| {
                    let given = backend.settings.get(key).map(Json::to_text);
                    dir.join(given.as_deref().unwrap_or(default))
                        .canonicalize()
                        .ok()
                });
            state.is_some() && found != state
        };
        if recorded.r#type == "local" && LOCAL_PATHS.into_iter().any(is_lost) {
            return Err(Error::invalid("the state cannot be migrated in the run in which the stack gains or loses its `source`")
                .with_help("run `tfbox plan` once with the old backend, and then change that"));
        }
        Ok(())
    }

    /// Copies the lock file to the stack, if the CLI has changed it.
    pub fn keep_lock_file(&self) -> Result<()> {
        let (written, kept) = (self.module_dir.join(LOCK_FILE), self.dir.join(LOCK_FILE));
        if !self.is_apart() || !is_plain_file(&written) {
            return Ok(());
        }
        let read = |path| disk::read(path, disk::MAX_TEXT_BYTES);
        let content = read(&written).map_err(|cause| Error::file("read", &written, cause))?;
        if read(&kept).is_ok_and(|present| present == content) {
            return Ok(());
        }
        // A user's own link to a shared lock file stays one. A tenant's could lead anywhere.
        let replace = if self.scratch.is_some() {
            disk::replace_entry
        } else {
            disk::replace
        };
        replace(&kept, &content).map_err(|cause| Error::file("write", &kept, cause))
    }

    /// The names of the plain files in a working copy's module.
    pub(super) fn module_files(&self) -> BTreeSet<OsString> {
        let entries = self.module_dir.read_dir().into_iter().flatten().flatten();
        entries
            .filter(|entry| is_plain_file(&entry.path()))
            .map(|entry| entry.file_name())
            .collect()
    }

    /// Moves what a user's command has written, such as a plan, to the stack. `before` is what
    /// [`module_files`](Self::module_files) returned then.
    pub(super) fn bring_home(&self, before: &BTreeSet<OsString>) -> Result<()> {
        if !self.is_apart() || self.scratch.is_some() {
            return Ok(());
        }
        for name in self
            .module_files()
            .difference(before)
            .filter(|name| *name != LOCK_FILE && *name != ERRORED)
        {
            let (written, kept) = (self.module_dir.join(name), self.dir.join(name));
            if kept.symlink_metadata().is_err() {
                fs::rename(&written, &kept).map_err(|cause| Error::file("write", &kept, cause))?;
            }
        }
        self.keep_lock_file()
    }
}

fn is_plain_file(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_file())
}

fn relink(link: &Path, target: &Path) -> io::Result<()> {
    match link.read_link() {
        Ok(present) if present == target => return Ok(()),
        _ if link.symlink_metadata().is_ok() => fs::remove_file(link)?,
        _ => {}
    }
    symlink(target, link)
}
