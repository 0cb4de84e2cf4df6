//! Binds an approval to the plan that was shown. A plan's id names only a revision, and the controller
//! plans again before it applies, so by itself it would apply values that nobody saw.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;

use super::chunks::{self, PlanCopy};
use super::instance::PLAN_FILE;
use super::runner::Session;
use crate::plan::RawPlan;
use crate::report::Result;
use crate::run::Draft;
use crate::{Error, ErrorKind};

/// What an approval covers.
#[derive(Clone)]
pub(super) enum Approval {
    /// Whatever the revision gives, since no plan of it was stored.
    Revision,
    Plan(Arc<RawPlan>),
}

impl Session<'_> {
    /// Fails if the resource approves the plan `id`, and `draft` goes beyond the plan that is stored
    /// under that id. `has_no_file` says that the controller keeps only a dummy of that.
    pub async fn require_approved(
        &mut self,
        id: &str,
        draft: &Draft,
        has_no_file: bool,
    ) -> Result<()> {
        if !self.instance.resource.approves(id) || !draft.has_changes() {
            return Ok(());
        }

        let copy = if has_no_file {
            PlanCopy::ForApproval
        } else {
            PlanCopy::Binary
        };
        let problem = match self.approval(id, copy).await {
            Ok(Approval::Revision) => return Ok(()),
            Ok(Approval::Plan(approved)) => match draft.raw.excess_over(&approved, &[]) {
                Some(excess) => format!("goes beyond the one that was approved as {id}: {excess}"),
                None => return Ok(()),
            },
            Err(error) if matches!(error.kind(), ErrorKind::System | ErrorKind::Stopped) => {
                return Err(error);
            }
            Err(error) => {
                format!("cannot be compared with the one that was approved as {id}: {error}")
            }
        };

        let refusal = Error::new(ErrorKind::NeedsApproval, format!("the new plan {problem}"))
            .with_help("clear `approvePlan` or push a revision, and then approve the new plan");
        let held = self.instance.plans.remove(PLAN_FILE);
        let review = held.map(|held| held.review).unwrap_or_default();
        Err(self.show_refused(draft, &review, refusal).await)
    }

    /// The answer stands for the whole reconciliation, since nobody has seen what that stores.
    async fn approval(&mut self, id: &str, copy: PlanCopy) -> Result<Approval> {
        if let Some(approval) = &self.instance.approval {
            return Ok(approval.clone());
        }

        let slot = self.slot(copy);
        let stored = slot.find::<Secret>().await?;
        let approval = if stored.iter().any(|secret| chunks::id_of(secret) == id) {
            let plan = slot.join(stored)?;
            Approval::Plan(self.instance.run()?.read_plan(&plan, None).await?.raw)
        } else {
            Approval::Revision
        };
        Ok(self.instance.approval.insert(approval).clone())
    }
}
