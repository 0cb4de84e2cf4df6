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
            "package main\ndeny contains 1 if { false; crypto.md5(\"\") }",
            "`crypto.md5`",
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
            "package main\nwarn contains 1 if startswith(null, \"a\")",
            "policy/a.rego:2:",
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
fn reading_a_section_that_is_never_shown_is_an_error() {
    review(
        &plan(&[]),
        &looking_at("input.planned_values.root_module"),
        "plan_values = true",
    )
    .denies("a.rego:5: this reads `input.planned_values`");
    let aliased =
        "package main\nimport input as tfplan\nwarn contains 1 if tfplan[\"configuration\"]";
    review(&plan(&[]), aliased, "plan_values = true").denies("`input.configuration`");
    for condition in [
        "p := input; p.variables",
        "k := \"prior_state\"; input[k]",
        "walk(input, [_, _])",
        "object.get(input, \"checks\", 1)",
    ] {
        review(&database(), &looking_at(condition), "plan_values = true")
            .denies("withholds from every step");
    }
}

#[test]
fn reading_a_value_needs_the_grant() {
    review(&plan(&[]), &looking_at("r.change.after.size"), "").denies("`plan_values = true`");
    for condition in [
        "c.after.size > 1",
        "not c.before",
        "object.get(c, [\"after\", \"size\"], 0) > 1",
    ] {
        review(&database(), &looking_at(condition), "").denies("`plan_values = true`");
        assert_eq!(
            review(&database(), &looking_at(condition), "plan_values = true")
                .succeeds()
                .findings("message")
                .len(),
            usize::from(condition != "not c.before")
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
        "not c.after[\"password\"]",
        "c.after.env.A",
        "c.after.ports[_] == 22",
        "22 in c.after.ports",
        "every p in c.after.ports { p > 0 }",
        "some _, v in c.after; v == \"admin\"",
        "c.after.ports == [1, 22]",
        "some [_, p] in [c.after.ports]; p == 22",
        "[[_, p]] := [c.after.ports]; p == 22",
        "[1, 22] in [c.after.ports]",
        "x := [1, 22]; x = c.after.ports",
        "count({c.after.ports} & {[1, 22]})",
        "{[1, 22]}[c.after.ports]",
        "s := {c.after.ports}; k := [1, 22]; s[k]",
        "{[1, 22]}[t]; t = c.after.ports",
        "[c.after.ports] = [[1, 22]]",
        "object.remove({22: 1}, c.after.ports)",
        "[_, p] := c.after.ports; p == 22",
        "contains(json.marshal(c.after), \"admin\")",
        "sprintf(\"%v\", [c.after])",
        "object.get(c.after, [\"env\", \"A\"], 1) == 2",
        "object.get(c.after, \"password\", 1) == 2",
    ] {
        review(&database(), &looking_at(condition), "plan_values = true")
            .denies("reads a sensitive value")
            .never_says(SECRET);
    }
    for condition in [
        "c.after != null",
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
