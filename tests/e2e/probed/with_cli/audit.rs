use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::*;

/// Each as `grant target allowed count`.
fn audited(ran: &Ran) -> Vec<String> {
    let digest = Sha256::digest(std::fs::read(guest("probe")).unwrap());
    let digest: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    let events = ran
        .events()
        .into_iter()
        .filter(|it| it["type"] == "audit" && it["step"] == "p");
    let line = |event: Value| {
        assert_eq!(event["sha256"], digest);
        let text = |key: &str| event[key].as_str().unwrap().to_owned();
        format!(
            "{} {} {} {}",
            text("grant"),
            text("target"),
            event["allowed"],
            event["count"]
        )
    };
    events.map(line).collect()
}

#[test]
fn every_grant_that_is_used_or_refused_is_reported_with_the_digest() {
    let script = r#"
        vars = [{ times = [3, { read = "note" }] }, { try = { read = "main.tf" } }, { list = "data" },
            { run = ["true"] }, { run = ["echo", "<0>"] }, { try = { run = ["id"] } },
            { secret = "token" }, { try = { secret = "other" } }, { try = { run = ["echo", "<6>"] } }],
        backend = [{ type = "local" }],
        files = [{ write = ["a.auto.tfvars", ""] }, { try = { write = ["b", ""] } }]"#;
    let allow = r#"read = ["note", "data/*"], write = ["a.*"], terraform_code = true, exec = [["true"]],
        exec_unconfined = [["echo", "*"]], secrets = ["token"], sensitive = ["pin"], backend = { type = "local" }"#;
    let stack = Stack::new(
        &echo_sensitive("pin"),
        &format!("{TOKEN}{}", probe("p", script, allow)),
    );
    let ran = stack
        .write("note", SECRET)
        .tfbox("plan --json --var pin=7391")
        .succeeds();
    let expected = [
        "read note true 3",
        "read main.tf false 1",
        "read data true 1",
        "exec [\"true\"] true 1",
        "exec_unconfined [\"echo\", \"(sensitive)\"] true 1",
        "exec [\"id\"] false 1",
        "secrets token true 1",
        "secrets other false 1",
        "exec [\"echo\", \"(sensitive)\"] false 1",
        "backend local [] true 1",
        "sensitive pin true 1",
        "write a.auto.tfvars true 1",
        "write b false 1",
        "terraform_code a.auto.tfvars true 1",
    ];
    assert_eq!(audited(&ran.never_says(SECRET)), expected);
}

#[test]
fn refusals_before_and_after_the_call_are_reported() {
    let script = r#"vars = [{ secret = "token" }, { set = ["v", "<0>"] }]"#;
    let stack = Stack::new(
        &echo("v"),
        &format!("{TOKEN}{}", probe("p", script, r#"secrets = ["token"]"#)),
    );
    assert_eq!(
        audited(&stack.tfbox("plan --json").exits(1)),
        ["secrets token true 1", "secrets v false 1"]
    );

    let stack = stack.with_policy("[sources]\nsteps = [\"*\"]");
    stack.write("p.wasm", std::fs::read(guest("probe")).unwrap());
    stack.configure(
        "[[step]]\nname = \"p\"\nuse = \"p.wasm\"\nallow = { read = [\"*\"], plan_values = true }",
    );
    let ran = stack.fenced("plan --json").exits(1);
    assert_eq!(audited(&ran), ["read * false 1", "plan_values  false 1"]);
    assert_eq!(ran.last_event()["kind"], "policy");
}

#[test]
fn a_call_that_is_stopped_is_audited_as_far_as_it_got() {
    let command = r#"["sh", "-c", "kill -TERM $PPID; exec sleep 300"]"#;
    let step = probe(
        "p",
        &format!("vars = [{{ run = {command} }}]"),
        &format!("exec_unconfined = [{command}]"),
    );
    let ran = Stack::new(DB, &step)
        .tfbox("plan --json")
        .exits(1)
        .says("stopped");
    assert_eq!(audited(&ran), [format!("exec_unconfined {command} true 1")]);
}
