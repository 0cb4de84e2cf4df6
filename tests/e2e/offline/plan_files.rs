use serde_json::{Value, json};

use crate::support::plans::*;
use crate::support::*;

const SAVED: &[u8] = include_bytes!("../../formats/saved-1.plan");

fn show(content: impl AsRef<[u8]>) -> Ran {
    holding(&Value::Null, "")
        .write("p", content)
        .tfbox("show p")
}

#[test]
fn the_first_format_of_a_saved_plan_is_shown_and_masked_with_no_cli_or_secret() {
    show(SAVED)
        .succeeds()
        .says("terraform_data.db will be created")
        .says("input  = (sensitive)")
        .never_says(SECRET);
}

#[test]
fn a_damaged_saved_plan_is_named_as_such() {
    for length in [12, 100, SAVED.len() / 2, SAVED.len() - 1] {
        show(&SAVED[..length]).fails("p is truncated");
    }
    for at in [20, 600, SAVED.len() - 100, SAVED.len() - 1] {
        let mut altered = SAVED.to_vec();
        altered[at] ^= 1;
        show(altered).fails("has been altered");
    }
    show([SAVED, b"\n"].concat()).fails("has been altered");
    show([b"tfbox-plan 1\r", &SAVED[12..]].concat()).fails("line endings were converted");
    show([b"tfbox-plan 3", &SAVED[12..]].concat())
        .fails("format version 3, which needs a newer tfbox");
}

#[test]
fn what_is_not_a_whole_plan_is_refused_by_its_cause() {
    let text = plan(&[created("aws_db.a", json!({ "password": SECRET }))]).to_string();
    let changed = |key, value| with(plan(&[]), key, value).to_string();
    for (content, cause) in [
        (String::new(), "is empty"),
        ("hello".to_owned(), "is not a plan of"),
        (text[..text.len() / 2].to_owned(), "is truncated"),
        (
            text.replace("[\"create\"]", &format!("\"{SECRET}\"")),
            "is not a plan in JSON, from line 1",
        ),
        (text.replace("create", "melt"), "has the action melt"),
        (
            r#"{"version": 4, "serial": 1, "lineage": "a", "resources": []}"#.to_owned(),
            "is a state, not a plan",
        ),
        (
            r#"{"format_version": "1.0", "values": {}}"#.to_owned(),
            "is a state, not a plan",
        ),
        (
            r#"{"format_version": "1.0"}"#.to_owned(),
            "an empty state looks like this",
        ),
        (
            r#"{"@level":"info"}"#.to_owned(),
            "is the log of `plan -json`",
        ),
        ("{}".to_owned(), "no `format_version`"),
        (
            changed("format_version", json!("2.0")),
            "format version 2.0",
        ),
        (changed("errored", json!(true)), "planning failed"),
        ("tfplan\x01".to_owned(), "Terraform 0.7 to 0.9"),
        ("tfplan\x03".to_owned(), "format version 3"),
    ] {
        show(content).fails(cause).never_says(SECRET);
    }
    show(b"\xff\xfe{\0").fails("UTF-16");
    show(b"{\"format_version\": \"caf\xe9\"}").fails("is not UTF-8");
    show(b"{\"format_version\": \"caf\xc3").fails("is truncated");
    show(format!("\u{feff}\r\n{text}\r\n"))
        .succeeds()
        .says("aws_db.a will be created");
    Stack::new("", "")
        .tfbox("show 0123456789abcdef")
        .fails("is not a plan saved here");
}

#[test]
fn only_a_saved_plan_can_be_applied() {
    holding(&plan(&[]), "")
        .tfbox("apply plan.json")
        .fails("was not saved by tfbox");
}

#[test]
fn a_plan_lists_drift_and_providers_actions() {
    let drift = [
        change(
            "aws_db.resized",
            &["update"],
            json!({ "size": 1, "tags": null }),
            json!({ "size": 2, "tags": {} }),
        ),
        change(
            "aws_db.normalised",
            &["update"],
            json!({ "tags": null }),
            json!({ "tags": {} }),
        ),
    ];
    let plan = with(
        with(plan(&[]), "resource_drift", json!(drift)),
        "action_invocations",
        json!([{ "address": "action.a.b" }]),
    );
    let stack = holding(&plan, "");
    let shown = stack.tfbox("show plan.json --json").succeeds().json();
    assert_eq!(shown["drift"].as_array().unwrap().len(), 1);
    assert_eq!(shown["drift"][0]["attributes"].as_array().unwrap().len(), 1);
    stack
        .tfbox("show plan.json")
        .says("action.a.b will be invoked");
    stack
        .tfbox("show plan.json --format markdown")
        .says("Terraform\n\n- updated `aws_db.resized`: `size`");
}

#[test]
fn a_declared_secret_is_masked_in_a_plan_from_elsewhere() {
    let plan = with(
        plan(&[created(
            "aws_db.a",
            json!({ "now": SECRET, "then": "the-old-one" }),
        )]),
        "variables.token.value",
        json!("the-old-one"),
    );
    let other =
        "[secrets.other]\nfrom = { env = \"TOKEN\" }\n[secrets.gone]\nfrom = { env = \"UNSET\" }\n";
    let ran = holding(&plan, &format!("{TOKEN_TO_VAR}{other}"))
        .tfbox("show plan.json")
        .succeeds();
    ran.never_says(SECRET)
        .never_says("the-old-one")
        .says("warning: cannot get the secret `gone`");
}

#[test]
fn a_review_with_no_steps_says_so() {
    holding(&plan(&[]), "")
        .tfbox("review plan.json")
        .succeeds()
        .says("nothing judged the plan");
}
