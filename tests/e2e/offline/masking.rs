//! A printed plan hides secrets, and nothing else.

use serde_json::{Value, json};

use crate::support::plans::*;
use crate::support::*;

/// A plan in which one resource has the `marked` value, and another's `text` changes.
fn with_marked(marked: Value, before: &str, after: &str) -> Value {
    let holder = created("aws_db.a", json!({ "login": marked }));
    plan(&[
        with(holder, "change.after_sensitive.login", json!(true)),
        change(
            "aws_role.admin",
            &["update"],
            json!({ "text": before }),
            json!({ "text": after }),
        ),
    ])
}

fn show(plan: &Value, configuration: &str) -> Ran {
    holding(plan, configuration)
        .tfbox("show plan.json")
        .succeeds()
}

#[test]
fn an_ordinary_word_is_hidden_only_where_it_is_marked() {
    for word in [
        json!("admin"),
        json!("postgres"),
        json!(5432),
        json!({ "user": "admin", "port": 5432 }),
    ] {
        show(&with_marked(word, "admin", "postgres:5432/admin"), "")
            .says("login = (sensitive)\n")
            .says("aws_role.admin will be updated")
            .says(r#"text = "admin" -> "postgres:5432/admin""#);
    }
}

#[test]
fn only_a_secure_parameter_hides_its_value_elsewhere() {
    for (kind, shown) in [
        ("String", r#"cidr = "0.0.0.0/0""#),
        ("SecureString", "cidr = (sensitive)"),
    ] {
        let values =
            json!({ "type": kind, "value": "0.0.0.0/0", "tags": SECRET, "tags_all": SECRET });
        let parameter = created("aws_ssm_parameter.a", values);
        let marks = json!({ "value": true, "tags": true });
        let resources = [
            with(parameter, "change.after_sensitive", marks),
            created("aws_rule.a", json!({ "cidr": "0.0.0.0/0" })),
        ];
        show(&plan(&resources), "")
            .says("value    = (sensitive)")
            .says(shown)
            .never_says(SECRET);
    }
}

#[test]
fn a_declared_secret_is_hidden_however_ordinary() {
    holding(&with_marked(json!(1), "a/admin", "b/admin"), TOKEN)
        .with_env("TOKEN", "admin")
        .tfbox("show plan.json")
        .says("aws_role.admin will be updated")
        .says(r#"text = "a/(sensitive)" -> "b/(sensitive)"  # holds a secret"#);
}

#[test]
fn a_match_hides_only_its_own_characters_and_says_why() {
    let url = |host| format!("postgres://app:{SECRET}@{host}/db");
    show(&with_marked(json!(SECRET), &url("old"), &url("new")), "")
        .says(r#""postgres://app:(sensitive)@old/db" -> "postgres://app:(sensitive)@new/db""#)
        .says("# holds a value that is sensitive elsewhere in the plan")
        .never_says(SECRET);
}

#[test]
fn a_document_with_a_secret_still_shows_what_else_changes() {
    let document = |image| json!([{ "image": image, "token": SECRET }]).to_string();
    let stack = holding(
        &with_marked(json!(1), &document("app:1"), &document("app:2")),
        TOKEN,
    );
    for format in ["text", "markdown-values"] {
        stack
            .tfbox(&format!("show plan.json --format {format}"))
            .says(r#"image = "app:1" -> "app:2""#)
            .never_says(SECRET);
    }
    let shown = stack
        .tfbox("show plan.json --json")
        .never_says(SECRET)
        .json();
    let attribute = &shown["changes"][1]["attributes"][0];
    assert_eq!(attribute["after"], json!({ "kind": "sensitive" }));
    assert_eq!(attribute["masking"]["reason"], "secret");
    assert_eq!(attribute["document"][0]["path"], "[0].image");
}

#[test]
fn the_secret_that_a_new_one_replaces_is_hidden_too() {
    let forms: [fn(&str) -> String; 5] = [
        str::to_owned,
        |secret| format!("https://app:{secret}@host"),
        |secret| format!("#!/bin/sh\nexport KEY={secret}\nrun"),
        |secret| json!({ "env": [{ "name": "KEY", "value": secret }] }).to_string(),
        |secret| json!([secret, "open"]).to_string(),
    ];
    for form in forms {
        let plan = with_marked(json!(1), &form("the-former-7731"), &form(SECRET));
        let stack = holding(&plan, TOKEN);
        for flags in ["", "--json", "--format markdown-values"] {
            stack
                .tfbox(&format!("show plan.json {flags}"))
                .succeeds()
                .says("sensitive")
                .never_says(SECRET)
                .never_says("former")
                .never_says("7731");
        }
    }
}

#[test]
fn a_secret_that_spans_a_document_is_not_shown_part_by_part() {
    let secret = r#"{"user":"kim","pin":"q7"}"#;
    let before = json!({ "a": 1 }).to_string();
    holding(
        &with_marked(json!(1), &before, &format!(r#"{{"a":2,"login":{secret}}}"#)),
        TOKEN,
    )
    .with_env("TOKEN", secret)
    .tfbox("show plan.json")
    .succeeds()
    .says("(sensitive)")
    .never_says("kim")
    .never_says("q7");
}

#[test]
fn the_previous_secret_is_hidden_under_a_renamed_key_and_beside_the_new_one() {
    const FORMER: &str = "the-former-7731";
    let variable = |name, value| json!({ "name": name, "value": value });
    for (before, after) in [
        (
            json!({ "password": FORMER }),
            json!({ "db_password": SECRET }),
        ),
        (
            json!({ "db": { "key": FORMER } }),
            json!({ "dbs": [{ "token": SECRET }] }),
        ),
        (
            json!([variable("A", FORMER)]),
            json!([variable("B", SECRET)]),
        ),
        (
            json!([variable(FORMER, "a")]),
            json!([variable(SECRET, "a")]),
        ),
        (json!([SECRET, FORMER]), json!([SECRET, SECRET])),
        (
            json!([format!("a={SECRET}\nb={FORMER}")]),
            json!([format!("a={SECRET}\nb={SECRET}")]),
        ),
    ] {
        let plan = with_marked(json!(1), &before.to_string(), &after.to_string());
        let output = json!({ "actions": ["update"], "before": before, "after": after });
        for plan in [plan, with(self::plan(&[]), "output_changes.o", output)] {
            for flags in ["", "--json"] {
                let ran = holding(&plan, TOKEN).tfbox(&format!("show plan.json {flags}"));
                ran.succeeds().never_says(SECRET).never_says("former");
            }
        }
    }
}

#[test]
fn a_new_secret_in_a_list_hides_no_other_members_change() {
    let variable = |name, value| json!({ "name": name, "value": value });
    let before = json!([variable("SIZE", "t3.micro"), variable("STAGE", "prod")]);
    let after = json!([
        variable("KEY", SECRET),
        variable("SIZE", "t3.large"),
        variable("STAGE", "dev")
    ]);
    show(
        &with_marked(json!(1), &before.to_string(), &after.to_string()),
        TOKEN,
    )
    .says(r#""t3.micro" -> "t3.large""#)
    .says(r#""prod" -> "dev""#);
}

#[test]
fn a_secret_within_a_document_is_hidden_in_json_too() {
    for (secret, depth) in [("hunter2", 1), ("pa\"ss&word1", 3)] {
        let nested = |round| {
            let innermost = json!({ "key": secret, "round": round }).to_string();
            (1..depth).fold(innermost, |inner, _| json!({ "inner": inner }).to_string())
        };
        let stack = holding(&with_marked(json!(secret), &nested(1), &nested(2)), "");
        stack
            .tfbox("show plan.json --json")
            .succeeds()
            .never_says("hunter")
            .never_says("word1");
        stack.tfbox("show plan.json").says("round = 1 -> 2");
    }
}

#[test]
fn two_secrets_that_swap_places_are_a_change() {
    let text = |one, other| format!("a={one}\nb={other}");
    let plan = with_marked(
        json!("other-9921"),
        &text(SECRET, "other-9921"),
        &text("other-9921", SECRET),
    );
    show(&plan, TOKEN)
        .says("which changes")
        .says("+ a=(sensitive)");
}

#[test]
fn neither_a_checks_message_nor_an_imports_id_quotes_a_secret() {
    let check = json!({ "address": { "to_display": "check.a" }, "status": "fail", "problems": [{ "message": "bad: second-line-5521" }] });
    let imported = change(
        "aws_user.a",
        &["no-op"],
        json!({ "pw": "hunter2" }),
        json!({ "pw": "hunter2" }),
    );
    let imported = with(imported, "change.after_sensitive.pw", json!(true));
    let imported = with(imported, "change.importing.id", json!("kim:hunter2"));
    holding(&with(plan(&[imported]), "checks", json!([check])), TOKEN)
        .with_env("TOKEN", "first-line-5521\nsecond-line-5521")
        .tfbox("show plan.json")
        .says("bad: (sensitive)")
        .says("will be imported")
        .never_says("hunter");
}
