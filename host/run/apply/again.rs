//! Applies an approved plan to its end: after a transient error, or if it has gone stale, a new plan
//! takes its place for as long as that does nothing beyond it.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::plan::RawPlan;
use crate::report::Result;
use crate::run::code;
use crate::run::plan::PlanFacts;
use crate::run::retry::{Attempts, each_error};
use crate::run::review::Approved;
use crate::terraform::StateOutputs;
use crate::{
    ApplyProgress, Error, ErrorKind, Plan, PlanOptions, ResourceProgress, ResourceStatus, Run,
};

/// How errors say that a request has had no effect: the server has turned it down, or was never reached.
/// A gateway's error or a timeout says nothing of that, and nor does wording that is not known here.
static TURNED_DOWN: LazyLock<Regex> = LazyLock::new(|| {
    let status = r"(status|code|error|http|response)\W{0,4}(40[0-79]|4[1-5][0-9]|503)\b";
    let words = "throttl|rate exceeded|rate ?limit|too many requests|connection refused|no such host|tls handshake|dial tcp";
    Regex::new(&format!("(?i){status}|{words}")).expect("the pattern is fixed")
});

impl Run {
    /// As [`apply_approved`](Self::apply_approved), with as many attempts as the stack allows.
    pub(super) async fn apply_to_end(
        &self,
        mut approved: Approved,
        facts: &mut PlanFacts,
    ) -> Result<Option<StateOutputs>> {
        let bound = facts
            .bound
            .clone()
            .unwrap_or_else(|| approved.draft().raw.clone());
        let mut attempts = Attempts::new(&self.stack, &self.cli.reporter);
        let mut tried: Vec<ResourceProgress> = Vec::new();
        let mut may_be_stale = facts.bound.is_some() && !self.replans;
        loop {
            let error = match Box::pin(self.apply_approved(approved)).await {
                Ok(outputs) => return Ok(outputs),
                Err(error) => with_earlier_progress(error, &mut tried),
            };

            if std::mem::take(&mut may_be_stale) && error.is_outdated() {
                let detail = "it goes ahead only within the approved plan".to_owned();
                self.cli.reporter.warn(
                    "the saved plan is stale, so the stack is planned again",
                    detail,
                );
                approved = Box::pin(self.plan_again(&facts.options)).await?;
                facts.plan = self.summarize(approved.draft());
                self.note(|notice| notice.plan = Some(facts.plan.clone()));
                require_within(&bound, &approved.draft().raw, &facts.plan)?;
                continue;
            }
            attempts.wait_after(error.clone()).await?;
            approved = Box::pin(self.plan_rest(&bound, &facts.options, &tried, error)).await?;
        }
    }

    async fn plan_again(&self, options: &PlanOptions) -> Result<Approved> {
        self.require_approved_code().await?;
        self.approve(self.draft(options).await?).await
    }

    pub(in crate::run) async fn require_approved_code(&self) -> Result<()> {
        let now = code::digest(&self.cli, &self.generated, &self.literal_variables).await?;
        if self.approved_code == Some(now) {
            return Ok(());
        }
        Err(code::edited())
    }

    /// Plans and reviews what is left after an apply has failed with `error`, which stands if that is not safe to apply.
    async fn plan_rest(
        &self,
        bound: &RawPlan,
        options: &PlanOptions,
        tried: &[ResourceProgress],
        error: Error,
    ) -> Result<Approved> {
        let current = tried.iter().filter(|resource| resource.deposed.is_none());
        let statuses: HashMap<_, _> = current
            .map(|resource| (&*resource.address, resource.status))
            .collect();
        let status_of = |address: &str| statuses.get(address).copied();
        let mut options = options.clone();
        options
            .replace
            .retain(|address| status_of(address) != Some(ResourceStatus::Done));
        let approved = match self.plan_again(&options).await {
            Ok(approved) => approved,
            Err(cause) => return Err(error.with_help(format!("it was not tried again: {cause}"))),
        };

        let raw = &approved.draft().raw;
        let printed = each_error(error.cli_errors().unwrap_or_default());
        let is_in_doubt = |address: &&str| match status_of(address) {
            Some(ResourceStatus::Failed) => !was_turned_down(&printed, address),
            status => status == Some(ResourceStatus::Unfinished),
        };
        let doubt = raw.fresh_creations().find(is_in_doubt).map(|address| {
            format!("{address} may have been created, so look for it before you apply again")
        });
        match doubt.or_else(|| raw.excess_over(bound, tried)) {
            Some(reason) => Err(error.with_help(format!("it was not tried again: {reason}"))),
            None => Ok(approved),
        }
    }
}

/// Fails unless `new`, which people know as `shown`, stays within the plan `bound` that was approved.
pub(super) fn require_within(bound: &RawPlan, new: &RawPlan, shown: &Plan) -> Result<()> {
    let Some(excess) = new.excess_over(bound, &[]) else {
        return Ok(());
    };
    let message = format!("it was planned again, and waits for a new approval: {excess}");
    Err(Error::new(ErrorKind::NeedsApproval, message)
        .with_help("plan again, and have that approved")
        .with_plan(shown.clone()))
}

/// Whether the errors show that the request of the resource at `address` has had no effect.
fn was_turned_down(errors: &[String], address: &str) -> bool {
    let mut own = errors
        .iter()
        .filter(|error| error.contains(address))
        .peekable();
    own.peek().is_some() && own.all(|error| TURNED_DOWN.is_match(error))
}

/// Adds the progress in `error` to `tried`, and gives the error that of all attempts.
fn with_earlier_progress(error: Error, tried: &mut Vec<ResourceProgress>) -> Error {
    let key = |resource: &ResourceProgress| (resource.address.clone(), resource.deposed.clone());
    let positions: HashMap<_, _> = tried.iter().map(key).zip(0..).collect();
    for latest in error
        .progress()
        .iter()
        .flat_map(|progress| &progress.resources)
    {
        match positions.get(&key(latest)) {
            Some(_) if latest.status == ResourceStatus::NotBegun => {}
            Some(&position) => tried[position] = latest.clone(),
            None => tried.push(latest.clone()),
        }
    }
    if tried.is_empty() {
        return error;
    }
    error.with_progress(ApplyProgress {
        resources: tried.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_refusal_shows_that_nothing_was_created() {
        let is_refusal = |text: &str| was_turned_down(&[format!("{text} with a.b")], "a.b");
        for text in [
            "https response error StatusCode: 400, api error InvalidParameterValue",
            "unexpected response code '429'",
            "googleapi: Error 503: unavailable",
            "dial tcp 10.0.0.1:443: i/o timeout",
            "net/http: TLS handshake timeout",
        ] {
            assert!(is_refusal(text), "{text}");
        }
        for text in [
            "504 Gateway Time-out",
            "StatusCode: 500, RequestID: 404",
            "StatusCode: 408",
            "use of closed network connection",
            "read: connection reset by peer",
        ] {
            assert!(!is_refusal(text), "{text}");
        }
        assert!(!was_turned_down(&["status 429 with c.d".to_owned()], "a.b"));
    }
}
