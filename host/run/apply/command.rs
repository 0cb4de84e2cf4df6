//! `apply`, always of a plan file.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::running::Invocation;
use super::{Cli, Diagnostics, ERRORED, SealedPlan, StateOutputs};
use crate::report::Result;
use crate::{Error, ErrorKind};

pub(crate) struct ApplyOptions<'a> {
    /// The resources whose progress is not reported, since only their marks change.
    pub unshown: &'a HashSet<String>,
    /// A file to which the watchdog adds what it sees, if tfbox is killed.
    pub journal: Option<&'a Path>,
}

/// How an apply ended.
pub(crate) struct Ending {
    /// The new outputs, if the CLI printed all of them, which saves reading the state.
    pub outputs: Result<Option<StateOutputs>>,
    /// They are yet to be reported.
    pub diagnostics: Diagnostics,
    /// Whether the CLI ended by itself, with its state in the backend.
    pub is_saved: bool,
    /// The resources that it began to create, and that may be missing from the state.
    pub unconfirmed: BTreeSet<String>,
}

impl Cli {
    /// An error says that the CLI was not started, or was too old to begin.
    pub async fn apply(&self, plan: SealedPlan, options: ApplyOptions<'_>) -> Result<Ending> {
        let mut invocation = Invocation::new(["apply", "-json", "-input=false"]);
        invocation.args.extend(self.shared_flags());
        self.add_variables_for_saved_plan(&mut invocation).await?;
        invocation.file("", &plan.file);
        invocation.journal = options.journal.map(Path::to_owned);
        if let Some(unpacked) = &self.work_dir.unpacked {
            unpacked.spare_for(&self.work_dir.dir.join(ERRORED));
        }

        let mut running = self.start(invocation)?;
        let gathered = self.follow(&mut running, options.unshown).await?;
        let printed = gathered.state.as_deref().map(|state| state.get());
        let rescue = self.rescue_state(printed);
        let is_saved = rescue.is_ok()
            && running.has_ended_in_order()
            && !running.complained_of("Failed to save state");

        let creations = gathered.creations;
        let mut unconfirmed = creations.unanswered;
        if running.complained_of("Plugin did not respond") {
            unconfirmed.extend(creations.failed);
        }
        if !is_saved {
            unconfirmed.extend(creations.completed);
        }

        let finished = match rescue {
            Ok(()) => running.finish(&[0]).await,
            Err(error) => Err(error),
        };
        let stale = |message, cause| {
            Error::new(ErrorKind::PlanFile, message)
                .with_help("plan again")
                .explaining(cause)
        };
        let outputs = match finished {
            // A sensitive output has no value here, and so does not parse.
            Ok(_) => Ok(gathered
                .outputs
                .and_then(|outputs| serde_json::from_str(outputs.get()).ok())),
            Err(error) if running.complained_of("Saved plan is stale") => Err(stale(
                "the plan is stale: the state has changed since it was made",
                error,
            )),
            Err(error) if running.complained_of("Saved plan does not match the given state") => {
                Err(stale("the plan was made for another state", error))
            }
            Err(error) => Err(error),
        };
        Ok(Ending {
            outputs,
            diagnostics: gathered.diagnostics,
            is_saved,
            unconfirmed,
        })
    }
}
