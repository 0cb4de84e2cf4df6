//! The `review` steps. A step that fails counts as a denial.

use std::cell::LazyCell;
use std::sync::Arc;

use super::set::Steps;
use crate::control::Reporter;
use crate::literal::address::without_keys;
use crate::plan::{RawPlan, Viewer};
use crate::report::Result;
use crate::secret::Secrets;
use crate::{Error, ErrorKind, Finding, FindingSeverity, Review, Stack, StepKind};

/// Has the `review` steps judge a plan. Every step runs, even after a denial, so that all that is
/// wrong shows at once.
pub(crate) async fn judge(steps: &Steps, plan: &Arc<RawPlan>) -> Result<Review> {
    plan.require_success()?;
    let secrets = &steps.reporter.secrets;
    let mut review = Review::default();
    // The plan without values and with them. Each view is made when a step first needs it.
    let mut views = [None, None];
    let mut viewer = None;

    for loaded in steps.of_kind(StepKind::Review) {
        let name = &loaded.step.name;
        let has_values = loaded.step.grants.plan_values;
        let viewer = viewer.get_or_insert_with(|| Arc::new(Viewer::new(plan, secrets)));
        let view = views[usize::from(has_values)].get_or_insert_with(|| viewer.view(has_values));
        let judged = match view {
            Some(view) => {
                steps
                    .review(&loaded, view, viewer.clone().into_sections())
                    .await
            }
            None => Err(Error::step(
                name,
                "cannot be shown values: the plan has too many sensitive ones to mask",
            )),
        };
        let mut findings = match judged {
            Ok(findings) => findings,
            Err(error) if *error.kind() == ErrorKind::Stopped => return Err(error),
            Err(error) => vec![Finding {
                step: name.clone(),
                severity: FindingSeverity::Deny,
                address: None,
                message: error.to_string(),
                help: error.help().map(str::to_owned),
            }],
        };

        mask_findings(&mut findings, plan, secrets);
        review.steps.push(name.clone());
        review.findings.extend(findings);
    }

    if let Some(recorder) = &steps.recorder {
        recorder.learn_marks(plan, secrets);
    }
    steps.write_recordings().await;
    Ok(review)
}

fn mask_findings(findings: &mut [Finding], plan: &RawPlan, secrets: &Secrets) {
    let names = LazyCell::new(|| plan.resource_names());
    for finding in findings {
        if let Some(address) = &mut finding.address {
            // Masking a name that is written in the module hides nothing, so only its keys are masked.
            let is_known =
                secrets.are_in_bytes(address.as_bytes()) && names.contains(&without_keys(address));
            *address = if is_known {
                secrets.clean_address(address)
            } else {
                secrets.clean(address)
            };
        }
        if let Some(help) = &mut finding.help {
            *help = secrets.clean(help);
        }
        finding.message = secrets.clean(&finding.message);
    }
}

/// Learns the values that the plan was given for secret variables, which may not be today's.
pub(crate) fn learn_planned_secrets(
    stack: &Stack,
    raw: &RawPlan,
    reporter: &Reporter,
) -> Result<()> {
    let values = stack
        .secrets
        .iter()
        .filter_map(|secret| raw.variable(secret.to_var.as_ref()?));
    for value in values {
        reporter.secrets.add_declared(value.node())?;
    }
    Ok(())
}
