//! `tfctl break-glass`, which opens a shell in the pod and removes a file when that ends.

use std::path::Path;

use super::runner::Runner;
use super::status::Reply;
use super::wire;
use crate::Error;
use crate::os::disk;

/// The file that `tfctl` removes when its shell ends.
const MARK: &str = "/tmp/.break-glass";

/// This file gives the plain CLI the run's variables, which are otherwise on no disk.
const VARIABLES: &str = "zz_break_glass.auto.tfvars";

impl Runner {
    pub fn break_glass(&mut self) -> Reply<wire::Flagged> {
        if let Ok(session) = self.current()
            && let Ok(run) = session.instance.initialised()
        {
            let variables = run.variables_text()?;
            session
                .source
                .write_hidden(&session.source.dir.join(VARIABLES), &variables)?;
        }

        let mark = Path::new(MARK);
        disk::replace_entry(mark, b"1").map_err(|cause| Error::file("write", mark, cause))?;
        Ok(wire::Flagged::new("break the glass session started", true))
    }

    pub fn is_break_glass_done(&mut self) -> Reply<wire::Flagged> {
        // The controller asks until the session is done, and would wait for ever for a pod that has gone.
        if Path::new(MARK).exists() && !self.shutdown.is_stopped() {
            return Ok(wire::Flagged::new(
                "break the glass session not done",
                false,
            ));
        }

        if let Some(checkout) = &self.checkout {
            disk::remove(&checkout.source.dir.join(VARIABLES))?;
        }
        Ok(wire::Flagged::new("break the glass session done", true))
    }
}
