//! The `review` steps. Whatever goes wrong with one is a denial.

use super::steps::Steps;
use crate::error::Result;
use crate::plan::RawPlan;
use crate::{ErrorKind, Finding, FindingSeverity, Review, StepKind};

/// Every step runs, even after a denial, so that all that is wrong shows at once.
pub(super) async fn judge(steps: &Steps, plan: &RawPlan) -> Result<Review> {
    let secrets = &steps.reporter.secrets;
    let (mut review, mut views) = (Review::default(), [None, None]);
    for loaded in steps.of(StepKind::Review) {
        let (name, has_values) = (&loaded.step.name, loaded.step.grants.plan_values);
        let view =
            views[usize::from(has_values)].get_or_insert_with(|| plan.view(secrets, has_values));
        let call = steps.sandbox.review(&loaded.step, &steps.scope, view);
        let mut findings = match steps.settle(&loaded, StepKind::Review, call, |_| Ok(())).await {
            Ok(done) => done.value,
            Err(error) if *error.kind() == ErrorKind::Stopped => return Err(error),
            Err(error) => vec![Finding {
                step: name.clone(),
                severity: FindingSeverity::Deny,
                address: None,
                message: error.to_string(),
                help: error.help().map(str::to_owned),
            }],
        };
        for Finding { address, message, help, .. } in &mut findings {
            address.iter_mut().for_each(|address| *address = secrets.clean_address(address));
            help.iter_mut().chain([message]).for_each(|text| *text = secrets.clean(text));
        }
        review.steps.push(name.clone());
        review.findings.extend(findings);
    }
    Ok(review)
}
