//! The copy of a plan that people read, with what the reviews said of it. A pod's log is gone a second
//! after its reconciliation, and the stock role cannot write events.

use std::fmt::Write;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::json;

use super::chunks::{PlanCopy, Slot};
use super::resource::ReadableForm;
use super::runner::Session;
use crate::report::Result;
use crate::run::Draft;
use crate::{Error, ErrorKind, Finding, FindingSeverity, Review};

/// The id of a stored plan that cannot be approved. No revision has it.
const REFUSED_ID: &str = "refused";

impl Session<'_> {
    /// Stores the readable copy of a plan that is offered as `id`, if the resource asks for one.
    pub async fn store_readable(
        &self,
        slot: &Slot<'_>,
        uid: &str,
        id: &str,
        draft: &Draft,
        verdict: Verdict<'_>,
    ) -> Result<()> {
        match self.instance.resource.readable_form() {
            Some(ReadableForm::Text) => {
                let text = verdict.text() + &self.instance.run()?.plan_text(draft).await?;
                let slot = slot.of(PlanCopy::Text);
                slot.save::<ConfigMap>(uid, id, text.as_bytes()).await
            }
            Some(ReadableForm::Json) => {
                let json = verdict.added_to(&draft.json);
                slot.of(PlanCopy::Json).save::<Secret>(uid, id, &json).await
            }
            None => Ok(()),
        }
    }

    /// Lets people read the plan if `error` is a review's denial of it, and returns the error to report.
    pub async fn show_if_denied(&self, draft: &Draft, error: Error) -> Error {
        match error.kind().clone() {
            ErrorKind::Denied { review } => self.show_refused(draft, &review, error).await,
            _ => error,
        }
    }

    /// Puts a plan that will not be applied in the place of every earlier readable one, and returns
    /// `refusal` with where to read it. The binary plan stays, as the bound of an approval.
    pub async fn show_refused(&self, draft: &Draft, review: &Review, refusal: Error) -> Error {
        let resource = &self.instance.resource;
        let slot = self.slot(PlanCopy::Binary);
        let (text, json) = (slot.of(PlanCopy::Text), slot.of(PlanCopy::Json));
        let reason = self.source.reporter.secrets.clean(&refusal.to_string());
        let verdict = Verdict {
            review,
            refusal: Some(&reason),
        };

        // The earlier copies go first, so that none is left if the new one cannot be stored.
        let storing = async {
            text.clear::<ConfigMap>().await?;
            json.clear::<Secret>().await?;
            let uid = &resource.metadata.uid;
            self.store_readable(&slot, uid, REFUSED_ID, draft, verdict)
                .await
        };
        let place = match (storing.await, resource.readable_form()) {
            (_, None) => "with `storeReadablePlan: human`, the plan could be read".to_owned(),
            (Err(error), _) => format!("the plan could not be stored for reading: {error}"),
            (_, Some(ReadableForm::Text)) => {
                format!("the plan is in the ConfigMap {}", text.base_name())
            }
            (_, Some(ReadableForm::Json)) => {
                format!("the plan is in the Secret {}", json.base_name())
            }
        };
        let help = match refusal.help() {
            Some(help) => format!("{help}; {place}"),
            None => place,
        };
        refusal.with_help(help)
    }
}

/// What tfbox has to say of a plan. No text in it holds a secret.
#[derive(Clone, Copy)]
pub(super) struct Verdict<'a> {
    pub review: &'a Review,
    /// Why the plan will not be applied.
    pub refusal: Option<&'a str>,
}

impl Verdict<'_> {
    /// The lines that go before the plan's text.
    fn text(self) -> String {
        let mut text = String::new();
        if let Some(refusal) = self.refusal {
            let _ = writeln!(text, "This plan will not be applied: {}\n", indent(refusal));
        }
        for (step, findings) in self.by_step() {
            let _ = writeln!(text, "Review `{}`: {}", indent(step), outcome(&findings));
            for finding in findings {
                let address = finding.address.as_ref();
                let address = address.map(|address| format!("{address}: "));
                let remark = address.unwrap_or_default() + &finding.message;
                let _ = writeln!(text, "  {}: {}", finding.severity, indent(&remark));
            }
        }
        text
    }

    /// The plan's JSON with the member `tfbox`, unless there is nothing to say.
    fn added_to(self, plan: &[u8]) -> Vec<u8> {
        let is_silent = self.review.steps.is_empty() && self.refusal.is_none();
        let Some(members) = plan
            .trim_ascii_end()
            .strip_suffix(b"}")
            .filter(|_| !is_silent)
        else {
            return plan.to_vec();
        };
        let reviews = self.by_step().map(|(step, findings)| {
            json!({ "step": step, "verdict": outcome(&findings), "findings": findings })
        });
        let added = json!({ "refusal": self.refusal, "reviews": reviews.collect::<Vec<_>>() });
        [members, format!(",\"tfbox\":{added}}}").as_bytes()].concat()
    }

    fn by_step(&self) -> impl Iterator<Item = (&str, Vec<&Finding>)> {
        self.review.steps.iter().map(|step| {
            let all = self.review.findings.iter();
            (
                &**step,
                all.filter(|finding| finding.step == *step).collect(),
            )
        })
    }
}

fn outcome(findings: &[&Finding]) -> &'static str {
    match findings.iter().map(|finding| finding.severity).min() {
        Some(FindingSeverity::Deny) => "denied",
        Some(FindingSeverity::Warn) => "passed with warnings",
        Some(FindingSeverity::Note) | None => "passed",
    }
}

/// Indents all lines but the first, so that none passes for a line of the plan, or closes the code
/// block in which the branch planner posts it.
fn indent(text: &str) -> String {
    text.trim_end().replace('\n', "\n    | ")
}
