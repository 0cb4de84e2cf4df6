//! A plan that has not been reviewed yet.

use std::sync::Arc;

use bytes::Bytes;

use crate::plan::RawPlan;
use crate::report::Result;
use crate::terraform::{Planning, SealedPlan, Secrecy};
use crate::{Diagnostic, PlanOptions, Run};

/// A plan, with what the CLI says of it.
#[derive(Clone)]
pub(crate) struct Draft {
    pub sealed: SealedPlan,
    /// What `show -json` prints, with every secret in the clear.
    pub json: Bytes,
    pub raw: Arc<RawPlan>,
    /// The CLI's warnings while it planned, which need masking.
    pub warnings: Vec<Diagnostic>,
    /// The resources that are to get their marks after the apply, since this plan cannot give them.
    pub(in crate::run) marks_owed: Vec<String>,
    pub(in crate::run) secrecy: Secrecy,
}

impl Draft {
    pub fn has_changes(&self) -> bool {
        self.raw.has_changes(self.sealed.has_changes)
    }

    pub fn does_the_same_as(&self, other: &Self) -> bool {
        self.raw.does_the_same_as(&other.raw)
    }
}

impl Run {
    /// `is_targeted` says that the plan was made with targets, if that is known.
    pub(crate) async fn read_plan(
        &self,
        binary: &[u8],
        is_targeted: Option<bool>,
    ) -> Result<Draft> {
        let sealed = SealedPlan::holding(&self.runtime.host, binary)?;
        self.describe(sealed, is_targeted).await
    }

    /// Reports the CLI's diagnostics, and reads its plan. If planning has failed, the error gets what
    /// was planned by then, which often has the cause, as when `prevent_destroy` forbids a replacement.
    pub(super) async fn conclude(
        &self,
        planning: Planning,
        options: &PlanOptions,
    ) -> Result<Draft> {
        let Planning {
            plan,
            partial,
            diagnostics,
        } = planning;
        let warnings = diagnostics.warnings();
        diagnostics.report(&self.cli.reporter);

        let error = match plan {
            Ok(sealed) => {
                let draft = self
                    .describe(sealed, Some(!options.targets.is_empty()))
                    .await?;
                return Ok(Draft { warnings, ..draft });
            }
            Err(error) => error,
        };
        let written =
            partial.filter(|partial| partial.bytes().is_ok_and(|bytes| !bytes.is_empty()));
        if let Some(partial) = written
            && let Ok(Draft { raw, .. }) = self.describe(partial, None).await
            && raw.has_failed()
            && !raw.planned_actions().is_empty()
        {
            return Err(error.with_plan(raw.summary(&self.cli.reporter.secrets, &warnings)));
        }
        Err(error)
    }

    pub(super) async fn describe(
        &self,
        sealed: SealedPlan,
        is_targeted: Option<bool>,
    ) -> Result<Draft> {
        let json = Bytes::from(self.cli.show(&sealed).await?);
        let mut raw = RawPlan::from_cli(json.clone())?;
        // OpenTofu, and Terraform before 1.8, do not say these, and a policy would pass for that.
        if let Some(is_targeted) = is_targeted {
            raw.complete.get_or_insert(!is_targeted);
            let has_changes = raw.has_changes(sealed.has_changes);
            raw.applyable.get_or_insert(has_changes);
        }
        raw.added_marks = self.added_marks.clone();
        Ok(Draft {
            raw: raw.into(),
            sealed,
            json,
            warnings: Vec::new(),
            marks_owed: Vec::new(),
            secrecy: self.secrecy,
        })
    }
}
