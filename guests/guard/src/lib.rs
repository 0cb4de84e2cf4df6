//! `builtin:guard`: declarative rules for plans. A rule that cannot be evaluated counts as broken.

#[path = "../../../host/literal/address.rs"]
mod address;
mod attributes;
#[cfg(test)]
#[path = "../../../tests/fuzz/driver.rs"]
mod fuzz;
mod pattern;
mod rule;

use std::collections::BTreeSet;

use rule::{Rule, Subject, Violation};
use serde::Deserialize;
use tfbox_sdk::plan::Action;
use tfbox_sdk::{Context, Finding, Plan, Result, Review, Severity};

/// The step's `config` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    deny: Vec<Rule>,
    warn: Vec<Rule>,
}

/// The step.
pub struct Step;

impl Review for Step {
    type Config = Config;

    fn run(config: Config, _: &Context, plan: Plan<'_>) -> Result<Vec<Finding>> {
        if config.deny.is_empty() && config.warn.is_empty() {
            return Err("it has no rules; add a `deny` or a `warn` list to its `config`".into());
        }

        let plan = plan.read()?;
        let resources = plan
            .resource_changes
            .iter()
            .filter(|resource| resource.action != Action::NoOp)
            .map(Subject::Resource);
        let subjects: Vec<_> = resources
            .chain(plan.data_sources.iter().map(Subject::Resource))
            .chain(plan.action_invocations.iter().map(Subject::Invocation))
            .collect();

        let mut findings = Vec::new();
        for (key, severity, rules) in [
            ("deny", Severity::Deny, &config.deny),
            ("warn", Severity::Warn, &config.warn),
        ] {
            for (index, rule) in rules.iter().enumerate() {
                let name = format!("{key}[{index}]");
                rule.check(plan.plan_values)
                    .map_err(|problem| format!("`config.{name}`: {problem}"))?;

                let broken = violations(rule, severity, &subjects)?;
                for (address, reason) in broken {
                    let message = match &rule.message {
                        Some(message) => format!("{message} ({reason})"),
                        None => format!("{reason} (rule {name})"),
                    };
                    findings.push(Finding {
                        severity,
                        message,
                        address,
                    });
                }
            }
        }
        Ok(findings)
    }
}

tfbox_sdk::export!(Step: Review);

/// Returns what breaks `rule`. A `deny` rule is also broken by moving a resource out of its reach.
fn violations(rule: &Rule, severity: Severity, subjects: &[Subject<'_>]) -> Result<Vec<Violation>> {
    let mut broken = rule.broken_by(subjects)?;
    if matches!(severity, Severity::Deny) {
        let mut escapes = rule.escaped_by(subjects);
        if !escapes.is_empty() {
            let named: BTreeSet<_> = broken.iter().map(|(address, _)| address).collect();
            escapes.retain(|(address, _)| !named.contains(address));
        }
        broken.extend(escapes);
    }
    Ok(broken)
}
