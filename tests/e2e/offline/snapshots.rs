//! What people see, word for word: help, plans and errors. The expected texts are in `snapshots/`.
//! After a change that is meant, run the tests with `INSTA_UPDATE=always`, and review the diff.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::plans::*;
use crate::support::*;

/// The names under "Commands:" in a page of help.
fn subcommands(help: &str) -> Vec<String> {
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    names
        .filter(|&name| name != "help")
        .map(str::to_owned)
        .collect()
}

#[test]
fn help() {
    let stack = Stack::new(DB, "");
    let mut pages = String::new();
    let mut pending = vec![String::new()];
    while let Some(command) = pending.pop() {
        let line = format!("{command} --help");
        let help = stack.tfbox(&line).succeeds().stdout;
        pages += &format!("$ tfbox{line}\n{help}\n");
        pending.extend(
            subcommands(&help)
                .iter()
                .rev()
                .map(|name| format!("{command} {name}")),
        );
    }
    assert_snapshot!(pages);
}

#[test]
fn a_plan_and_its_review() {
    let changes = [
        created(
            "aws_vpc.main",
            json!({ "cidr_block": "10.0.0.0/16", "tags": { "team": "shop" } }),
        ),
        change(
            "aws_instance.web",
            &["update"],
            json!({ "type": "t3.micro", "ports": [80] }),
            json!({ "type": "t3.large", "ports": [80, 443] }),
        ),
        change(
            "aws_db_instance.orders",
            &["delete", "create"],
            json!({ "engine": "mysql" }),
            json!({ "engine": "postgres" }),
        ),
        change(
            "aws_s3_bucket.logs",
            &["delete"],
            json!({ "bucket": "logs" }),
            json!(null),
        ),
    ];
    let rules = r#"deny = [{ actions = ["delete"], type = "aws_db_instance" }], warn = [{ actions = ["update"] }]"#;
    let stack = holding(&plan(&changes), &guard(rules, ""));

    assert_snapshot!(stack.transcript(&[
        "show plan.json",
        "review plan.json",
        "show plan.json --format markdown"
    ]));
}

#[test]
fn errors_in_the_configuration() {
    let configurations = [
        "var_file = [\"a.tfvars\"]",
        "var_files = [\"missing.tfvars\"]",
        "cli = \"opentofu\"",
        "[vars\nv = 1",
        "[secrets.token]\nfrom = \"TOKEN\"",
        "[secrets.token]\nfrom.env = \"TOKEN\"\nto.var = \"tokn\"",
        "[backend]\ntype = \"s3\"\nbucket = \"state\"",
        "[[step]]\nname = \"rules\"\nuse = \"builtin:gaurd\"",
        "[[step]]\nname = \"rules\"\nuse = \"builtin:guard\"\nconfig.denny = []",
        "[[step]]\nname = \"files\"\nuse = \"builtin:vars\"\nconfig.files = [\"main.tf\"]",
    ];
    let stack = Stack::new(&echo("token"), "");

    let mut transcripts = String::new();
    for configuration in configurations {
        let transcript = stack.configure(configuration).transcript(&["render"]);
        transcripts += &format!("$ cat tfbox.toml\n{configuration}\n{transcript}");
    }
    assert_snapshot!(transcripts);
}

#[test]
fn errors_on_the_command_line() {
    let stack = Stack::new(&echo("region"), "[secrets.token]\nfrom.env = \"TOKEN\"")
        .with_policy("")
        .with_env("PATH", "/nowhere");

    assert_snapshot!(stack.transcript(&[
        "aply",
        "apply -auto-approve",
        "render --var regoin=eu",
        "show missing.plan",
        "plan",
        "--policy ../policy.toml render",
    ]));
}
