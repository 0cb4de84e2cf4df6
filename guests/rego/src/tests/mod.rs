//! Runs the step outside the sandbox. `tests/e2e/pinned/conftest.rs` compares it with conftest.

mod data;
mod fuzz;
mod hidden;
mod input;
mod language;
mod mistakes;

use tfbox_sdk::testing::Host;
use tfbox_sdk::{Context, Plan, Review, Value, json};

use crate::Step;

/// The findings' messages, or the step's error.
type Reviewed = Result<Vec<String>, String>;

/// A view with one resource, which has `change` besides its action.
fn view(mut change: Value) -> Value {
    change["actions"] = json!(["create"]);
    change["changed"] = json!(["size"]);
    json!({
        "format_version": "1.2",
        "plan_values": true,
        "resource_changes": [{ "address": "aws_db.main", "type": "aws_db", "action": "create", "change": change }],
        "resource_drift": [],
        "sections": [],
        "withheld": ["prior_state"],
    })
}

/// `rules` are those of the package `main`, and begin on line 2.
fn review_with(host: Host, mut config: Value, view: &Value, rules: &str) -> Reviewed {
    host.file("policy/a.rego", format!("package main\n{rules}"))
        .install();
    config["policy"] = json!(["policy"]);
    let config = serde_json::from_value(config).map_err(|error| error.to_string())?;
    let findings = <Step as Review>::run(config, &Context::default(), Plan::new(&view.to_string()));
    let findings = findings.map_err(|error| error.to_string())?;
    Ok(findings
        .into_iter()
        .map(|finding| finding.message)
        .collect())
}

fn review(view: &Value, rules: &str) -> Reviewed {
    review_with(Host::new(), json!({}), view, rules)
}

/// A rule that denies if `condition` holds of the resource `r`, whose change is `c`.
fn denying(condition: &str) -> String {
    format!(
        "deny contains \"no\" if {{ some r in input.resource_changes; c := r.change; {condition} }}"
    )
}

#[track_caller]
fn assert_fails(reviewed: Reviewed, part: &str) {
    let message = reviewed.expect_err(part);
    assert!(message.contains(part), "`{message}` lacks `{part}`");
}
