//! Each directory in `tests/fixtures/policies` goes through both tfbox and conftest.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::offline::rego::rego;
use crate::support::plans::*;
use crate::support::*;

fn careless() -> Value {
    let rule = |port, cidr| json!({ "from_port": port, "cidr_blocks": ["10.0.0.0/8", cidr] });
    let document = json!({ "Statement": [{ "Action": "*" }, { "Action": "s3:Get" }] }).to_string();
    plan(&[
        created(
            "aws_s3_bucket.Logs",
            json!({ "bucket": "Logs_1", "acl": "public-read", "tags": { "team": "a" } }),
        ),
        created(
            "aws_security_group.web",
            json!({ "ingress": [rule(22, "0.0.0.0/0"), rule(443, "10.1.0.0/16")], "tags": {} }),
        ),
        created("aws_iam_policy.all", json!({ "policy": document })),
        change(
            "aws_instance.app[0]",
            &["update"],
            json!({ "size": "small", "disk": 20 }),
            json!({ "size": "huge", "disk": 7.5 }),
        ),
        change(
            "aws_db_instance.main",
            &["delete", "create"],
            json!({ "version": "15.2.0" }),
            json!({ "version": "9.6.1" }),
        ),
        change(
            "google_sql.old",
            &["delete"],
            json!({ "name": "old" }),
            Value::Null,
        ),
    ])
}

fn careful() -> Value {
    plan(&[
        created(
            "aws_s3_bucket.logs",
            json!({ "bucket": "logs", "acl": "private", "tags": { "team": "a", "owner": "b" } }),
        ),
        change(
            "aws_instance.app[0]",
            &["no-op"],
            json!({ "size": "small", "disk": 20 }),
            json!({ "size": "small", "disk": 20 }),
        ),
    ])
}

/// Adds the large sections, which say what the first resource's `acl` is.
fn with_sections(plan: Value) -> Value {
    let first = &plan["resource_changes"][0];
    let (address, after) = (&first["address"], &first["change"]["after"]);
    let planned =
        json!({ "root_module": { "resources": [{ "address": address, "values": after }] } });
    let block =
        json!({ "address": address, "expressions": { "acl": { "constant_value": after["acl"] } } });

    let plan = with(plan, "planned_values", planned);
    let plan = with(plan, "configuration.root_module.resources", json!([block]));
    with(plan, "variables.stage.value", json!("prod"))
}

/// Each of conftest's findings, as its severity and its message.
fn findings_of(conftest: &Ran) -> BTreeSet<(String, String)> {
    let mut findings = BTreeSet::new();
    for result in conftest.json().as_array().unwrap() {
        for (key, severity) in [("failures", "deny"), ("warnings", "warn")] {
            let messages = result[key].as_array().into_iter().flatten();
            findings.extend(
                messages.map(|it| (severity.to_owned(), it["msg"].as_str().unwrap().to_owned())),
            );
        }
    }
    findings
}

/// A case in the old dialect ends in `-v0`, and one with data has it in `data.yaml`.
fn compare(case: &Path, plan: Value, has_findings: bool) {
    let data = if case.join("data.yaml").exists() {
        "data_files = [\"policy/data.yaml\"]"
    } else {
        ""
    };
    let stack = holding(&with_sections(plan), &rego(data, "plan_values = true"));
    for file in case.read_dir().unwrap().map(Result::unwrap) {
        stack.write(
            &format!("policy/{}", file.file_name().display()),
            std::fs::read(file.path()).unwrap(),
        );
    }

    let dialect = if case.to_string_lossy().ends_with("-v0") {
        "v0"
    } else {
        "v1"
    };
    let arguments =
        format!("test plan.json --all-namespaces --data policy -o json --rego-version {dialect}");
    let theirs = Ran::of(
        stack
            .command(tool("peers/bin/conftest"))
            .args(arguments.split(' ')),
    );
    let ours = stack.tfbox("review plan.json --json");
    let found: BTreeSet<_> = ours
        .findings("severity")
        .into_iter()
        .zip(ours.findings("message"))
        .filter(|(it, _)| it != "note")
        .collect();

    assert_eq!(found, findings_of(&theirs), "{case:?}");
    assert_eq!(ours.code == Some(3), theirs.code == Some(1), "{case:?}");
    assert_eq!(!found.is_empty(), has_findings, "{case:?}");
}

#[test]
fn verdicts_and_messages_are_those_of_conftest() {
    let cases = checkout().join("tests/fixtures/policies").read_dir();
    let cases = Vec::from_iter(cases.unwrap().map(|it| it.unwrap().path()));
    assert!(cases.len() >= 10);
    for case in cases {
        compare(&case, careless(), true);
        compare(&case, careful(), false);
    }
}
