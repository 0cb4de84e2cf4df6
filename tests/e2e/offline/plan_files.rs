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

#[test]
fn the_formats_of_terraform_0_12_to_1_0_are_read() {
    for version in ["0.1", "0.2"] {
        let deleted = change("aws_db.a", &["delete"], json!({ "size": 1 }), Value::Null);
        show(with(plan(&[deleted]), "format_version", json!(version)).to_string())
            .succeeds()
            .says("Plan: 1 to delete.");
    }
}

#[test]
fn a_format_with_no_marks_shows_no_credential() {
    let unmarked = json!({
        "actions": ["update"],
        "before": { "login": [{ "password": SECRET }] },
        "after": { "password": SECRET },
        "after_unknown": { "login": true },
    });
    let resource = with(created("aws_db.a", Value::Null), "change", unmarked);
    show(with(plan(&[resource]), "format_version", json!("0.1")).to_string())
        .succeeds()
        .says("this old format does not say whether it is sensitive")
        .never_says(SECRET);
}

#[test]
fn a_move_in_a_plan_that_only_refreshes_is_a_change() {
    let kept = change("aws_db.new", &["no-op"], json!({}), json!({}));
    let moved = with(kept, "previous_address", json!("aws_db.old"));
    show(with(plan(&[]), "resource_drift", json!([moved])).to_string())
        .says("It moves here from aws_db.old.")
        .says("Plan: 1 to move.");
}

#[test]
fn a_providers_own_spelling_is_no_drift_though_a_replacement_undoes_it() {
    let rule = |port, cidr| json!({ "from_port": port, "cidr": cidr });
    let replaced = change(
        "aws_rule.a",
        &["delete", "create"],
        rule(0, "a"),
        rule(-1, "b"),
    );
    let replaced = with(replaced, "change.replace_paths", json!([["cidr"]]));
    let found = change("aws_rule.a", &["update"], rule(-1, "a"), rule(0, "a"));
    show(with(plan(&[replaced]), "resource_drift", json!([found])).to_string())
        .says("will be replaced")
        .never_says("Changed outside");
}

#[test]
fn what_the_stacks_own_resources_have_attached_is_no_drift() {
    let rule =
        |port| json!({ "from_port": port, "protocol": "tcp", "cidr_blocks": ["10.0.0.0/8"] });
    let own = with(rule(443), "security_group_id", json!("sg-1"));
    let group = |rules: Value| json!({ "id": "sg-1", "ingress": rules });
    let drift_with = |rules| {
        let attaching = change(
            "aws_security_group_rule.a",
            &["no-op"],
            own.clone(),
            own.clone(),
        );
        let found = change(
            "aws_security_group.a",
            &["update"],
            group(json!([])),
            group(rules),
        );
        show(with(plan(&[attaching]), "resource_drift", json!([found])).to_string()).succeeds()
    };
    drift_with(json!([rule(443)])).never_says("Changed outside");
    drift_with(json!([rule(22), rule(443)]))
        .says("from_port   = 22")
        .never_says("443");
}

#[test]
fn a_rule_is_drift_though_the_stack_has_one_like_it() {
    let rule = |from| json!({ "from_port": from, "to_port": 443, "cidr_blocks": ["0.0.0.0/0"] });
    let group = |rules: Value| json!({ "id": "sg-1", "egress": [], "ingress": rules });
    for (address, direction, added) in [
        ("aws_security_group_rule.a", "egress", rule(443)),
        ("aws_vpc_security_group_egress_rule.a", "", rule(443)),
        ("aws_security_group_rule.a", "ingress", rule(0)),
    ] {
        let own = with(
            with(rule(443), "security_group_id", json!("sg-1")),
            "type",
            json!(direction),
        );
        let attaching = change(address, &["no-op"], own.clone(), own);
        let found = change(
            "aws_security_group.a",
            &["update"],
            group(json!([])),
            group(json!([added])),
        );
        show(with(plan(&[attaching]), "resource_drift", json!([found])).to_string())
            .says("aws_security_group.a was updated");
    }
}

#[test]
fn a_file_above_the_limit_is_refused_unread() {
    let stack = Stack::new(DB, "");
    let file = std::fs::File::create(stack.dir.join("huge")).unwrap();
    file.set_len((1 << 30) + 1).unwrap();

    // With so little memory, reading it would fail in another way.
    let script = "ulimit -d 500000 && exec \"$0\" show huge";
    let mut limited = stack.command("sh");
    Ran::of(limited.args(["-c", script, env!("CARGO_BIN_EXE_tfbox")])).fails("larger than 1.0 GiB");
}
