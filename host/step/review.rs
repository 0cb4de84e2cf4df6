//! The `review` steps. Whatever goes wrong with one is a denial.

use std::cell::LazyCell;

use super::set::Steps;
use crate::control::Reporter;
use crate::literal::address::without_keys;
use crate::plan::RawPlan;
use crate::report::Result;
use crate::{Error, ErrorKind, Finding, FindingSeverity, Review, Stack, StepKind, printable};

/// Every step runs, even after a denial, so that all that is wrong shows at once.
pub(crate) async fn judge(steps: &Steps, plan: &RawPlan) -> Result<Review> {
    let secrets = &steps.reporter.secrets;
    let (mut review, mut views) = (Review::default(), [None, None]);
    for loaded in steps.of_kind(StepKind::Review) {
        let (name, has_values) = (&loaded.step.name, loaded.step.grants.plan_values);
        let view =
            views[usize::from(has_values)].get_or_insert_with(|| plan.view(secrets, has_values));
        let judged = match view {
            Some(view) => steps.review(&loaded, view).await,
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
        let names = LazyCell::new(|| plan.resource_names());
        for Finding {
            address,
            message,
            help,
            ..
        } in &mut findings
        {
            if let Some(address) = address {
                // Masking a name that is written in the module hides nothing.
                let is_known = secrets.are_in_bytes(address.as_bytes())
                    && names.contains(&without_keys(address));
                let kept = if is_known {
                    address.find('[').unwrap_or(address.len())
                } else {
                    0
                };
                *address = printable(&address[..kept]) + &secrets.clean(&address[kept..]);
            }
            help.iter_mut()
                .chain([message])
                .for_each(|text| *text = secrets.clean(text));
        }
        review.steps.push(name.clone());
        review.findings.extend(findings);
    }
    steps
        .recorder
        .iter()
        .for_each(|recorder| recorder.learn_marks(plan, secrets));
    steps.write_recordings().await;
    Ok(review)
}

/// The values that the plan was given for secret variables, which may not be today's.
pub(crate) fn learn_planned_secrets(
    stack: &Stack,
    raw: &RawPlan,
    reporter: &Reporter,
) -> Result<()> {
    let mut values = stack
        .secrets
        .iter()
        .filter_map(|secret| raw.variable(secret.to_var.as_ref()?));
    values.try_for_each(|value| reporter.secrets.add(value.node()))
}
