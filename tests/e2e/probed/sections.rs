//! The large parts of a plan, which a review gets only when it asks.

use serde_json::{Value, json};

use crate::support::plans::*;
use crate::support::*;

const ALL: &str = r#"dump = true, sections = ["variables", "planned_values", "configuration"]"#;

fn seen(config: &str, allow: &str) -> Value {
    let step = reviewer("judge", config, allow) + "limits.log = \"8MiB\"";
    let ran = holding_aws_plan("change", &step).tfbox("review plan.json");
    ran.succeeds().dumped_by("judge").parse().unwrap()
}

#[test]
fn every_review_sees_the_plans_status_but_no_section() {
    let view = seen("dump = true", "");
    assert_eq!([&view["complete"], &view["applyable"]], [true, true]);
    assert_eq!(view["checks"][0]["status"], "fail");
    assert!(!view.to_string().contains("SSH is open"));
    assert_eq!(
        view["sections"],
        json!(["variables", "planned_values", "configuration"])
    );
    assert!(view["variables"].is_null() && view["configuration"].is_null());
}

#[test]
fn sections_have_terraforms_shape_and_no_secret() {
    let view = seen(ALL, "plan_values = true");
    assert!(!view.to_string().contains("only-for-moto"));
    assert_eq!(view["variables"]["db_user"]["value"], "(sensitive)");
    assert_eq!(view["variables"]["second"]["value"], "true");

    let database = &view["planned_values"]["root_module"]["resources"][0]["values"];
    assert_eq!(
        [
            &database["instance_class"],
            &database["username"],
            &database["password"]
        ],
        ["db.t3.small", "(sensitive)", "(sensitive)"]
    );
    let module = &view["configuration"]["root_module"];
    assert_eq!(module["variables"]["db_user"]["default"], "(sensitive)");
    assert_eq!(
        module["resources"][0]["expressions"]["engine"],
        json!({ "constant_value": "mysql" })
    );
}

#[test]
fn a_section_needs_the_grant_and_must_be_on_the_list() {
    for (name, allow, reason) in [
        ("variables", "", "plan_values = true"),
        (
            "prior_state",
            "plan_values = true",
            "the plan has no section `prior_state`",
        ),
    ] {
        let step = reviewer("judge", &format!("sections = [\"{name}\"]"), allow);
        holding_aws_plan("change", &step)
            .tfbox("review plan.json")
            .denies(reason);
    }
}

#[test]
fn a_credential_that_only_the_configuration_has_is_hidden() {
    let constant = |value: &str| json!({ "constant_value": value });
    let configuration = json!({
        "provider_config": { "aws": { "name": "aws", "expressions": {
            "region": constant("eu-west-1"),
            "secret_key": constant("planted-1"),
        } } },
        "root_module": {
            "module_calls": { "a": { "source": "git::https://me:planted-2@host/a.git", "module": {} } },
            "resources": [{ "address": "aws_db.a", "expressions": { "value_wo": constant("planted-3") } }],
            "novelty": "planted-4",
        },
    });
    let step = reviewer(
        "judge",
        r#"dump = true, sections = ["configuration"]"#,
        "plan_values = true",
    );
    let stack = holding(&with(plan(&[]), "configuration", configuration), &step);
    let view = stack
        .tfbox("review plan.json")
        .succeeds()
        .dumped_by("judge");
    assert!(
        view.contains("eu-west-1") && !view.contains("planted"),
        "{view}"
    );
}

#[test]
fn a_recording_answers_for_the_sections_that_were_read() {
    let step = reviewer("judge", r#"sections = ["variables"]"#, "plan_values = true");
    let stack = holding(
        &with(plan(&[]), "variables.zone.value", json!("north")),
        &step,
    );
    stack.tfbox("review plan.json --record rec").succeeds();
    assert!(stack.read("rec/judge.review.toml").contains("north"));
    stack
        .remove("plan.json")
        .tfbox("step test rec")
        .succeeds()
        .says("1 passed");
}

#[test]
fn a_component_of_wit_1_1_still_runs() {
    let path = checkout().join("tests/formats/step-1.1.0.wasm");
    let step = format!(
        "[[step]]\nname = \"judge\"\nuse = {path:?}\nconfig = {{ dump = true, sections = [\"variables\"] }}\nallow.plan_values = true"
    );
    let stack = holding(
        &with(plan(&[]), "variables.zone.value", json!("north")),
        &step,
    );
    let view = stack
        .tfbox("review plan.json")
        .succeeds()
        .dumped_by("judge");
    assert!(view.contains(r#""variables":{"zone":{"value":"north"}}"#));
}
