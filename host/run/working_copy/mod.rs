//! The first stage of a stack with a `source`: its module is laid out where the CLI can run in it.
//!
//! `fetch.rs` gets a remote package, `local.rs` finds what a local module needs, `listing.rs` lays the
//! stack's own files over either, and `place.rs` puts the result on the disk.

mod fetch;
mod listing;
mod local;
mod place;
mod source_files;

use std::path::Path;
use std::sync::Arc;

pub(super) use source_files::SourceFiles;

use super::Boxed;
use crate::config::{ModuleSource, Pin, StackDirs, WorkingCopy};
use crate::control::Reporter;
use crate::os::{Scratch, disk};
use crate::report::Result;
use crate::terraform::WorkDir;
use crate::{RunOptions, Runtime, Stack};

/// The copy's name in the stack's private directory, or in a run's own.
const NAME: &str = "source";

/// Returns the stack with its module in a temporary directory, for work that changes nothing.
/// `planned` is the package that a saved plan was made from.
pub(crate) async fn for_reading(
    runtime: &Runtime,
    stack: &Stack,
    options: &RunOptions,
    planned: Option<&Pin>,
    reporter: &Reporter,
) -> Result<Stack> {
    let dirs = stack.dirs(&runtime.host)?;
    let Some(files) = source_files(runtime, stack, &dirs, options, planned, reporter).await? else {
        return Ok(stack.clone());
    };
    let scratch = Arc::new(Scratch::new_in(&runtime.host.temp_dir)?);
    files
        .lay_out(stack, &scratch.path().join(NAME), Some(scratch.clone()))
        .await
}

/// Gets the files of the stack's source, if it has one.
pub(super) async fn source_files(
    runtime: &Runtime,
    stack: &Stack,
    dirs: &StackDirs,
    options: &RunOptions,
    planned: Option<&Pin>,
    reporter: &Reporter,
) -> Result<Option<SourceFiles>> {
    let files = match &stack.source {
        None => return Ok(None),
        Some(ModuleSource::Remote(remote)) => {
            let wanted = fetch::Wanted {
                planned,
                last: fetch::last_pin(dirs).filter(|_| !options.upgrade),
            };
            let fetching: Boxed<'_, _> =
                Box::pin(fetch::files(runtime, stack, remote, wanted, reporter));
            fetching.await
        }
        Some(ModuleSource::Local { dir, package }) => {
            let (stack, dir, package) = (stack.clone(), dir.clone(), package.clone());
            let listing =
                disk::off_executor(move || local::files(&stack, &dir, package.as_deref()));
            reporter.control.unless_stopped(listing).await??
        }
    };
    files.map(Some)
}

impl SourceFiles {
    /// Lays the files out for a run, which holds the stack's lock. Call it again once steps have
    /// changed the stack's own files.
    pub async fn lay_out_for_run(
        &self,
        stack: &Stack,
        dirs: &StackDirs,
        work_dir: &WorkDir,
    ) -> Result<Stack> {
        // Under a policy, nothing that a run leaves may steer the next. The copy lies among the
        // downloaded modules, the only part of the data directory that a module may read.
        let home = match work_dir.scratch {
            Some(_) => work_dir.modules_dir().join(".source"),
            None => disk::resolve(&dirs.private).join(NAME),
        };
        let stack = self.lay_out(stack, &home, work_dir.scratch.clone()).await?;
        if let Some(pin) = &self.pin {
            fetch::remember(dirs, pin)?;
        }
        Ok(stack)
    }

    async fn lay_out(
        &self,
        stack: &Stack,
        home: &Path,
        scratch: Option<Arc<Scratch>>,
    ) -> Result<Stack> {
        let (source, mut stack, home) = (self.clone(), stack.clone(), home.to_owned());
        disk::off_executor(move || {
            let listing = source.listing.under_files_of(&stack)?;
            let root = place::place(&listing, &home)?;
            stack.working_copy = Some(Arc::new(WorkingCopy {
                module_dir: disk::normalize(&root, &listing.module_dir),
                digest: source.digest,
                pin: source.pin,
                root,
                _scratch: scratch,
            }));
            Ok(stack)
        })
        .await?
    }
}
