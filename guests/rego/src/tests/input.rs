//! What a policy finds in `input`.

use tfbox_sdk::plan::MASK;
use tfbox_sdk::testing::{self, Host};
use tfbox_sdk::{Value, json};

use super::{assert_fails, denying, review, review_with, view};

fn with_sections() -> Value {
    let mut view = view(json!({}));
    view["sections"] = json!(["variables", "configuration"]);
    view
}

/// A host that fails if it is asked for `configuration`.
fn with_variables() -> Host {
    let key = json!({ "value": MASK, "hidden_types": { "/value": "object" } });
    Host::new().section(
        "variables",
        json!({ "stage": { "value": "prod" }, "default": key }).to_string(),
    )
}

#[test]
fn a_section_is_asked_for_only_if_a_policy_reads_it() {
    for condition in [
        "input.variables.stage.value == `prod`",
        "name := concat(``, [`vari`, `ables`]); input[name].stage",
        "is_object(input.variables[`default`].value)",
        "count(input.variables[`default`]) == 1",
    ] {
        let reviewed = review_with(
            with_variables(),
            json!({}),
            &with_sections(),
            &denying(condition),
        );
        assert_eq!(reviewed.unwrap(), ["no"], "{condition}");
    }
    assert_eq!(review(&with_sections(), &denying("true")).unwrap(), ["no"]);
}

#[test]
fn a_policy_prints_once_although_a_section_makes_it_run_again() {
    let rule = denying("print(`saw`, r.type, r.none); plan := input; plan.variables.stage");
    review_with(with_variables(), json!({}), &with_sections(), &rule).unwrap();
    assert_eq!(testing::logged(), ["saw aws_db <undefined>"]);
}

#[test]
fn what_needs_the_grant_is_an_error_without_it() {
    let mut view = with_sections();
    view["plan_values"] = json!(false);
    view["resource_changes"][0]["change"]["replace_paths"] = json!([["tags"]]);
    view["checks"] = json!([{ "instances": [{ "status": "fail" }] }]);
    for condition in [
        "c.after.size > 1",
        "c.before == null",
        "input.variables.stage",
        "[`tags`, `a`] in c.replace_paths",
        "input.checks[_].instances[_].problems[_]",
    ] {
        assert_fails(
            review(&view, &denying(condition)),
            "needs `plan_values = true`",
        );
    }
    assert_eq!(
        review(&view, &denying("c.replace_paths[0][0] == `tags`")).unwrap(),
        ["no"]
    );
}

#[test]
fn what_is_withheld_is_an_error() {
    let view = view(json!({ "withheld": ["generated_config"] }));
    assert_fails(
        review(&view, &denying("input.prior_state.values")),
        "`input.prior_state`, which tfbox withholds",
    );
    assert_fails(
        review(&view, &denying("c.generated_config == `a`")),
        "`change.generated_config`",
    );
}

#[test]
fn the_fields_of_tfbox_are_found_by_name_alone() {
    let rule = "deny contains sprintf(`%v %v %v`, [r.action, r, object.keys(input)]) if some r in input.resource_changes";
    let resource =
        r#"{"address": "aws_db.main", "change": {"actions": ["create"]}, "type": "aws_db"}"#;
    let keys = r#"{"format_version", "prior_state", "resource_changes"}"#;
    assert_eq!(
        review(&view(json!({})), rule).unwrap(),
        [format!("create {resource} {keys}")]
    );
}

#[test]
fn an_envelope_holds_the_plan_and_nothing_else() {
    for name in ["tfplan", "plan", "terraform"] {
        let rule = format!("deny contains input.{name}.variables.stage.value if not input.run");
        let reviewed = review_with(
            with_variables(),
            json!({ "envelope": name }),
            &with_sections(),
            &rule,
        );
        assert_eq!(reviewed.unwrap(), ["prod"]);
        assert!(testing::logged()[0].contains("`input.run` is undefined"));
        assert_fails(
            review(&with_sections(), &rule),
            &format!("set `envelope = \"{name}\"`"),
        );
    }
}

#[test]
fn a_policy_that_sees_no_part_of_the_plan_is_an_error() {
    let view = view(json!({}));
    for (rules, advice) in [
        (
            "import input.tfplan\nall := tfplan.resource_changes\ndeny contains `no` if all[_]",
            "`envelope = \"tfplan\"`",
        ),
        (
            "f(x) if x.plan.resource_changes[_]\ndeny contains `no` if f(input)",
            "`envelope = \"plan\"`",
        ),
        (
            "deny contains `no` if object.get(input, [`terraform`, `a`], false)",
            "`envelope = \"terraform\"`",
        ),
        ("deny contains `no` if input.kind == `Pod`", "leave it out"),
    ] {
        assert_fails(review(&view, rules), advice);
    }

    let beside = Host::new().file(
        "policy/b.rego",
        "package main\ndeny contains `no` if input.tfplan.errored",
    );
    assert_fails(
        review_with(beside, json!({}), &view, &denying("false")),
        "policy/b.rego: this reads `input.tfplan`",
    );
    let wrapped = review_with(
        Host::new(),
        json!({ "envelope": "plan" }),
        &view,
        &denying("true"),
    );
    assert_fails(wrapped, "without `envelope`");

    let either =
        "plan := input.plan if input.plan else := input\ndeny contains plan.format_version";
    assert_eq!(review(&view, either).unwrap(), ["1.2"]);
}
