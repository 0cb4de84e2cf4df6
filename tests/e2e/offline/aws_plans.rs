//! Plans that the real AWS provider made, as people and programs read them.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::plans::*;

#[test]
fn a_first_plan() {
    assert_snapshot!(holding_aws_plan("create", "").transcript(&["show plan.json"]));
}

#[test]
fn a_change_of_policies_and_rules() {
    assert_snapshot!(holding_aws_plan("change", "").transcript(&[
        "show plan.json",
        "show plan.json --format markdown",
        "show plan.json --format markdown-values",
    ]));
}

#[test]
fn changes_through_the_api() {
    assert_snapshot!(holding_aws_plan("drift", "").transcript(&["show plan.json"]));
}

#[test]
fn json_has_whole_strings_and_what_changes_within_them() {
    let shown = holding_aws_plan("change", "")
        .tfbox("show plan.json --json")
        .succeeds()
        .never_says("only-for-moto")
        .json();
    let changes = shown["changes"].as_array().unwrap();
    let attributes = |address: &str| {
        let change = changes.iter().find(|it| it["address"] == address);
        &change.unwrap()["attributes"]
    };

    let trust = &attributes("aws_iam_role.admin")[0];
    assert!(
        trust["after"]["value"]
            .as_str()
            .unwrap()
            .contains("role/admin")
    );
    assert_eq!(
        trust["document"],
        json!([{
            "path": "Statement[0].Principal.AWS[2]",
            "before": { "kind": "absent" },
            "after": { "kind": "known", "value": "arn:aws:iam::999999999999:root" },
            "forces_replacement": false,
            "member": "added",
        }])
    );
    let rules = attributes("aws_security_group.web").as_array().unwrap();
    assert!(rules.iter().all(|it| it["member"] == "added"));
    assert_eq!(
        shown["failed_checks"],
        json!([{ "address": "check.ssh_is_closed", "messages": ["SSH is open to the world."] }])
    );
}

#[test]
fn a_rule_sees_the_data_sources_that_were_read() {
    let rule = guard(r#"deny = [{ actions = ["read"], provider = "aws" }]"#, "");
    let ran = holding_aws_plan("change", &rule).tfbox("review plan.json --json");
    assert_eq!(
        ran.denies("the plan has read it").findings("address"),
        ["data.aws_caller_identity.current"]
    );
}
