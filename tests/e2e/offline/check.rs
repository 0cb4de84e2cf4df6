//! `builtin:check`. Real linters are in `probed/pinned/programs.rs`.

use serde_json::json;

use crate::support::plans::*;
use crate::support::*;

fn checking(script: &str, more_config: &str, more_allowed: &str) -> Stack {
    let step = format!(
        "[[step]]\nname = \"lint\"\nuse = \"builtin:check\"\nconfig = {{ command = [\"sh\", \"-c\", {script:?}], {more_config} }}\n\
         allow = {{ exec = [[\"sh\", \"-c\", \"*\"]], {more_allowed} }}\n"
    );
    let plan = plan(&[created(
        "aws_vpc.main",
        json!({ "cidr_block": "10.1.0.0/16" }),
    )]);
    holding(&with(plan, "variables.zone.value", json!("north")), &step)
        .with_env("PATH", "/usr/bin:/bin")
}

const REVIEW: &str = "review plan.json";

#[test]
fn any_exit_code_but_0_denies_or_warns_with_all_that_was_printed() {
    checking("echo fine", "", "")
        .tfbox(REVIEW)
        .succeeds()
        .never_says("fine");
    let failing = "echo on-stdout; echo on-stderr >&2; exit 2";
    checking(failing, "", "")
        .tfbox(REVIEW)
        .denies("`sh` exited with 2")
        .says("on-stdout")
        .says("on-stderr");
    checking(failing, "severity = \"warn\"", "")
        .tfbox(REVIEW)
        .succeeds()
        .says("on-stdout");
    checking("kill -9 $$", "", "")
        .tfbox(REVIEW)
        .denies("exited with 137");
}

#[test]
fn a_check_that_cannot_run_denies_even_if_it_would_only_warn() {
    let stack = checking("true", "severity = \"warn\"", "");
    stack.configure(
        &stack
            .read("tfbox.toml")
            .replace("\"sh\"", "\"no-such-linter\""),
    );
    stack.tfbox(REVIEW).denies("no-such-linter");
}

#[test]
fn the_program_reads_the_plan_with_values_only_by_grant() {
    let stdin = "stdin = \"plan\"";
    checking("cat; false", stdin, "")
        .tfbox(REVIEW)
        .denies("aws_vpc.main")
        .never_says("10.1.0.0")
        .never_says("north");
    checking("cat; false", stdin, "plan_values = true")
        .tfbox(REVIEW)
        .denies("10.1.0.0")
        .says(r#""variables":{"zone":{"value":"north"}}"#);
    checking("true", stdin, "")
        .tfbox(REVIEW)
        .succeeds()
        .says("without its values");
    checking("test -z \"$(cat)\"", "", "plan_values = true")
        .tfbox(REVIEW)
        .succeeds();
}
