//! `builtin:rego` in the sandbox, on what the host shows it. The guest's own tests cover the language.

use serde_json::{Value, json};

use crate::support::plans::*;
use crate::support::*;

pub fn rego(more_config: &str, more_allowed: &str) -> String {
    format!(
        "[[step]]\nname = \"policy\"\nuse = \"builtin:rego\"\nconfig = {{ policy = [\"policy\"], {more_config} }}\n\
         allow = {{ read = [\"policy/**\"], {more_allowed} }}\n"
    )
}

fn database() -> Value {
    let after = json!({ "size": 9007199254740993_u64, "password": SECRET, "env": { "A": "hidden-too" }, "ports": [1, 2222] });
    let marks = json!({ "password": true, "env": true, "ports": [false, true] });
    plan(&[with(
        created("aws_db.main", after),
        "change.after_sensitive",
        marks,
    )])
}

fn review(plan: &Value, policy: &str, more_allowed: &str) -> Ran {
    holding(plan, &rego("", more_allowed))
        .write("policy/a.rego", policy)
        .tfbox("review plan.json --json")
}

/// A policy that would never deny, whatever `condition` makes of the resource `r`.
fn looking_at(condition: &str) -> String {
    format!(
        "package main\nwarn contains \"w\" if {{\n  some r in input.resource_changes\n  c := r.change\n  {condition}\n}}\n"
    )
}

#[test]
fn no_key_of_a_section_is_taken_for_absent() {
    let resource =
        json!({ "address": "aws_vpc.a", "identity": { "region": "north" }, "novel": { "a": 1 } });
    let plan = with(
        plan(&[]),
        "planned_values.root_module.resources",
        json!([resource]),
    );
    let reading = |path: &str| {
        let policy = format!(
            "package main\ndeny contains \"found\" if input.planned_values.root_module.resources[_].{path}"
        );
        review(&plan, &policy, "plan_values = true")
    };
    reading("identity.region == \"north\"").says("found");
    reading("novel.a == 1").says("which no step is shown");
    reading("absent.a == 1").succeeds();
}

#[test]
fn a_region_beside_a_secret_can_be_read_and_an_id_cannot() {
    let values = json!({ "user": "jsmith", "region": "us-west-2", "id": "prod/jsmith" });
    let login = change("aws_login.a", &["no-op"], values.clone(), values);
    let plan = plan(&[with(login, "change.after_sensitive.user", json!(true))]);
    let reading = |condition| review(&plan, &looking_at(condition), "plan_values = true");
    reading(r#"c.after.region == "us-west-2""#)
        .succeeds()
        .says(r#""message": "w""#);
    reading(r#"c.after.id == "a""#).says("which no step is shown");
}

#[test]
fn a_policy_that_could_only_pass_is_an_error() {
    for (policy, problem) in [
        (
            "package main\nallow := true\nDeny contains 1",
            "no `deny`, `violation` or `warn` rule",
        ),
        (
            "package main\ndeny contains m if {\n  m := \n}",
            "policy/a.rego:3:",
        ),
        (
            "package main\ndeny[m] {\n  m := 1\n}\nx = = 1",
            "policy/a.rego:5:",
        ),
        (
            "package main\ndeny contains 1 if {\n false\n http.send({})\n}",
            "policy/a.rego:4: `http.send` is neither defined nor a built-in",
        ),
        (
            "package main\nimport data.lib\ndeny contains 1 if { false; lib.gone(1) }",
            "`lib.gone`",
        ),
        ("package main\ndeny if true", "must be a set of messages"),
        (
            "package main\ndeny[m] if m := \"a\"",
            "must be a set of messages",
        ),
        (
            "package main\ndeny contains {\"message\": \"a\"}",
            "must be a set of messages",
        ),
        (
            "package main\nf(x) := f(x)\ndeny contains f(1)",
            "a.rego:2: this depends on itself",
        ),
        (
            "package main\nimport input.tfplan\ndeny contains r.address if some r in tfplan.resource_changes",
            "sees no part of the plan",
        ),
    ] {
        review(&plan(&[]), policy, "").denies(problem);
    }
    holding(&plan(&[]), &rego("", ""))
        .tfbox("review plan.json")
        .denies("no `.rego` file in `policy`");
    let stack = holding(&plan(&[]), &rego("namespaces = [\"mian\"]", ""));
    stack
        .write("policy/a.rego", looking_at("true"))
        .tfbox("review plan.json")
        .denies("the package `mian` has no");
}

#[test]
fn an_envelope_puts_the_plan_where_another_product_has_it() {
    let policy = "package terraform\ndeny[r.address] { r := input.tfplan.resource_changes[_] }";
    let review = |envelope: &str| {
        holding(&database(), &rego(&format!("envelope = {envelope:?}"), ""))
            .write("policy/a.rego", policy)
            .tfbox("review plan.json")
    };
    review("tfplan").denies("deny [policy] aws_db.main");
    review("terraform").denies("sees no part of the plan");
    review("scalr").fails("envelope");
}

#[test]
fn a_section_is_read_masked_and_needs_the_grant() {
    let variables = json!({ "stage": { "value": "prod" }, "key": { "value": { "a": SECRET } } });
    let plan = with(database(), "variables", variables);
    let plan = with(
        plan,
        "configuration.root_module.variables.key.sensitive",
        json!(true),
    );
    for condition in [
        "input.variables.stage.value == \"prod\"",
        "walk(input, [[\"variables\", \"stage\", _], \"prod\"])",
        "is_object(input.variables.key.value)",
    ] {
        let policy = looking_at(condition);
        let granted = review(&plan, &policy, "plan_values = true").succeeds();
        assert_eq!(granted.findings("message"), ["w"], "{condition}");
        review(&plan, &policy, "").denies("`plan_values = true`");
    }
    review(
        &plan,
        &looking_at("input.variables.key.value.a"),
        "plan_values = true",
    )
    .denies("reads a sensitive value")
    .never_says(SECRET);
}

#[test]
fn reading_what_is_never_shown_is_an_error() {
    let plan = with(database(), "prior_state", json!({ "values": {} }));
    for condition in [
        "input.prior_state.values",
        "k := \"prior_state\"; count(input[k]) > 0",
        "object.get(input, [\"prior_state\", \"values\"], false)",
    ] {
        review(&plan, &looking_at(condition), "plan_values = true")
            .denies("a.rego:5: this reads `input.prior_state`, which tfbox withholds");
    }
}

#[test]
fn a_rule_sees_that_a_plan_is_not_complete() {
    let targeted = with(database(), "complete", json!(false));
    let ran = review(&targeted, &looking_at("input.complete == false"), "");
    assert_eq!(ran.findings("message"), ["w"]);
}

#[test]
fn reading_a_value_needs_the_grant() {
    for condition in [
        "c.after.size > 1",
        "c.before != null",
        "object.get(c, [\"after\", \"size\"], 0) > 1",
    ] {
        review(&database(), &looking_at(condition), "").denies("`plan_values = true`");
        assert_eq!(
            review(&database(), &looking_at(condition), "plan_values = true")
                .succeeds()
                .findings("message")
                .len(),
            usize::from(condition != "c.before != null")
        );
    }
    assert_eq!(
        review(
            &database(),
            &looking_at("\"size\" in c.changed; c.actions == [\"create\"]"),
            ""
        )
        .findings("message"),
        ["w"]
    );
}

#[test]
fn reading_a_sensitive_value_is_an_error_and_passing_it_by_is_not() {
    for condition in [
        "c.after.password == \"admin\"",
        "c.after.env.A",
        "22 in c.after.ports",
        "every p in c.after.ports { p > 0 }",
        "contains(json.marshal(c.after), \"admin\")",
    ] {
        review(&database(), &looking_at(condition), "plan_values = true")
            .denies("reads a sensitive value")
            .never_says(SECRET);
    }
    for condition in [
        "c.after == c.after",
        "c.after.password != null",
        "is_object(c.after.env)",
        "not \"a\" in c.after.ports",
        "some name, _ in c.after; name == \"password\"",
        "1 in c.after.ports",
        "c.after.size == 9007199254740993",
        "count(c.after.ports) == 2",
        "c.after.ports[0] == 1",
        "c.after_sensitive.password",
    ] {
        assert_eq!(
            review(&database(), &looking_at(condition), "plan_values = true").findings("message"),
            ["w"],
            "{condition}"
        );
    }
}

#[test]
fn a_policy_saved_on_windows_reads_the_same() {
    let policy = format!(
        "\u{feff}{}",
        looking_at("\"é\" != c.actions[_]").replace('\n', "\r\n")
    );
    assert_eq!(
        review(&database(), &policy, "")
            .succeeds()
            .findings("message"),
        ["w"]
    );
}

#[test]
fn a_rule_can_use_data_name_an_address_and_print() {
    let policy = "package a.b\ndeny contains {\"msg\": data.inline, \"address\": data.where} if print(\"looked\")";
    let stack = holding(
        &plan(&[]),
        &rego(
            "data = { inline = \"no\" }, data_files = [\"policy/d.yaml\"]",
            "",
        ),
    );
    stack
        .write("policy/a.rego", policy)
        .write("policy/d.yaml", "where: aws_db.main")
        .write("policy/a_test.rego", "not read");
    stack
        .tfbox("review plan.json")
        .denies("deny [policy] aws_db.main: no")
        .says("looked");
}
