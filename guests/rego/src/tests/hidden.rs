//! Hidden values. A verdict is an error if one could change it, and only then.

use tfbox_sdk::plan::MASK;
use tfbox_sdk::{Value, json};

use super::{assert_fails, denying, review, view};

const SENSITIVE: &str = "reads a sensitive value";

fn database() -> Value {
    view(json!({
        "after": { "size": 1, "password": MASK, "env": MASK, "ports": [1, MASK] },
        "after_unknown": { "env": false },
        "hidden_types": { "/after/env": "object", "/after/ports/1": "number" },
    }))
}

#[test]
fn a_verdict_that_a_hidden_value_could_change_is_an_error() {
    for condition in [
        "c.after.password == `admin`",
        "c.after.password != `admin`",
        "not startswith(c.after.password, `a`)",
        "count(c.after.password) < 8",
        "c.after.env.A",
        "not c.after.env.A",
        "c.after_unknown.env.A",
        "c.after.ports[_] == 22",
        "22 in c.after.ports",
        "every p in c.after.ports { p > 0 }",
        "some _, v in c.after; v == `admin`",
        "some k, _ in c.after.env; k == `A`",
        "c.after.ports == [1, 22]",
        "[_, 22] = c.after.ports",
        "{[1, 22]}[c.after.ports]",
        "some [_, p] in [c.after.ports]; p == 22",
        "[1, 22] in [c.after.ports]",
        "x := [1, 22]; x = c.after.ports",
        "s := {c.after.ports}; k := [1, 22]; s[k]",
        "{[1, 22]}[t]; t = c.after.ports",
        "[c.after.ports] = [[1, 22]]",
        "object.remove({22: 1}, c.after.ports)",
        "object.get(c.after, `password`, 1) == `admin`",
        "count({c.after.ports} & {[1, 22]}) > 0",
        "count({c.after.password, `admin`}) == 1",
        "count([p | some p in c.after.ports; p > 5]) == 0",
        "{c.after.password: 1}.admin",
        "walk(c.after, [[`env`, `A`], _])",
        "contains(json.marshal(c.after), `admin`)",
        "object.get(c.after, [`env`, `A`], 1) == 2",
    ] {
        assert_fails(
            review(&database(), &denying(condition)),
            &format!("a.rego:2: this {SENSITIVE}"),
        );
    }
}

#[test]
fn a_verdict_that_no_hidden_value_can_change_stands() {
    for (condition, denies) in [
        ("c.after.password", true),
        ("c.after.password != ``", true),
        ("c.after.password == null", false),
        ("c.after.password == 5", false),
        ("c.after.password.length", false),
        ("c.after == c.after", true),
        ("is_object(c.after.env)", true),
        ("1 in c.after.ports", true),
        ("`a` in c.after.ports", false),
        ("c.after.ports == [2, 22]", false),
        ("count(c.after.ports) == 2", true),
        ("c.after.ports[_] == 1", true),
        ("every p in c.after.ports { p > 5 }", false),
        ("c.after.password == `admin`; r.type == `other`", false),
        ("walk(input, [p, _]); p == [`format_version`]", true),
        ("walk(input, [p, _]); p == [`absent`, `key`]", false),
        ("count(json.remove(c.after, [`env`])) == 3", true),
    ] {
        let messages = review(&database(), &denying(condition));
        assert_eq!(
            messages.map(|all| all.len()),
            Ok(denies.into()),
            "{condition}"
        );
    }
}

#[test]
fn a_doubt_passes_through_rules_and_functions() {
    let weak = "input.resource_changes[0].change.after.password == `admin`";
    for (rules, condition) in [
        (format!("p if {weak}"), "not p"),
        (format!("default p := 1\np := 2 if {weak}"), "p == 1"),
        (format!("f(_) := 1 if {{ {weak} }} else := 2"), "f(1) == 1"),
        (format!("s contains 1 if {weak}"), "count(s) > 0"),
        (format!("o[k] := 1 if {{ k := `a`; {weak} }}"), "o.a"),
        (format!("exception contains [``] if {weak}"), "true"),
    ] {
        assert_fails(
            review(&database(), &format!("{rules}\n{}", denying(condition))),
            SENSITIVE,
        );
    }

    let rules = format!("p if {weak}\np if true\n{}", denying("p"));
    assert_eq!(review(&database(), &rules).unwrap(), ["no"]);
}

#[test]
fn a_message_cannot_hold_a_hidden_value() {
    for message in ["a.password", "sprintf(`%v`, [a])", "{`msg`: a.password}"] {
        let rule =
            format!("deny contains {message} if {{ a := input.resource_changes[0].change.after }}");
        assert_fails(review(&database(), &rule), SENSITIVE);
    }
}

#[test]
fn an_address_with_a_hidden_key_is_known_up_to_that_key() {
    let mut view = database();
    view["resource_changes"][0]["address"] = json!(format!("aws_db.main[\"{MASK}\"]"));
    let condition = "startswith(r.address, `aws_db.`); r.address != `aws_db.other`";
    assert_eq!(review(&view, &denying(condition)).unwrap(), ["no"]);
    assert_fails(
        review(&view, &denying(r#"r.address == `aws_db.main["a"]`"#)),
        SENSITIVE,
    );
}

#[test]
fn a_join_does_not_skip_a_member_whose_key_is_hidden() {
    let ids = (0..20).map(|id| json!(id.to_string())).chain([json!(MASK)]);
    let changes = ids.map(|id| json!({ "change": { "after": { "id": id } } }));
    let view = json!({ "plan_values": true, "resource_changes": Value::from_iter(changes) });
    let rule = "deny contains id if { some id in [`1`, `none`]; some r in input.resource_changes; r.change.after.id == id }";
    assert_fails(review(&view, rule), SENSITIVE);
}

#[test]
fn a_set_of_resources_with_hidden_values_tells_its_members() {
    let changes =
        ["a", "b", "c", "d"].map(|name| json!({ "address": name, "change": { "after": MASK } }));
    let view = json!({ "plan_values": true, "resource_changes": changes });
    let rules = "known contains r if { some r in input.resource_changes; r.address != `c` }\n\
                 deny contains r.address if { some r in input.resource_changes; not r in known }";
    assert_eq!(review(&view, rules).unwrap(), ["c"]);
}

#[test]
fn a_value_that_looks_like_the_list_of_types_changes_no_type() {
    let after = json!({ "password": MASK, "hidden_types": { "/password": "number" } });
    assert_fails(
        review(
            &view(json!({ "after": after })),
            &denying("c.after.password == `admin`"),
        ),
        SENSITIVE,
    );
}
