//! Binds an approval to the plan that was shown. A plan's id names only a revision, and the controller
//! plans again before it applies, so by itself it would apply values that nobody saw.

use k8s_openapi::api::core::v1::Secret;

use super::chunks::{self, PlanCopy};
use super::instance::{Approval, PLAN_FILE};
use super::runner::Session;
use crate::report::Result;
use crate::run::Draft;
use crate::{Error, ErrorKind};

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

        let problem = match self.approval(id, has_no_file).await {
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
            .with_help("clear `approvePlan` or push a revision, and then approve the new plan; if every plan has another value, delete the plan's Secret to approve the revision");
        let held = self.instance.plans.remove(PLAN_FILE);
        let review = held.map(|held| held.review).unwrap_or_default();
        Err(self.show_refused(draft, &review, refusal).await)
    }

    /// The answer stands for the whole reconciliation, since nobody has seen what that stores.
    async fn approval(&mut self, id: &str, has_no_file: bool) -> Result<Approval> {
        let approval = match &self.instance.approval {
            Some(approval) => approval.clone(),
            None => self.look_up(id, has_no_file).await?,
        };
        Ok(self.instance.approval.insert(approval).clone())
    }

    /// The resource may have had another backend or workspace when its plan was approved.
    async fn look_up(&self, id: &str, has_no_file: bool) -> Result<Approval> {
        // The controller reconciles once more after it has had the plan's Secrets deleted.
        if self.instance.resource.is_deleted() {
            return Err(Error::invalid("the resource is being deleted"));
        }

        let mut copies = [PlanCopy::Binary, PlanCopy::ForApproval];
        copies.rotate_left(usize::from(has_no_file));
        for slot in copies.map(|copy| self.slot(copy)) {
            let stored = slot.find::<Secret>().await?;
            if stored.iter().any(|secret| chunks::id_of(secret) == id)
                && let plan = slot.join(stored)?
                && plan != chunks::DUMMY
            {
                let draft = self.instance.run()?.read_plan(&plan, None).await?;
                return Ok(Approval::Plan(draft.raw));
            }
        }
        if self.slot(PlanCopy::Binary).is_stored_elsewhere(id).await? {
            return Err(Error::invalid("that was for another workspace"));
        }
        Ok(Approval::Revision)
    }
}
