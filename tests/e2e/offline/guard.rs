use serde_json::{Value, json};

use crate::support::plans::*;
use crate::support::*;

const VALUES: &str = "plan_values = true";

fn of_every_kind() -> Value {
    let (old, new) = (
        json!({ "size": 1, "name": "a" }),
        json!({ "size": 2, "name": "a" }),
    );
    let kept = |address| change(address, &["no-op"], old.clone(), old.clone());
    let changes = [
        created("aws_vpc.create", new.clone()),
        change("aws_db.update", &["update"], old.clone(), new.clone()),
        change(
            "aws_db.replace[0]",
            &["delete", "create"],
            old.clone(),
            new.clone(),
        ),
        change("google_db.delete", &["delete"], old.clone(), Value::Null),
        change("data.aws_ami.read", &["read"], Value::Null, new),
        with(
            kept("aws_vpc.import"),
            "change.importing",
            json!({ "id": "vpc-1" }),
        ),
        with(
            kept("aws_vpc.move"),
            "previous_address",
            json!("aws_vpc.before"),
        ),
        change("aws_vpc.forget", &["forget"], old.clone(), Value::Null),
        kept("aws_vpc.same"),
    ];
    with(
        plan(&changes),
        "action_invocations",
        json!([{ "address": "action.aws_call.invoke", "type": "aws_call" }]),
    )
}

fn review(plan: &Value, config: &str, allow: &str) -> Ran {
    holding(plan, &guard(config, allow)).tfbox("review plan.json --json")
}

#[test]
fn a_rule_is_about_the_changes_that_all_its_keys_select() {
    for (rule, expected) in [
        (
            "",
            "create update replace[0] delete import move forget invoke",
        ),
        (r#"actions = ["delete"]"#, "replace[0] delete"),
        (r#"actions = ["create"]"#, "create replace[0]"),
        (
            r#"actions = ["replace", "update", "read"]"#,
            "update replace[0] read",
        ),
        (
            r#"actions = ["import", "move", "forget", "invoke"]"#,
            "import move forget invoke",
        ),
        (r#"address = "*.replace""#, "replace[0]"),
        (r#"address = ["aws_vpc.before", "aws_vpc.same"]"#, "move"),
        (
            r#"type = "*_db", except = "aws_db.update""#,
            "replace[0] delete",
        ),
        (
            r#"type = "aws_vpc", except = ["*.move", "*.create", "*.import", "*.forget"]"#,
            "move",
        ),
        (r#"provider = "google""#, "delete"),
        (
            r#"provider = "hashicorp/aws", actions = ["delete"]"#,
            "replace[0]",
        ),
        (r#"changed = "si*", type = "aws_db""#, "update replace[0]"),
        (r#"changed = "name", type = "aws_db""#, ""),
    ] {
        let ran = review(&of_every_kind(), &format!("deny = [{{ {rule} }}]"), "")
            .exits(if expected.is_empty() { 0 } else { 3 });
        let names: Vec<_> = ran
            .findings("address")
            .iter()
            .map(|it| it.rsplit('.').next().unwrap().to_owned())
            .collect();
        assert_eq!(names.join(" "), expected, "{rule}");
    }
}

#[test]
fn a_finding_shows_the_step_the_address_and_the_reason() {
    let config = r#"deny = [{ provider = "google" }], warn = [{ address = "*.update", changed = "size", message = "ask first" }]"#;
    let ran = holding(&of_every_kind(), &guard(config, ""))
        .tfbox("review plan.json")
        .exits(3);
    assert_eq!(
        ran.stdout,
        "  deny [rules] google_db.delete: the plan would delete it (rule deny[0])\n  \
         warn [rules] aws_db.update: ask first (the plan would change `size`)\nReview: denied, 1 denial, 1 warning.\n"
    );
    assert_eq!(
        review(&of_every_kind(), "warn = [{ provider = \"google\" }]", "")
            .succeeds()
            .json()["denied"],
        false
    );
}

#[test]
fn a_cap_counts_the_selected_changes() {
    let capped = |max| {
        review(
            &of_every_kind(),
            &format!("deny = [{{ actions = [\"delete\"], max = {max} }}]"),
            "",
        )
    };
    capped(2).succeeds();
    capped(1).denies("the limit for such changes is 1, and the plan has 2");
}

#[test]
fn a_required_attribute_must_be_known_to_have_a_value() {
    let tagged = |tags| created("aws_vpc.a", json!({ "tags": tags }));
    let unknown = |tags| with(tagged(json!({})), "change.after_unknown.tags", tags);
    let marked = |marks| {
        with(
            tagged(json!({ "team": "kept-private" })),
            "change.after_sensitive.tags",
            marks,
        )
    };
    for (resource, problem) in [
        (tagged(json!({ "team": "a" })), None),
        (marked(json!({ "team": true })), None),
        (
            change(
                "aws_vpc.a",
                &["delete"],
                json!({ "tags": null }),
                Value::Null,
            ),
            None,
        ),
        (
            tagged(json!({ "team": " " })),
            Some("`tags.team` is not set"),
        ),
        (
            with(
                tagged(json!({ "team": "" })),
                "change.after_sensitive.tags.team",
                json!(true),
            ),
            Some("`tags.team` is not set"),
        ),
        (tagged(Value::Null), Some("`tags.team` is not set")),
        (
            unknown(json!({ "other": true })),
            Some("`tags.team` is not set"),
        ),
        (
            unknown(json!({ "team": true })),
            Some("known only after the apply"),
        ),
        (unknown(json!(true)), Some("known only after the apply")),
        (marked(json!(true)), Some("lies in a sensitive value")),
        (
            created("aws_route.a", json!({ "id": "r" })),
            Some("it has no attribute `tags`"),
        ),
    ] {
        let ran = review(
            &plan(&[resource]),
            r#"deny = [{ require = "tags.team" }]"#,
            VALUES,
        );
        match problem {
            Some(problem) => ran.denies(problem),
            None => ran.succeeds(),
        };
    }
    let mixed = plan(&[
        created("aws_route.a", json!({})),
        created(
            "k8s_pod.a",
            json!({ "meta": [{ "labels": { "a.io/b": "c" } }] }),
        ),
    ]);
    review(
        &mixed,
        r#"deny = [{ require = "meta.0.labels.a.io/b", if_supported = true }]"#,
        VALUES,
    )
    .succeeds();
    review(
        &mixed,
        r#"deny = [{ require = "meta.0.labels.a.io/c", if_supported = true }]"#,
        VALUES,
    )
    .denies("is not set");
}

#[test]
fn a_rule_that_cannot_be_evaluated_denies_even_an_empty_plan() {
    for (config, problem) in [
        ("", "it has no rules"),
        ("warn = [{ actions = [] }]", "an empty list matches nothing"),
        (r#"warn = [{ address = "" }]"#, "not empty"),
        (
            r#"warn = [{ changed = "tags.team" }]"#,
            "top-level attributes",
        ),
        (r#"warn = [{ require = "tags" }]"#, "`plan_values = true`"),
    ] {
        review(&plan(&[]), config, "").denies(problem);
    }
}

#[test]
fn a_misspelt_key_or_action_stops_the_run() {
    review(&plan(&[]), r#"warn = [{ actions = ["destroy"] }]"#, "")
        .fails("`config.warn[0].actions[0]` has an unknown value");
    review(&plan(&[]), r#"warn = [{ adress = "a" }]"#, "")
        .fails("unknown key `config.warn[0].adress`")
        .says("did you mean `address`?");
}

#[test]
fn a_masked_key_does_not_slip_past_a_rule() {
    let resource = with(
        created("aws_db.a[\"prod-7\"]", json!({ "user": "prod-7" })),
        "change.after_sensitive.user",
        json!(true),
    );
    review(
        &plan(&[resource]),
        r#"deny = [{ address = 'aws_db.a["prod-7"]' }]"#,
        "",
    )
    .denies("its key is sensitive");
}

#[test]
fn a_resource_cannot_be_moved_out_from_under_a_deny_rule() {
    let object = json!({ "id": "db-1" });
    let kept = |address| change(address, &["no-op"], object.clone(), object.clone());
    let moved = plan(&[with(
        kept("aws_cluster.data"),
        "previous_address",
        json!("aws_db.db"),
    )]);
    let imported = with(
        kept("aws_db.data"),
        "change.importing",
        json!({ "id": "db-1" }),
    );
    let handed_over = plan(&[
        change("aws_db.db", &["forget"], object.clone(), Value::Null),
        imported,
    ]);
    for (plan, keys, is_denied) in [
        (&moved, r#"address = "aws_db.db""#, true),
        (&moved, r#"type = "aws_db""#, true),
        (&moved, r#"except = "*.data""#, true),
        (&moved, r#"address = ["aws_db.db", "*.data"]"#, false),
        (&moved, r#"address = "aws_cluster.data""#, false),
        (
            &moved,
            r#"address = "aws_db.db", provider = "google""#,
            false,
        ),
        (&handed_over, r#"address = "*.db""#, true),
        (&handed_over, r#"type = "aws_db""#, false),
    ] {
        let rule = format!("[{{ actions = [\"delete\"], {keys} }}]");
        let reviewed =
            review(plan, &format!("deny = {rule}"), "").exits(if is_denied { 3 } else { 0 });
        assert_eq!(
            reviewed.text().contains("would move it from aws_db.db"),
            is_denied,
            "{keys}"
        );
    }
}
