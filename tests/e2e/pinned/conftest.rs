//! Each directory in `tests/fixtures/policies` goes through both tfbox and conftest.

use std::collections::BTreeSet;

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

#[test]
fn verdicts_and_messages_are_those_of_conftest() {
    let cases: Vec<_> = checkout()
        .join("tests/fixtures/policies")
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path())
        .collect();
    assert!(cases.len() >= 10);
    for (case, (plan, has_findings)) in cases
        .iter()
        .flat_map(|case| [(careless(), true), (careful(), false)].map(|it| (case, it)))
    {
        let stack = holding(&plan, &rego("", "plan_values = true"));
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
        let theirs = Ran::of(stack.command(tool("peers/bin/conftest")).args([
            "test",
            "plan.json",
            "--all-namespaces",
            "-o",
            "json",
            "--rego-version",
            dialect,
        ]));
        let mut expected = BTreeSet::new();
        for (result, (key, severity)) in theirs
            .json()
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|it| [("failures", "deny"), ("warnings", "warn")].map(|kind| (it, kind)))
        {
            expected.extend(
                result[key]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|it| (severity.to_owned(), it["msg"].as_str().unwrap().to_owned())),
            );
        }
        let ours = stack.tfbox("review plan.json --json");
        let found: BTreeSet<_> = ours
            .findings("severity")
            .into_iter()
            .zip(ours.findings("message"))
            .filter(|(it, _)| it != "note")
            .collect();
        assert_eq!(found, expected, "{case:?}");
        assert_eq!(ours.code == Some(3), theirs.code == Some(1), "{case:?}");
        assert_eq!(!found.is_empty(), has_findings, "{case:?}");
    }
}
