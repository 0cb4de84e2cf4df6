//! A case as it was read, and how a trial is compared with it.

use std::path::PathBuf;
use std::sync::Arc;

use super::document;
use super::trial::Trial;
use crate::config::StepSource;
use crate::plan::RawPlan;
use crate::sandbox::{Grants, Limits, Script, StepInput};
use crate::{Json, RunContext, StepKind};

/// The version of the file format.
pub(super) const FORMAT: u64 = 1;

pub(crate) struct Case {
    /// `None` stands for the step's only kind.
    pub(super) kind: Option<StepKind>,
    pub(super) config: Json,
    pub(super) grants: Grants,
    pub(super) limits: Limits,
    /// Where the step's files and programs are.
    pub(super) root: PathBuf,
    pub(super) step: Option<String>,
    pub(super) stack: String,
    pub(super) workspace: String,
    pub(super) context: RunContext,
    /// The step's input. Its `kind` means nothing, since the kind is chosen when the case runs.
    pub(super) given: StepInput,
    /// Each key of `input` that suits only some kinds.
    pub(super) kind_keys: Vec<(&'static str, &'static [StepKind])>,
    pub(super) plan: Option<Arc<RawPlan>>,
    pub(super) script: Script,
    pub recorded: Option<Recorded>,
    /// The `expected` table, in the form that [`document::canonical`] gives it.
    pub(super) expected: Option<Json>,
}

/// What a `notify` step is told where a case says nothing else.
pub(super) fn plain_notice() -> Json {
    let text = r#"{"outcome":"applied","headline":"stack: applied","findings":[],"summary":null,"markdown":"","error":null}"#;
    Json::from_compact(text.to_owned())
}

/// The component that a recording was made with.
pub(crate) struct Recorded {
    /// The step's `use`. A path is relative to the recording's directory.
    pub source: StepSource,
    pub digest: String,
}

impl Case {
    /// Whether the case expects exactly the result of `trial`.
    pub fn expects(&self, trial: &Trial) -> bool {
        self.expected.as_ref() == Some(&self.compared_part(trial))
    }

    /// The `expected` table that the case has, written as [`Self::actual_text`] is.
    pub fn expected_text(&self) -> Option<String> {
        self.expected.as_ref().map(document::expected_text)
    }

    /// The `expected` table that would make the case pass.
    pub fn actual_text(&self, trial: &Trial) -> String {
        document::expected_text(&self.compared_part(trial))
    }

    /// Whether the step made exactly the recorded requests in `trial`. A request that a replay
    /// leaves out may have been made from a secret.
    pub(super) fn asks_as_recorded(&self, trial: &Trial) -> bool {
        let exchanges = trial
            .transcript
            .as_ref()
            .and_then(|transcript| transcript.exchanges.as_deref())
            .unwrap_or_default();
        let asked = exchanges.iter().map(|(request, _)| request);
        let recorded = self.script.exchanges.iter().map(|(request, _)| request);
        asked.eq(recorded)
    }

    /// The result of `trial`, with its log only if the case expects a log.
    fn compared_part(&self, trial: &Trial) -> Json {
        let has_log = self
            .expected
            .as_ref()
            .is_some_and(|expected| expected.node().member("log").is_some());
        trial.result(has_log)
    }
}
