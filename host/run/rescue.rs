//! Moves rescued state into the embedder's [`RescueStore`](crate::RescueStore), and holds applies back
//! while it is there. `terraform/rescue.rs` has put it on the disk first.

use std::path::Path;

use crate::os::{RESCUED, disk};
use crate::report::Result;
use crate::{Error, ErrorKind, Run};

impl Run {
    /// Hands each rescued state to the store. Returns `result`, whose error says where its own now is.
    pub(super) async fn storing_rescued<T>(&self, mut result: Result<T>) -> Result<T> {
        let Some((store, stack)) = self.stack.opener.rescue_store_of(&self.stack.dir) else {
            return result;
        };
        for path in self.cli.work_dir.records.shelters(RESCUED) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let storing = async { store.keep(&stack, &name, &std::fs::read(&path)?).await };
            if let Err(cause) = storing.await {
                let summary = format!("the rescue store has not taken {}", path.display());
                self.cli.reporter.warn(summary, cause.to_string());
                continue;
            }

            // If this fails, the store is given it again.
            let _ = disk::remove(&path);
            result = result.map_err(|error| match error.kind() {
                ErrorKind::StateNotSaved { rescued } if *rescued == path => {
                    waiting(&name).explaining(error)
                }
                _ => error,
            });
        }
        result
    }

    /// Fails if the store holds a state. An apply would create again what only that knows of.
    pub(super) async fn require_none_stored(&self) -> Result<()> {
        let Some((store, stack)) = self.stack.opener.rescue_store_of(&self.stack.dir) else {
            return Ok(());
        };
        let names = self
            .cli
            .reporter
            .control
            .unless_stopped(store.waiting(&stack))
            .await?;
        let names =
            names.map_err(|cause| Error::system("ask the rescue store for state", cause))?;
        names.first().map_or(Ok(()), |name| Err(waiting(name)))
    }
}

fn waiting(name: &str) -> Error {
    let rescued = Path::new(name).to_owned();
    let message = format!("state that never reached the backend is in the rescue store, as {name}");
    Error::new(ErrorKind::StateNotSaved { rescued }, message)
        .with_help("before applying again, `state push` it from a module of your own with the same backend, then delete it there")
}
