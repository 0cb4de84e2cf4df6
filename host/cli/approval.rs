//! What lies between any plan and its apply: showing it, showing its review, and asking.

use anyhow::{Result, ensure};
use tfbox::{Error, ErrorKind, Plan, Review};

use crate::flags::Layout;
use crate::report::{Closing, ReviewJson};
use crate::session::Session;
use crate::view::markdown;
use crate::{ask, streams, view};

impl Session<'_> {
    /// Fails if the plan will need approval and nobody can be asked.
    pub fn require_someone(&self, auto_approve: bool) -> Result<()> {
        let can_ask = ask::is_possible() && !self.report.is_json();
        ensure!(
            auto_approve || can_ask,
            "nobody can be asked to approve the plan here; add `--auto-approve`"
        );
        Ok(())
    }

    /// Prints the plan. Markdown has to wait for the review, so then the plan is returned instead.
    pub fn show_plan(&self, plan: &Plan, layout: Layout) -> Option<(Plan, Layout)> {
        if layout.is_markdown() {
            return Some((plan.clone(), layout));
        }
        self.report
            .result(&Closing::Plan { plan }, || view::plan::describe(plan));
        None
    }

    /// Prints the review, whether it passed or denied. `kept` is what
    /// [`show_plan`](Self::show_plan) returned.
    pub fn show_review<T>(
        &self,
        reviewed: Result<T, tfbox::Error>,
        review_of: fn(&T) -> &Review,
        kept: Option<(Plan, Layout)>,
    ) -> Result<T> {
        let review = match reviewed.as_ref().map_err(tfbox::Error::kind) {
            Ok(reviewed) => review_of(reviewed),
            Err(ErrorKind::Denied { review, .. }) => review,
            Err(_) => return Ok(reviewed?),
        };

        match kept {
            Some((plan, layout)) => self.print_markdown(&plan, review, layout),
            None => self
                .report
                .result(&Closing::Review(ReviewJson::new(review)), || {
                    view::review::describe(review)
                }),
        }
        Ok(reviewed?)
    }

    /// Asks for approval, if the plan has changes.
    pub async fn confirm(
        &self,
        plan: &Plan,
        review: &Review,
        destroy: bool,
        layout: Layout,
    ) -> Result<()> {
        if !plan.has_changes {
            return Ok(());
        }

        ask::show_unless_seen(plan, review, layout == Layout::Text);
        ask::confirm(
            if destroy {
                "Destroy all of this?"
            } else {
                "Apply this plan?"
            },
            self.control,
        )
        .await
    }

    pub fn print_markdown(&self, plan: &Plan, review: &Review, layout: Layout) {
        let report = markdown::Report {
            plan: Some(plan),
            review: Some(review),
            error: None,
        };
        self.report.pause();
        streams::stdout(&markdown::describe(report, layout));
    }

    /// If planning or applying has failed, prints how far it got. The error itself is left to the caller.
    pub fn show_failure<T>(&self, result: Result<T, Error>, layout: Layout) -> Result<T, Error> {
        result.inspect_err(|error| {
            self.report.pause();
            if layout.is_markdown() {
                let report = markdown::Report {
                    plan: error.plan(),
                    review: None,
                    error: Some(error),
                };
                streams::stdout(&markdown::describe(report, layout));
            } else if let Some(plan) = error.plan() {
                self.show_plan(plan, layout);
            } else if let Some(progress) = error.progress().filter(|_| !self.report.is_json()) {
                streams::stdout(&view::progress::describe(progress));
            }
        })
    }
}
