//! Stacks that a change has deleted. No run reaches their resources any more, so one that has any
//! must not pass for a success.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::selection::{Deleted, Repository};
use crate::config::{FILE, Opener, discovery};
use crate::module::{self, Module};
use crate::os::disk;
use crate::report::Result;
use crate::run::prepare::outline::Outline;
use crate::terraform::Location;
use crate::{Control, Error, ErrorKind, RunOptions, Runtime, WithoutState};

/// Which of its files a directory has lost.
#[derive(Default)]
struct Losses {
    configuration: bool,
    code: bool,
}

/// Finds the stacks whose deletion the `changed` files show. Their paths are absolute.
pub(super) fn among(changed: &[PathBuf], repository: &Repository) -> Vec<Deleted> {
    let mut losses = BTreeMap::<_, Losses>::new();
    for file in changed {
        let Some(dir) = file.parent() else {
            continue;
        };
        let Some(name) = file.file_name() else {
            continue;
        };

        let is_configuration = name == FILE;
        let is_code = Module::loads(&name.to_string_lossy());
        if (is_configuration || is_code)
            && is_searched(dir, &repository.top)
            && repository.stack_graph.position(dir).is_none()
            && !file.exists()
        {
            let lost = losses.entry(dir).or_default();
            lost.configuration |= is_configuration;
            lost.code |= is_code;
        }
    }

    losses
        .into_iter()
        .filter(|(dir, lost)| lost.configuration || dir.join(FILE).exists())
        .map(|(dir, lost)| Deleted {
            dir: dir.to_owned(),
            had_module: lost.code || module::has_module(dir),
        })
        .collect()
}

/// Whether a search for stacks from `top` would reach `dir`.
fn is_searched(dir: &Path, top: &Path) -> bool {
    dir.strip_prefix(top).is_ok_and(|below| {
        below
            .iter()
            .all(|part| discovery::is_entered(&part.to_string_lossy()))
    })
}

impl Repository {
    /// Whether [`retain_affected`](Self::retain_affected) has found a stack that may have been
    /// deleted.
    pub fn has_deleted(&self) -> bool {
        !self.deleted.is_empty()
    }
}

impl Runtime {
    /// Fails unless each stack that was deleted has an empty state, or one that a stack here has
    /// taken over. `earlier` is a tar.gz of the directory `tree` as it was before the change.
    pub async fn settle_deleted(
        &self,
        repository: &mut Repository,
        tree: &Path,
        earlier: impl Read + Send + 'static,
        options: &RunOptions,
        control: &Control,
    ) -> Result<()> {
        let opener = repository.opener.clone();
        let top = tree.to_owned();
        let host = self.host.clone();
        let copy = disk::off_executor(move || opener.for_earlier(&host, &top, earlier)).await?;

        for deleted in &repository.deleted {
            let mut had_module = deleted.had_module;
            let reading = async {
                let (opener, copy) = copy.as_ref().map_err(Error::clone)?;
                let dir = copy.join(deleted.dir.strip_prefix(tree).unwrap_or(Path::new("")));
                had_module |= opener
                    .open_beside(&dir)
                    .is_ok_and(|stack| stack.source.is_some());
                self.is_orphaned(repository, deleted, (opener, &dir), options, control)
                    .await
            };
            let problem = match reading.await {
                Ok(false) => continue,
                Ok(true) => "its state is not empty".to_owned(),
                Err(error) if *error.kind() == ErrorKind::Stopped => return Err(error),
                Err(_) if !had_module => continue,
                Err(error) => format!("its state cannot be read: {error}"),
            };
            return Err(deleted.error(&repository.top, &problem));
        }

        repository.deleted.clear();
        Ok(())
    }

    /// Whether the deleted stack has resources in a state that no present stack uses. `earlier` is
    /// the stack's directory in the copy of the earlier tree, and `opener` opens it.
    async fn is_orphaned(
        &self,
        repository: &Repository,
        deleted: &Deleted,
        (opener, earlier): (&Arc<Opener>, &Path),
        options: &RunOptions,
        control: &Control,
    ) -> Result<bool> {
        let stack = opener.open_beside(earlier)?;
        if !stack.has_file() {
            return Err(Error::invalid("the earlier tree does not have it"));
        } else if !stack.has_code() {
            return Ok(false);
        }

        let options = RunOptions {
            workspace: options.workspace.clone(),
            without_state: WithoutState::Proceed,
            ..RunOptions::default()
        };
        let outline = Outline::read(self, &stack, &options, control).await?;
        let location = outline.location(
            &stack,
            &deleted.dir,
            &options.workspace_of(&self.host, &stack),
        );
        let has_state = match &location {
            // From the copy, a relative path would lead elsewhere.
            Some(Location::File(_)) => {
                let files = outline.local_states(&deleted.dir);
                let holding = files
                    .iter()
                    .map(|path| holds_resources(path, &repository.opener));
                holding.collect::<Result<Vec<_>>>()?.contains(&true)
            }
            Some(Location::Remote(_)) => {
                self.start(&stack, &options, control)
                    .await?
                    .has_any_state()
                    .await?
            }
            None => {
                return Err(Error::invalid(
                    "its backend's settings do not say where it is",
                ));
            }
        };
        if !has_state {
            return Ok(false);
        }

        for present in &repository.stack_graph.stacks {
            let present_location = match Outline::read(self, present, &options, control).await {
                Ok(outline) => outline.location(
                    present,
                    &present.dir,
                    &options.workspace_of(&self.host, present),
                ),
                Err(_) => None,
            };
            if present_location == location {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Whether the local state at `path` has resources. An encrypted state counts as having some.
fn holds_resources(path: &Path, opener: &Opener) -> Result<bool> {
    #[derive(Deserialize)]
    struct StateFile {
        resources: Vec<IgnoredAny>,
    }

    let path = &disk::follow(path).map_err(|cause| Error::file("read", path, cause))?;
    if !opener.may_read(path) {
        return Err(Error::invalid("it is outside the root"));
    } else if !path.exists() {
        return Ok(false);
    }

    let text = disk::read_lossy(Path::new("/"), &path.to_string_lossy())?;
    let is_empty = |state: StateFile| state.resources.is_empty();
    Ok(!text.trim().is_empty() && !serde_json::from_str(&text).is_ok_and(is_empty))
}
